const FULL_WIDTH_OFFSET = 0xfee0;

/** Converts full-width digits and symbols to ASCII. NFKC is not used, because it would also convert 10² to 102. */
export function toHalfWidth(text: string): string {
  return /[０-９]/.test(text)
    ? text.replace(/[！-～]/g, (character) => String.fromCharCode(character.charCodeAt(0) - FULL_WIDTH_OFFSET))
    : text;
}
