import { type Json, stringifyJson, tryParseJson } from '../../core/util/json.ts';

/** Matches single tokens, since a pattern for an entire string overflows the stack on a million escapes. */
const TOKEN_PATTERN = /\\.|["\t\n\r]|NaN|-?Infinity/g;

/**
 * Parses JSON, and accepts two common, unambiguous deviations: Python's `NaN` and `Infinity` become strings, and an
 * unescaped tab or line break in a string is kept. Returns undefined if `text` is invalid in any other way.
 */
export function parseLenientJson(text: string): Json | undefined {
  const value = tryParseJson(text);
  if (value !== undefined || !/^\s*[[{]/.test(text)) return value;
  let isInString = false;
  const repairToken = (token: string): string => {
    if (token === '"') isInString = !isInString;
    if (token.trim() === '') return isInString ? stringifyJson(token).slice(1, -1) : token;
    return !isInString && /^[NI-]/.test(token) ? `"${token}"` : token;
  };
  return tryParseJson(text.replace(TOKEN_PATTERN, repairToken));
}
