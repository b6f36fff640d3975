/** Replaces the characters from `start` up to, but excluding, `end`. */
export interface TextEdit {
  start: number;
  end: number;
  replacement: string;
}

/** Applies `edits` to `text`. If edits overlap, the first one replaces their combined span. */
export function applyEdits(text: string, edits: TextEdit[]): string {
  if (edits.length === 0) return text;
  const segments: string[] = [];
  let copiedEndIndex = 0;
  for (const { start, end, replacement } of edits.sort((a, b) => a.start - b.start || b.end - a.end)) {
    if (start >= copiedEndIndex) segments.push(text.slice(copiedEndIndex, start), replacement);
    copiedEndIndex = Math.max(copiedEndIndex, end);
  }
  return segments.join('') + text.slice(copiedEndIndex);
}

/** Returns the end index of the match of the sticky `pattern` at `start`, or -1 if it does not match. */
export function findMatchEnd(pattern: RegExp, text: string, start: number): number {
  pattern.lastIndex = start;
  return pattern.test(text) ? pattern.lastIndex : -1;
}
