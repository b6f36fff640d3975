import type { Masker } from './masker.ts';

/**
 * Returns a function that takes each batch of a model's text deltas and returns the text that may be published.
 * Publishing stops at the first character that masking changes: clients read the remainder from the reply's record.
 */
export function createStreamFilter(masker: Masker): (deltas: string[]) => string[] {
  if (!(masker.redact || []).length && masker.values.named.length === 0) return (deltas) => deltas;
  let text = '';
  let publishedLength = 0;
  return (deltas) => {
    text += deltas.join('');
    const maskedText = masker.maskGeneratedValue(text) as string;
    // The last word may be the start of a value, which is recognized only when it is complete.
    const limit = Math.max(text.lastIndexOf(' '), text.lastIndexOf('\n'), text.lastIndexOf('。')) + 1;
    let end = publishedLength;
    while (end < limit && text[end] === maskedText[end]) end++;
    const publishedText = text.slice(publishedLength, end);
    publishedLength = end;
    return publishedText ? [publishedText] : [];
  };
}
