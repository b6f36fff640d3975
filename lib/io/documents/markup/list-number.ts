const ROMAN_NUMERALS = Object.entries({
  ...{ m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40 },
  ...{ x: 10, ix: 9, v: 5, iv: 4, i: 1 },
});
/** Larger numbers have no Roman form, and are written in decimal in every style. */
const MAX_STYLED_NUMBER = 3999;
const MAX_INDENT_LEVEL = 8;

/**
 * Formats `number` in `style`, a value of HTML's `<ol type>`: `a`, `A`, `i` or `I`. Other values mean decimal.
 * After `z` and `aa`, HTML continues with `ab`; Office, with `repeatsLetters`, continues with `bb`.
 */
export function formatListNumber(number: number, style = '1', { repeatsLetters = false } = {}): string {
  if (number < 1 || number > MAX_STYLED_NUMBER || !/^[ai]$/i.test(style)) return String(number);
  const text = /i/i.test(style) ? toRoman(number) : toLetters(number, repeatsLetters);
  return /[AI]/.test(style) ? text.toUpperCase() : text;
}

/** The number of spaces before an item at the zero-based `level`. Capped to bound the output size. */
export function getIndentWidth(level: number): number {
  return 2 * Math.max(0, Math.min(level, MAX_INDENT_LEVEL));
}

function toRoman(number: number): string {
  let text = '';
  let remainder = number;
  for (const [numeral, value] of ROMAN_NUMERALS) {
    text += numeral.repeat(Math.floor(remainder / value));
    remainder %= value;
  }
  return text;
}

function toLetters(number: number, repeatsLetters: boolean): string {
  const letter = String.fromCharCode(0x61 + ((number - 1) % 26));
  const carry = Math.floor((number - 1) / 26);
  if (repeatsLetters) return letter.repeat(carry + 1);
  return carry > 0 ? toLetters(carry, false) + letter : letter;
}
