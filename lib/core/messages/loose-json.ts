/** Parses malformed JSON from models. Repairs change only the syntax between strings, never their content. */
import { type Json, tryParseJson } from '../util/json.ts';

/** No alternative can fail after a long match, so tokenizing takes linear time. */
export const JSON_TOKEN_PATTERN = new RegExp(
  [
    /"[^"\\]*(?:\\.[^"\\]*)*"?/,
    /(?<!\w)'[^'\\]*(?:\\.[^'\\]*)*'?/,
    /“[^”]*”?/,
    /(?<!:)\/\/[^\n]*|\/\*.*?(?:\*\/|$)/,
    /```|<\/think(?:ing)?>|[\w$.+-]+|\S/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gs',
);

export const BACKSLASH_HINT = 'Write each backslash in a string as \\\\.';

const CLOSING_QUOTES = new Map([
  ['"', '"'],
  ["'", "'"],
  ['“', '”'],
]);
const PYTHON_LITERALS = new Map([
  ['True', 'true'],
  ['False', 'false'],
  ['None', 'null'],
]);

/**
 * Also accepts comments, trailing commas, unquoted keys, Python's literals, single or curly quotes, and line breaks
 * in strings. An invalid escape is rejected: in `"C:\Users\tom"`, the valid `\t` is also an unescaped backslash.
 */
export function tryParseLooseJson(text: string): Json | undefined {
  const strictValue = tryParseJson(text);
  return strictValue === undefined ? tryParseTokens(tokenizeJson(text)) : strictValue;
}

/** Returns the tokens of `text`, excluding comments. */
export function tokenizeJson(text: string): string[] {
  return (text.match(JSON_TOKEN_PATTERN) ?? []).filter((token) => !/^\/[/*]/.test(token));
}

export function tryParseTokens(tokens: string[]): Json | undefined {
  return tryParseJson(tokens.map((token, index) => toStrictToken(token, tokens[index + 1])).join(' '));
}

function toStrictToken(token: string, nextToken: string | undefined): string {
  const closingQuote = CLOSING_QUOTES.get(token.charAt(0));
  if (closingQuote) {
    // An unterminated string stays unterminated, so that it fails to parse.
    const isTerminated = token.length > 1 && token.endsWith(closingQuote);
    return isTerminated ? `"${escapeContent(token.slice(1, -1), closingQuote)}"` : '"';
  }
  if (token === ',' && (nextToken === '}' || nextToken === ']')) return '';
  if (nextToken === ':' && /^[\w$.+-]+$/.test(token)) return `"${token}"`;
  return PYTHON_LITERALS.get(token) ?? token;
}

function escapeContent(content: string, quote: string): string {
  return content.replace(/\\.|["\p{Cc}]/gsu, (match) => {
    if (match === "\\'" && quote === "'") return "'";
    return match.length > 1 ? match : `\\u${match.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}
