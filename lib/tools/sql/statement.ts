const WORD_CHARACTER_PATTERN = String.raw`[\w$\u0080-\uffff]`;

/**
 * Matches the start of a comment, string or quoted identifier. Words match too, so that the `e'` in `type'…'` and the
 * `$b$` in `a$b$` are not treated as opening tokens.
 */
const OPENING_TOKEN_PATTERN = new RegExp(
  String.raw`--|/\*|[eE]?'|"|\$(?!\d)[\w\u0080-\uffff]*\$|${WORD_CHARACTER_PATTERN}+`,
  'g',
);

/** Matches `:name`, except in a cast (`a::text`) or an array slice (`a[low:high]`). */
const PARAMETER_PATTERN = new RegExp(String.raw`(?<![:\])]|${WORD_CHARACTER_PATTERN}):([\p{L}_][\p{L}\d_]*)`, 'gu');

/**
 * Returns `sql` with comments replaced by spaces, and strings and quoted identifiers by runs of `'`. Offsets are
 * preserved.
 */
export function maskLiterals(sql: string): string {
  const openingPattern = new RegExp(OPENING_TOKEN_PATTERN);
  let maskedSql = '';
  for (let match = openingPattern.exec(sql); match; match = openingPattern.exec(sql)) {
    const [token] = match;
    const end = findClosingOffset(token, sql, openingPattern.lastIndex);
    if (end === undefined) continue;
    const filler = token === '--' || token === '/*' ? ' ' : "'";
    maskedSql += sql.slice(maskedSql.length, match.index) + filler.repeat(end - match.index);
    openingPattern.lastIndex = end;
  }
  return maskedSql + sql.slice(maskedSql.length);
}

/** Returns the offset after the construct that `token` opens, or undefined if `token` is a plain word. */
function findClosingOffset(token: string, sql: string, startOffset: number): number | undefined {
  const delimiterPattern = createDelimiterPattern(token);
  if (!delimiterPattern) return undefined;
  delimiterPattern.lastIndex = startOffset;
  let depth = 1;
  for (let delimiter = delimiterPattern.exec(sql); delimiter; delimiter = delimiterPattern.exec(sql)) {
    if (delimiter.groups?.nested) depth++;
    else if (!delimiter.groups?.escaped && --depth === 0) return delimiterPattern.lastIndex;
  }
  return sql.length;
}

function createDelimiterPattern(token: string): RegExp | undefined {
  if (token === '--') return /[\r\n]/g;
  if (token === '/*') return /(?<nested>\/\*)|\*\//g;
  if (/^e'$/i.test(token)) return /(?<escaped>\\.|'')|'/gs;
  if (/^(['"]|\$.*\$)$/.test(token)) return new RegExp(token.replaceAll('$', '\\$'), 'g');
  return undefined;
}

/** Returns the first keyword of `maskedSql`, in upper case. */
export function getCommand(maskedSql: string): string {
  return /^[\s(]*(\w*)/.exec(maskedSql)?.[1]?.toUpperCase() ?? '';
}

export function isQuery(maskedSql: string): boolean {
  return ['SELECT', 'WITH', 'VALUES', 'TABLE', 'SHOW', 'EXPLAIN'].includes(getCommand(maskedSql));
}

/** Replaces each `:name` with `$n`, where `names[n - 1]` is the name. */
export function numberParameters(sql: string): { text: string; names: string[] } {
  const names: string[] = [];
  let text = '';
  let copiedLength = 0;
  for (const { 0: placeholder, 1: name = '', index } of maskLiterals(sql).matchAll(PARAMETER_PATTERN)) {
    if (!names.includes(name)) names.push(name);
    text += `${sql.slice(copiedLength, index)}$${names.indexOf(name) + 1}`;
    copiedLength = index + placeholder.length;
  }
  return { text: text + sql.slice(copiedLength), names };
}
