const isInsideSurrogatePair = (text: string, index: number): boolean => (text.codePointAt(index - 1) ?? 0) > 0xffff;

/** Returns `index`, or `index - 1` if `index` is inside a surrogate pair. */
export function alignToCodePoint(text: string, index: number): number {
  return isInsideSurrogatePair(text, index) ? index - 1 : index;
}

/** Truncates `text` to at most `maxLength` characters, ending in … if any were removed. */
export function truncateText(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  return maxLength < 1 ? '' : `${text.slice(0, alignToCodePoint(text, maxLength - 1))}…`;
}

/** Returns the text around `index`: a third of `maxLength` before it, and the rest after. */
export function extractExcerpt(text: string, index: number, maxLength: number): string {
  const start = alignToCodePoint(text, Math.max(0, index - Math.floor(maxLength / 3)));
  return truncateText(`${start > 0 ? '…' : ''}${text.slice(start, start + maxLength + 1)}`, maxLength);
}
