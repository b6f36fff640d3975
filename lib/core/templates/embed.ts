import { StepagentError } from '../util/errors.ts';
import { type Json, stringifyJson, toText } from '../util/json.ts';
import { type Destination, detectSyntax, type TextSyntax, VALUE_MARKER } from './text-syntax.ts';

/** A value cannot be written at its position in a template without changing the template's structure. */
export class UnsafeValueError extends StepagentError {
  override readonly name = 'UnsafeValueError';
  readonly code = 'unsafe_value';
}

/** The template's text on each side of a value. */
interface EmbedPosition {
  precedingText: string;
  followingText: string;
}

/** Returns the text to write, or undefined if `value` could change the syntax around `position`. */
type Encoder = (text: string, value: Json, position: EmbedPosition) => string | undefined;

interface Grammar {
  /** Matches each string literal, or other span with a dedicated encoder, and captures its opening delimiter. */
  spans?: RegExp;
  /** Encoders by the span's opening delimiter. A value in a span with no encoder must be a single word. */
  spanEncoders?: Record<string, Encoder>;
  defaultEncoder: Encoder;
  /** Encodes a value that is outside `spans` and does not follow a field name. */
  bareTermEncoder?: Encoder;
}

const rejectMatches =
  (pattern: RegExp): Encoder =>
  (text) =>
    pattern.test(text) ? undefined : text;
