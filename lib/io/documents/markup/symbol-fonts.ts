/** Office and PDF writers store a symbol font's code either unchanged or offset into the private use area. */
const PRIVATE_USE_OFFSET = 0xf000;

/** `ranges` maps a first code to the characters of consecutive codes. */
function createEncoding(ranges: [number, string][]): Map<number, string> {
  return new Map(
    ranges.flatMap(([firstCode, text]) => [...text].map((character, index) => [firstCode + index, character])),
  );
}

const ENCODING_BY_FONT = new Map([
  [
    'symbol',
    createEncoding([
      [0x21, '!∀#∃%&∋()∗+,−./0123456789:;<=>?'],
      [0x40, '≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_'],
      [0x60, '‾αβχδεφγηιϕκλ\u00b5νοπθρστυϖωξψζ{|}∼'],
      [0xa0, '€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵'],
      [0xc0, 'ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓'],
      [0xe0, '◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪'],
      [0xf1, '⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭'],
    ]),
  ],
  [
    'wingdings',
    createEncoding([
      [0x28, '☎✆✉'],
      [0x43, '👍👎☜☞'],
      [0x4a, '☺😐☹'],
      [0x6c, '●❍■☐☐☐☐⬧⧫◆❖⬥☒'],
      [0x80, '⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿·•▪○'],
      [0xa7, '▪☐'],
      [0xab, '★'],
      [0xd8, '➢'],
      [0xdf, '←→↑↓'],
      [0xe7, '←→↑↓'],
      [0xef, '⇦⇨⇧⇩⬄⇳'],
      [0xfb, '✗✓☒☑'],
    ]),
  ],
  [
    'wingdings 2',
    createEncoding([
      [0x4f, '✗✓☒☑☒☒'],
      [0xa3, '☐'],
    ]),
  ],
  ['wingdings 3', createEncoding([])],
  [
    'webdings',
    createEncoding([
      [0x61, '✓'],
      [0x63, '☐'],
      [0x72, '✗'],
    ]),
  ],
]);

export function isPrivateUseSymbol(character: string): boolean {
  return character.charCodeAt(0) >> 8 === PRIVATE_USE_OFFSET >> 8;
}

/**
 * Converts `text` to the characters that `font` displays for it: `m` in Symbol is `µ`.
 * A code with no known equivalent becomes, for example, `[Wingdings 0x21]`. Text in any other font is unchanged.
 */
export function decodeSymbols(text: string, font = ''): string {
  const encoding = ENCODING_BY_FONT.get(font.toLowerCase());
  if (!encoding) return text;
  return text.replace(/[!-~\xa1-\xff\uf020-\uf0ff]/g, (character) => {
    const code = character.charCodeAt(0) % PRIVATE_USE_OFFSET;
    return code === 0x20 ? ' ' : (encoding.get(code) ?? `[${font} 0x${code.toString(16).toUpperCase()}]`);
  });
}
