const DATA_START_PATTERN = /^\s*([{<"]|\[\s*[[{"])/;
/** Matches four consecutive words, or the punctuation of a writing system that has no spaces. */
const SENTENCE_PATTERN = /\p{L} \p{L}{1,30} \p{L}{1,30} \p{L}|[。、，]/u;

export function isProse(text: string): boolean {
  return !DATA_START_PATTERN.test(text) && SENTENCE_PATTERN.test(text);
}