const escapeQuotes: Encoder = (text) => text.replace(/["\\]/g, '\\$&');
const ENTITY_NAMES: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": '#39' };
const escapeMarkup: Encoder = (text) => text.replace(/[&<>"']/g, (char) => `&${ENTITY_NAMES[char]};`);

/** Matches a name, id, address, number or time. A colon after a letter is excluded: it forms a search qualifier. */
const WORD_PATTERN = /^(?!.*--)(?!(and|or|not)$)([\p{L}\p{N}_][\p{L}\p{M}\p{N}_.@/+-]*|-?\d[\d:.TZ+-]*|)$/iu;
/** Accepts any non-string value, since its JSON has balanced brackets and quotes. */
const requireWord: Encoder = (text, value) => (typeof value !== 'string' || WORD_PATTERN.test(text) ? text : undefined);
const requireScalar: Encoder = (text) => (WORD_PATTERN.test(text) ? text : undefined);

const rejectTemplateDelimiters: Encoder = (text, _value, { precedingText, followingText }) =>
  [...',;|'].some((delimiter) => text.includes(delimiter) && (precedingText + followingText).includes(delimiter))
    ? undefined
    : text;

/** Encodes a value in `name=value` pairs, in a field that is not known to be a query and may be a label or prose. */
const encodePairValue: Encoder = (text, _value, { precedingText }) => {
  const isOperand = /[=<>~]\s*$/.test(precedingText);
  const pattern = isOperand ? /[=<>~&;|"`\\\n]|[\w$][({]|\s--?[a-z]|\b(and|or|not)\b/i : /=|\||\b(AND|OR|NOT)\b/;
  return pattern.test(text) ? undefined : text;
};

/** A URL parser reads `%2e` as a dot, and drops tabs and line breaks. */
const PARENT_SEGMENT_PATTERN = /(^|[/\\])(\.|%2e){2}([/\\]|$)/i;
const encodeUrlPathValue = rejectMatches(new RegExp(`[?#\\\\\\t\\r\\n]|${PARENT_SEGMENT_PATTERN.source}`, 'i'));

/** Encodes a value before the query string. A value adjacent to literal host text must not change the domain. */
const encodeUrlValue: Encoder = (text, value, position) => {
  const { precedingText, followingText } = position;
  const hostStart = /^https?:\/\/([^/?#]*)$/i.exec(precedingText)?.[1];
  const hasHostEnd = /^[^/?#\0]/.test(followingText);
  if (precedingText === '' || (hostStart === '' && followingText === '')) return text;
  if (hostStart === undefined || (hostStart === '' && !hasHostEnd)) return encodeUrlPathValue(text, value, position);
  const isAfterHost = !hasHostEnd && /[\p{L}\p{N}\0]$/u.test(hostStart);
  return (isAfterHost ? /^($|[/?#])/ : /^[\p{L}\p{N}._-]*$/u).test(text) ? text : undefined;
};

const SEARCH_OPERATOR_PATTERN = /[:"`()[\]{}\\|&=<>!^~]|(^|\s)[-+/']|'(?!\p{L})|\b([Oo][Rr]|AND|NOT)\b/u;

const STRING_LITERAL_PATTERN = /(")(?:\\.|[^"\\])*"?|(?<!\p{L}(?='\p{L}))(')(?:\\.|[^'\\])*'?|(`)[^`]*`?/gsu;
/** Some languages escape a single quote with a backslash and others double it, and neither is safe in the other. */
const QUERY_LITERAL_ENCODERS = { '"': escapeQuotes, "'": rejectMatches(/['\\]/), '`': rejectMatches(/[`\\]/) };

const GRAMMARS: Record<TextSyntax, Grammar> = {
  prose: { defaultEncoder: (text) => text },
  json: {
    spans: /(""").*?"""|(")(?:\\.|[^"\\])*"?|(')(?:\\.|[^'\\])*'?|(#)[^\n]*/gs,
    spanEncoders: { '"': (text) => stringifyJson(text).slice(1, -1), '"""': rejectMatches(/"""|^"|["\\]$/) },
    defaultEncoder: requireWord,
  },
  markup: {
    spans: /(<!\[CDATA\[).*?\]\]>|(<script).*?<\/script|(?<=<[^<>]*=\s*)(["'])[^<]*?\3|(?<=^|>)()[^<]+/gis,
    spanEncoders: {
      '': escapeMarkup,
      '"': escapeMarkup,
      "'": escapeMarkup,
      '<![CDATA[': rejectMatches(/\]\]>|^\]?>|\]$/),
    },
    defaultEncoder: requireScalar,
  },
  url: { spans: /(\?).*/g, spanEncoders: { '?': encodeURIComponent }, defaultEncoder: encodeUrlValue },
  path: { defaultEncoder: rejectMatches(PARENT_SEGMENT_PATTERN) },
  list: { defaultEncoder: rejectTemplateDelimiters },
  pairs: { defaultEncoder: encodePairValue },
  // A cookie has no escape syntax, and servers percent-decode it.
  cookie: { defaultEncoder: (text) => text.replace(/[^!-~]|[",;\\]/gu, encodeURIComponent) },
  header: {
    spans: /(")(?:\\.|[^"\\])*"?/g,
    spanEncoders: { '"': escapeQuotes },
    defaultEncoder: rejectMatches(/[,;"<>&]|\s\S*[=:]/),
  },
  odata: {
    spans: /(')[^']*'?/g,
    spanEncoders: { "'": (text) => text.replaceAll("'", "''") },
    defaultEncoder: requireScalar,
  },
  script: {
    spans: /(["'`]).*?(?:\1|$)/gs,
    spanEncoders: { ...QUERY_LITERAL_ENCODERS, '"': rejectMatches(/["\\`]|\$[\w({]/) },
    defaultEncoder: requireScalar,
  },
  search: {
    spans: STRING_LITERAL_PATTERN,
    spanEncoders: QUERY_LITERAL_ENCODERS,
    defaultEncoder: requireWord,
    bareTermEncoder: rejectMatches(SEARCH_OPERATOR_PATTERN),
  },
  query: { spans: STRING_LITERAL_PATTERN, spanEncoders: QUERY_LITERAL_ENCODERS, defaultEncoder: requireWord },
};

/** Joins `parts`, substituting {@link VALUE_MARKER} for each part that is not a string. */
export function toSkeleton(parts: unknown[]): string {
  return parts.map((part) => (typeof part === 'string' ? part.replaceAll(VALUE_MARKER, ' ') : VALUE_MARKER)).join('');
}

/**
 * Encodes `value` for the template part at `index`. The value is escaped if the surrounding syntax has a known escape,
 * and is otherwise rejected if it contains a delimiter or an operator of that syntax.
 * `label` names its placeholder or reference.
 */
export function embedValue(
  parts: unknown[],
  index: number,
  { label, value }: { label: string; value: Json },
  destination: Destination,
): string {
  const position = {
    precedingText: toSkeleton(parts.slice(0, index)),
    followingText: toSkeleton(parts.slice(index + 1)),
  };
  const encodeValue = findEncoder(position, destination);
  const text = encodeValue(toText(value), value, position);
  if (text !== undefined) return text;
  throw new UnsafeValueError(
    `The value of ${label} could change the structure of ${destination.name}, so nothing was sent. ` +
      'Provide a value without quotes, operators or delimiters. To accept any text, the definition must send ' +
      `${label} as a value of its own, such as a GraphQL variable or a query's parameter.`,
  );
}

function findEncoder({ precedingText, followingText }: EmbedPosition, destination: Destination): Encoder {
  const [skeleton, offset] = [precedingText + VALUE_MARKER + followingText, precedingText.length];
  // A template that consists of a single value has no structure to protect.
  const syntax = skeleton === VALUE_MARKER ? 'prose' : detectSyntax(skeleton, destination);
  const { spans, spanEncoders = {}, defaultEncoder, bareTermEncoder = defaultEncoder } = GRAMMARS[syntax];
  const span = spans && skeleton.matchAll(spans).find(({ 0: text, index }) => offset < index + text.length);
  if (!span || offset < span.index) return /(^|[^:\s]\s+)$/.test(precedingText) ? bareTermEncoder : defaultEncoder;
  // An unpaired backslash at the end of `precedingText` would escape the backslash that the encoder inserts.
  if (/(?<!\\)\\(\\\\)*$/.test(precedingText)) return requireScalar;
  return spanEncoders[span.slice(1).find((openingDelimiter) => openingDelimiter !== undefined) ?? ''] ?? requireScalar;
}
