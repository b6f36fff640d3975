/** Estimates token counts without a tokenizer, which most providers do not publish. */

/** Lower than the usual ratio for prose, because JSON has fewer characters per token. */
export const CHARS_PER_TOKEN = 3.5;

/** Chinese, Japanese and Korean, with their punctuation. Tokenizers use nearly one token for each character. */
const CJK_TEXT_PATTERN = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\uff00-\uffef]{1,1000}/gu;
/** The UTF-8 length of such a character, which makes the estimate agree with `estimateBilledTokens`. */
const CJK_CHAR_WEIGHT = 3;

/** Estimates the context window tokens that `text` uses. An overestimate would reject a prompt that fits. */
export function estimateTextTokens(text: string): number {
  const cjkCharCount = text.matchAll(CJK_TEXT_PATTERN).reduce((sum, [match]) => sum + match.length, 0);
  return Math.ceil((text.length + cjkCharCount * (CJK_CHAR_WEIGHT - 1)) / CHARS_PER_TOKEN);
}

/** Estimates billed tokens from the UTF-8 length of `text`. It overestimates non-Latin text, as a cost limit needs. */
export function estimateBilledTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / CHARS_PER_TOKEN);
}
