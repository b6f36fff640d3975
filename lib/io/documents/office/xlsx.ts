import { parseInteger } from '../../../core/util/json.ts';
import { type Cell, checkTextLength, type ExtractedDocument, type Sheet } from '../document.ts';
import { createNumberReader, type NumberReader } from './number-format.ts';
import { type ElementAttributes, OfficePackage } from './package.ts';
import { type GridCell, SheetGrid } from './sheet-grid.ts';

type CellReader = (cell: ElementAttributes, content: string) => GridCell;

export function readXlsx(bytes: Uint8Array): ExtractedDocument {
  const officePackage = new OfficePackage(bytes);
  const readCell = createCellReader(officePackage);
  // Excel removes this flag when it saves. Libraries set it, and XlsxWriter then stores 0 as the value of each formula.
  const isUncalculated = officePackage
    .listElementAttributes(officePackage.mainPart, 'calcPr')
    .some(({ fullCalcOnLoad = '' }) => /^(1|true)$/.test(fullCalcOnLoad));
  const size = { rowCount: 0, cellCount: 0 };
  const sheets: Sheet[] = [];
  const lines: string[] = [];
  let charCount = 0;
  for (const { part, attributes } of officePackage.listReferencedParts('sheet')) {
    const { name: sheetName = '', state = 'visible' } = attributes;
    const name = state === 'visible' ? sheetName : `${sheetName} (hidden)`;
    const grid = new SheetGrid(size);
    const notes = readCells(officePackage, part, readCell, grid, isUncalculated);
    lines.push(`${sheets.length > 0 ? '\n' : ''}[Sheet ${name}]`);
    for (const row of grid.readRows((cell) => cell.format(cell.value))) {
      const cells = row.slice(0, row.findLastIndex((cell) => cell !== '') + 1).map(toCellText);
      // The length is checked before the cells are joined, since every cell can be the same long shared string.
      charCount += cells.reduce((sum, cell) => sum + cell.length + 1, 0);
      checkTextLength(charCount);
      lines.push(cells.map(quoteCell).join(','));
    }
    sheets.push({ name, notes, rows: { [Symbol.iterator]: () => grid.readRows((cell) => cell.value) } });
  }
  return {
    text: charCount > 0 ? lines.join('\n') : '',
    title: officePackage.readTitle(),
    readSheets: async () => sheets,
  };
}

/** Fills `grid`, and returns notes about cells that could make a sum incorrect. */
function readCells(
  officePackage: OfficePackage,
  part: string,
  readCell: CellReader,
  grid: SheetGrid,
  isUncalculated: boolean,
): string[] {
  const mergedRanges: string[] = [];
  let cell: ElementAttributes = {};
  let content = '';
  let formula = '';
  let isPhonetic = false;
  let uncomputedCount = 0;
  officePackage.visitPart(part, {
    onOpenTag(name, attributes) {
      if (name === 'c') [cell, content, formula] = [attributes, '', ''];
      else if (name === 'row') grid.startRow(attributes.r);
      else if (name === 'rPh') isPhonetic = true;
      else if (name === 'mergeCell') mergedRanges.push(attributes.ref ?? '');
    },
    onText(text, parent) {
      if (parent === 'v' || (parent === 't' && !isPhonetic)) content += text;
      if (parent === 'f') formula += text;
    },
    onCloseTag(name) {
      if (name === 'rPh') isPhonetic = false;
      if (name !== 'c') return;
      // A file that was never opened in a spreadsheet program contains formulas without computed values.
      const formulaText = formula && cell.t !== 'str' ? `=${formula}` : '';
      const hasValue = content && !(formulaText && isUncalculated && content === '0');
      if (!hasValue && formulaText) uncomputedCount++;
      grid.addCell(cell.r, hasValue ? readCell(cell, content) : formulaText);
    },
  });
  const [range] = grid.fillMergedRanges(mergedRanges);
  return [
    range && `A merged number, as in ${range}, is repeated in each of its cells, so a sum counts it each time.`,
    uncomputedCount > 0 &&
      `${uncomputedCount} cell(s) contain a formula as text, since the file has no computed value for it.`,
  ].filter((note) => typeof note === 'string');
}

function createCellReader(officePackage: OfficePackage): CellReader {
  const strings = readSharedStrings(officePackage);
  const numberReaders = createNumberReaders(officePackage);
  const readGeneralNumber = createNumberReader(0, undefined, false);
  return ({ t: type = 'n', s: style = '0' }, content) => {
    if (type === 's') return strings[Number(content)] ?? '';
    if (type === 'b') return content === '1' || content === 'true';
    if (type !== 'n' || !Number.isFinite(Number(content))) return unescapeControlCharacters(content).trim();
    // Excel stores 15 significant digits, but other programs write all digits of a 64-bit id.
    if (/^-?\d{16,}$/.test(content)) return parseInteger(content);
    return (numberReaders[Number(style)] ?? readGeneralNumber)(Number(content));
  };
}

function readSharedStrings(officePackage: OfficePackage): string[] {
  const strings: string[] = [];
  let text = '';
  let isPhonetic = false;
  for (const part of officePackage.listRelatedParts(officePackage.mainPart, 'sharedStrings')) {
    officePackage.visitPart(part, {
      onOpenTag(name) {
        if (name === 'si') text = '';
        if (name === 'rPh') isPhonetic = true;
      },
      onText(chunk, parent) {
        if (parent === 't' && !isPhonetic) text += chunk;
      },
      onCloseTag(name) {
        if (name === 'si') strings.push(unescapeControlCharacters(text).trim());
        if (name === 'rPh') isPhonetic = false;
      },
    });
  }
  return strings;
}

/** Returns the number readers, indexed by cell style. */
function createNumberReaders(officePackage: OfficePackage): NumberReader[] {
  const uses1904Epoch = officePackage
    .listElementAttributes(officePackage.mainPart, 'workbookPr')
    .some(({ date1904 = '' }) => /^(1|true)$/.test(date1904));
  const codes = new Map<string | undefined, string | undefined>();
  const readers: NumberReader[] = [];
  let sectionName = '';
  for (const part of officePackage.listRelatedParts(officePackage.mainPart, 'styles')) {
    officePackage.visitPart(part, {
      onOpenTag(name, { numFmtId, formatCode }) {
        if (['numFmts', 'cellStyleXfs', 'cellXfs', 'dxfs'].includes(name)) sectionName = name;
        if (name === 'numFmt' && sectionName === 'numFmts') codes.set(numFmtId, formatCode);
        if (name === 'xf' && sectionName === 'cellXfs')
          readers.push(createNumberReader(Number(numFmtId ?? 0), codes.get(numFmtId), uses1904Epoch));
      },
    });
  }
  return readers;
}

/** Excel writes a control character as `_x000D_`. */
function unescapeControlCharacters(text: string): string {
  return text.replace(/_x([\dA-F]{4})_/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

function toCellText(cell: Cell): string {
  return typeof cell === 'boolean' ? String(cell).toUpperCase() : String(cell);
}

function quoteCell(text: string): string {
  return /[",\r\n]|^\[Sheet /.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
