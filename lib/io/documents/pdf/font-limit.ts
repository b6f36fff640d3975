import { getBudget, getPrototype } from './hooks.ts';

/** Many fonts map all 65,536 codes in one range, and a page may have dozens of fonts. */
const RANGE_ENTRY_UNITS = 0.5;
/** PDF.js allocates up to about 200 bytes for each byte of a font program that it parses. */
const MAX_FONT_PROGRAM_BYTES = 1024 * 1024;
/** Two bytes for each of the 65,536 possible character identifiers. */
const MAX_GLYPH_MAP_BYTES = 2 * 65_536;
const MAX_GLYPH_METRICS_BYTES = 256;

/** The members of PDF.js's streams that the hooks use. Only a stream without a filter has `start`. */
interface FontStream {
  start?: number;
  peekBytes(length?: number): Uint8Array;
  makeSubStream(start: number, length: number): FontStream;
}

/** The properties that PDF.js reads from a font's dictionaries, before it parses the font program in `file`. */
interface FontProperties {
  file?: FontStream | null;
  composite: boolean;
  cidEncoding?: string;
  baseEncodingName: string | null;
  hasIncludedToUnicodeMap: boolean;
  toUnicode: { size: number };
}

/** The members of PDF.js's `PartialEvaluator` that load a font. */
export interface PdfEvaluator {
  extractWidths(font: { getArray(key: string): unknown }, descriptor: unknown, properties: FontProperties): void;
  readCidToGidMap(bytes: Uint8Array, toUnicode: unknown): unknown;
  /** Text extraction calls this only for the glyphs of Type 3 fonts. */
  getOperatorList(options: { stream: FontStream }): Promise<void>;
}

/** The members of PDF.js's `CMap` that expand a range of character codes. */
export type CharacterMap = Record<
  'mapCidRange' | 'mapBfRange',
  (firstCode: number, lastCode: number, target: unknown) => void
>;

/** Installs the hooks that limit the memory that PDF.js allocates to load a font. */
export function limitFonts(evaluatorInstance: PdfEvaluator | undefined, mapInstance: CharacterMap | undefined): void {
  const evaluator = getPrototype(evaluatorInstance, 'extractWidths', 'readCidToGidMap', 'getOperatorList');
  const { extractWidths, readCidToGidMap, getOperatorList } = evaluator;
  evaluator.extractWidths = function (font, descriptor, properties) {
    const budget = getBudget();
    budget.recordUnits(countRangeUnits(font.getArray('W'), 1) + countRangeUnits(font.getArray('W2'), 3));
    // The default map is one range, which PDF.js expands.
    if (!properties.hasIncludedToUnicodeMap)
      budget.recordUnits(Math.max(0, properties.toUnicode.size) * RANGE_ENTRY_UNITS || 0);
    limitFontProgram(properties);
    extractWidths.call(this, font, descriptor, properties);
  };
  evaluator.readCidToGidMap = function (bytes, toUnicode) {
    return readCidToGidMap.call(this, bytes.subarray(0, MAX_GLYPH_MAP_BYTES), toUnicode);
  };
  evaluator.getOperatorList = function (options) {
    return getOperatorList.call(this, { ...options, stream: selectGlyphMetrics(options.stream) });
  };
  for (const method of ['mapCidRange', 'mapBfRange'] as const) {
    const characterMap = getPrototype(mapInstance, method);
    const mapRange = characterMap[method];
    characterMap[method] = function (firstCode, lastCode, target) {
      getBudget().recordUnits(Math.max(0, lastCode - firstCode) * RANGE_ENTRY_UNITS);
      mapRange.call(this, firstCode, lastCode, target);
    };
  }
}

/** Makes PDF.js skip a program over `MAX_FONT_PROGRAM_BYTES`. Throws if the text depends on the program's encoding. */
function limitFontProgram(properties: FontProperties): void {
  const { file, composite, hasIncludedToUnicodeMap, baseEncodingName } = properties;
  if (!file || file.peekBytes().length <= MAX_FONT_PROGRAM_BYTES) return;
  if (!composite && !hasIncludedToUnicodeMap && !baseEncodingName) {
    getBudget().rejectDocument('it embeds a font of more than 1 MB without an encoding. Save it with subset fonts.');
  }
  Object.defineProperty(file, 'isEmpty', { value: true });
  // For an Identity encoding without a program, PDF.js would infer the characters from the font's name.
  properties.cidEncoding = '';
}

/** Returns the first operator of a Type 3 glyph, `d0` or `d1`, which defines its size. The others only draw it. */
function selectGlyphMetrics(glyph: FontStream): FontStream {
  const text = Buffer.from(glyph.peekBytes(MAX_GLYPH_METRICS_BYTES)).toString('latin1');
  return glyph.makeSubStream(glyph.start ?? 0, /^[^a-z]*d[01]/i.exec(text)?.[0].length ?? 1);
}

/** Each entry of `widths` is a character code and an array, or a first code, a last code and `valueCount` numbers. */
function countRangeUnits(widths: unknown, valueCount: number): number {
  let codeCount = 0;
  for (let index = 0; Array.isArray(widths) && index < widths.length; index += 2) {
    if (typeof widths[index + 1] !== 'number') continue;
    codeCount += Math.max(0, widths[index + 1] - widths[index]) || 0;
    index += valueCount;
  }
  return codeCount * RANGE_ENTRY_UNITS;
}
