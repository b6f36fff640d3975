import { parseJson } from './json.ts';

/** Matches a JSON string, in group 1, or the spaces between two tokens. */
const SPACING_PATTERN = /("[^"\\]*(?:\\.[^"\\]*)*")| +/g;

/** Unlike parsing and serializing `text`, this keeps the order of integer keys, duplicate keys and the 0 of `1.50`. */
export function minifyJsonText(text: string): string {
  return text.replace(SPACING_PATTERN, '$1');
}

/**
 * Whether `text` is one line of JSON with spaces between its tokens, such as Python's `json.dumps` returns. Text with a
 * line break is excluded, because it may be a file that a model must quote exactly.
 */
export function isSpacedJsonLine(text: string): boolean {
  if (!/^[[{].*$/.test(text)) return false;
  try {
    parseJson(text);
  } catch {
    return false;
  }
  return minifyJsonText(text) !== text;
}
