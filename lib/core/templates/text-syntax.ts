/** Marks the position of each value in the text of a template. */
export const VALUE_MARKER = '\0';

export type TextSyntax =
  | 'prose'
  | 'json'
  | 'markup'
  | 'url'
  | 'path'
  | 'list'
  | 'pairs'
  | 'cookie'
  | 'header'
  | 'odata'
  | 'script'
  | 'search'
  | 'query';

/** Where a text is sent: in a header, in a segment of a URL's path, or in any other field. */
export interface Destination {
  name: string;
  kind?: 'header' | 'path';
}

const PROSE_NAME_PATTERN =
  /(text|message|msg|title|summary|description|subject|content|comment|body|notes?|details?|reason|prompt|caption|markdown|mrkdwn|question|answer|reply|explanation|justification|rationale|instructions|feedback|remarks|memo|transcript|headline|topic)$/i;
const QUERY_NAME_PATTERN =
  /(^q|^fq|[a-z]ql|query\w*|filters?|search|where|selector|expr|expression|formula|condition)$/i;
const SCRIPT_NAME_PATTERN = /(sql|statement|commands?|cmd|script|formula)$/i;

const JSON_TEXT_PATTERN = /^\s*(\[\s*)*(\{\s*["']|\[\s*").*[}\]]\s*$/s;
const GRAPHQL_START_PATTERN =
  /^(\s*#.*\n)*\s*((query|mutation|subscription)\b(?=[^{]*\{)\s*[\w\0]*\s*[({@]|fragment\s+\w+\s+on\s|\{\s*(\w+\s*:\s*)?\w+\s*[({])/;
/** Matches a URL, whose start may itself be a value, as in `{{input.baseUrl}}/search?q=…`. */
const URL_PATTERN = /^(https?:\/\/|\0[^\s?=]*\?[\w.[\]$-]+=)\S*$/i;
const MARKUP_PATTERN = /<(?!\w+:\/\/)([a-z][\w:.-]*)[^<>]*(\/>|>.*<\/\1\s*>)/is;
const SQL_START_PATTERN = /^\s*(select\s.*\sfrom|insert\s+into|update\s+\S+\s+set|delete\s+from)\s/is;
const ODATA_OPERATOR_PATTERN = /\s(eq|ne|gt|ge|lt|le)\s+['\0]/;
/** Matches a quoted operand, as in `name = "…"`, `title:"…"` and `find(name: "…")`, but not `Title: "…"`. */
const QUOTED_OPERAND_PATTERN = /([=~]\s*|\w[:(]|\w\([^()]*[,:]\s*|\b(LIKE|IN)\s+\(?)["'`]/;
const BOOLEAN_OPERATOR_PATTERN = /\b(AND|OR|NOT)\b/;
/** Matches conditions such as `a=1 and b=2`, `a > 1 && b`, `a=1 | head`, `a=1; b()` and `(&(a=1)(b=2))`. */
const COMPOUND_CONDITION_PATTERN = /\b(and|or|not|where)\b.*[=<>~]|[=<>~].*\b(and|or)\b|&&|[|;]|\([&!]/is;
/** Matches a `field:value` term, or a quote that is not an apostrophe. */
const SEARCH_TERM_PATTERN = /\w:\s*[\w\0]|"|(?<!\p{L})'|'(?!\p{L})/u;

/** Whether a field named `name` usually contains prose. */
export function isProseField(name: string): boolean {
  return PROSE_NAME_PATTERN.test(name);
}

/**
 * Infers the syntax of `text`, a template with {@link VALUE_MARKER} for its values, from its content and destination.
 */
export function detectSyntax(text: string, { name, kind }: Destination): TextSyntax {
  if (kind === 'path') return /[(=,]'/.test(text) ? 'odata' : 'prose';
  if (kind === 'header' && /^cookie$/i.test(name)) return 'cookie';
  if (JSON_TEXT_PATTERN.test(text) || GRAPHQL_START_PATTERN.test(text)) return 'json';
  if (kind === 'header') return /[=;,<]|\w:[\w\0]|^(W\/)?"/.test(text) ? 'header' : 'prose';
  if (MARKUP_PATTERN.test(text)) return 'markup';
  if (URL_PATTERN.test(text)) return 'url';

  const isQuery = QUERY_NAME_PATTERN.test(name);
  // Prose may start with "Select … from" too, but not in upper case.
  const isSql = SQL_START_PATTERN.test(text);
  if (PROSE_NAME_PATTERN.test(name) && !isQuery && !(isSql && /^\s*[A-Z]{6}/.test(text))) return 'prose';
  if (SCRIPT_NAME_PATTERN.test(name) || isSql || /^=|","/.test(text)) return 'script';
  if (ODATA_OPERATOR_PATTERN.test(text) || /^\$filter$/i.test(name)) return 'odata';
  // URLs are removed, because their query strings would match the operator patterns.
  const textWithoutUrls = text.replace(/https?:\/\/[^\s"']*/gi, '');
  if (/[\w\s]=|~\s*["'\0]/.test(textWithoutUrls))
    return isQuery || QUOTED_OPERAND_PATTERN.test(textWithoutUrls) || COMPOUND_CONDITION_PATTERN.test(textWithoutUrls)
      ? 'query'
      : 'pairs';
  if (isQuery && /[(){}[\]<>|]/.test(textWithoutUrls)) return 'query';
  const searchIndicators = [isQuery, SEARCH_TERM_PATTERN.test(text), BOOLEAN_OPERATOR_PATTERN.test(text)].filter(
    Boolean,
  );
  if (QUOTED_OPERAND_PATTERN.test(text) || searchIndicators.length >= 2) return 'search';
  if (/\s/.test(text)) return 'prose';
  if (/[,;|]/.test(text)) return 'list';
  return text.includes('/') ? 'path' : 'prose';
}

/** Whether `text` compares a field with a literal, as `project = SEC AND …` and `repo:acme …` do. */
export function hasOwnCondition(text: string, destination: Destination): boolean {
  const isData = ['prose', 'url', 'path', 'markup'].includes(detectSyntax(text, destination));
  return !isData && /([=:<>~]|\s(eq|ne|gt|ge|lt|le|in)\s)[\s("']*\w/i.test(text);
}
