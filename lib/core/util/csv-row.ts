/** Excel's limit. A longer row gets one more cell, which contains the rest of its line. */
export const MAX_COLUMNS = 16_384;
/** The number of lines above which prose is unlikely to have one cell per column on every line. */
const MIN_UNAMBIGUOUS_LINES = 10;
const MIN_COMPLETE_LINE_RATIO = 0.9;
const MAX_SHAPE_CHARS = 100;
const MAX_MALFORMED_CELL_CHARS = 1000;

export interface CsvDialect {
  delimiter: string;
  /** The number of cells in most rows, used to detect an unmatched quote. */
  columnCount?: number;
  /** Splits a valid quoted cell whose lines could be rows. Masking sets it, to find redacted columns in them. */
  prefersRows?: boolean;
}

/** Returns the index after the quoted part of the cell at `quoteIndex`, or undefined if the quote is ordinary text. */
type QuoteRule = (quoteIndex: number, columnIndex: number) => number | undefined;

/**
 * Returns the end index of each cell in the row at `rowStart`. A valid row is parsed as in RFC 4180.
 * CSV libraries either reject an unmatched quote or let it join every row up to the next quote.
 */
export function findCellEnds(text: string, rowStart: number, dialect: CsvDialect): number[] {
  const { delimiter, columnCount = 0 } = dialect;
  let hasMalformedCell = false;
  let isMultiline = false;
  const cellEnds = scanRow(text, rowStart, delimiter, (quoteIndex, columnIndex) => {
    const end = findQuotedCellEnd(text, quoteIndex, delimiter);
    hasMalformedCell ||= end === undefined;
    if (end === undefined || isMultiline || !text.slice(quoteIndex, end).includes('\n')) return end;
    isMultiline = !isUnmatchedQuote(text, rowStart, end, columnIndex, dialect);
    return isMultiline ? end : undefined;
  });
  if (!hasMalformedCell || isMultiline || cellEnds.length <= columnCount) return cellEnds;
  const lenientEnds = scanRow(text, rowStart, delimiter, (index) => findMalformedCellEnd(text, index, delimiter));
  return lenientEnds.length >= columnCount ? lenientEnds : cellEnds;
}

/** Trims and unquotes `rawCell`. Malformed quotes are preserved. */
export function unquoteCell(rawCell: string): string {
  const cell = rawCell.trim();
  if (!cell.endsWith('"')) return cell;
  // Exports write ="00501" so that Excel preserves leading zeros.
  const content = /^=?"(.*)"$/s.exec(cell)?.[1];
  const quoteEscape = ['""', '\\"'].find((candidate) => content?.replaceAll(candidate, '').includes('"') === false);
  return content !== undefined && quoteEscape ? content.replaceAll(quoteEscape, '"').trim() : cell;
}

export function findLineEnd(text: string, start: number): number {
  const end = text.indexOf('\n', start);
  return end < 0 ? text.length : end;
}

export function sliceCells(text: string, rowStart: number, cellEnds: number[]): string[] {
  return cellEnds.map((end, index) =>
    unquoteCell(text.slice(index === 0 ? rowStart : (cellEnds[index - 1] ?? 0) + 1, end)),
  );
}

function scanRow(
  text: string,
  rowStart: number,
  delimiter: string,
  skipQuotedText: QuoteRule,
  maxCellCount = MAX_COLUMNS,
): number[] {
  const cellEnds: number[] = [];
  const isMarkdown = delimiter === '|' && text[rowStart] === '|';
  const isDelimiter = (index: number): boolean =>
    text[index] === delimiter && !(isMarkdown && text[index - 1] === '\\');
  for (let index = rowStart; cellEnds.length < maxCellCount; index++) {
    while (text[index] === ' ' && delimiter !== ' ') index++;
    if (text[index] === '"') index = skipQuotedText(index, cellEnds.length) ?? index;
    while (index < text.length && !isDelimiter(index) && text[index] !== '\n') index++;
    cellEnds.push(index);
    if (text[index] !== delimiter) return cellEnds;
  }
  return [...cellEnds, findLineEnd(text, cellEnds.at(-1) ?? rowStart)];
}

/** Returns the index after the first undoubled quote, or undefined if that quote does not end the cell. */
function findQuotedCellEnd(text: string, quoteIndex: number, delimiter: string): number | undefined {
  let closingIndex = text.indexOf('"', quoteIndex + 1);
  while (closingIndex >= 0 && text[closingIndex + 1] === '"') closingIndex = text.indexOf('"', closingIndex + 2);
  return closingIndex >= 0 && isCellEnd(text, closingIndex + 1, delimiter) ? closingIndex + 1 : undefined;
}

/** Finds the end of a single-line cell with undoubled inner quotes, or with text after its closing quote. */
function findMalformedCellEnd(text: string, quoteIndex: number, delimiter: string): number | undefined {
  const [line = ''] = text.slice(quoteIndex, quoteIndex + MAX_MALFORMED_CELL_CHARS).split('\n', 1);
  let quoteCount = 1;
  for (let index = line.indexOf('"', 1); index > 0; index = line.indexOf('"', index + 1)) {
    if (line[index - 1] === '\\' && line.includes('"', index + 1)) continue;
    const hasDelimiterNext = /^[^"]*/.exec(line.slice(index + 1))?.[0].includes(delimiter);
    if (++quoteCount % 2 === 0 && (hasDelimiterNext || !line.includes('"', index + 1))) return quoteIndex + index + 1;
  }
  return undefined;
}

function isCellEnd(text: string, start: number, delimiter: string): boolean {
  let index = start;
  while (text[index] === ' ' || text[index] === '\r') index++;
  return index === text.length || text[index] === delimiter || text[index] === '\n';
}

/**
 * Reduces `cell` to its character pattern: `2024-01-31` and `1999-12-01` have the same pattern, as do `INV-1` and
 * `ORD-22`.
 */
export function toShape(cell: string): string {
  return cell
    .slice(0, MAX_SHAPE_CHARS)
    .replace(/\d+/g, '0')
    .replace(/\p{L}+/gu, 'a');
}

/** Whether the lines that a quoted cell would join, up to `cellEnd`, are separate rows. */
function isUnmatchedQuote(
  text: string,
  rowStart: number,
  cellEnd: number,
  columnIndex: number,
  dialect: CsvDialect,
): boolean {
  const { delimiter, columnCount = 0 } = dialect;
  if (columnCount === 0) return false;
  if (columnCount === 1) {
    // Any line is a complete row here, but a column of long texts would have adjacent quoted cells.
    const hasAdjacentQuotedCell = text[rowStart - 2] === '"' || text[findLineEnd(text, cellEnd) + 1] === '"';
    const lines = text.slice(rowStart, cellEnd).split('\n', MIN_UNAMBIGUOUS_LINES);
    return !hasAdjacentQuotedCell && lines.filter(Boolean).length === MIN_UNAMBIGUOUS_LINES;
  }
  let [lineCount, completeLineCount, proseLineCount] = [0, 0, 0];
  let commonShapes: string[] | undefined;
  for (let start = rowStart; start < cellEnd; start = findLineEnd(text, start) + 1) {
    const line = text.slice(start, findLineEnd(text, start));
    if (!line.trim()) continue;
    const cellEnds = scanRow(line, 0, delimiter, (index) => findQuotedCellEnd(line, index, delimiter));
    lineCount++;
    if (cellEnds.length === columnCount) completeLineCount++;
    else if (lineCount === 1) return false;
    if (cellEnds.some((end) => line[end + 1] === ' ')) proseLineCount++;
    if (lineCount > MIN_UNAMBIGUOUS_LINES) continue;
    const shapes = sliceCells(line, 0, cellEnds).map(toShape);
    commonShapes = shapes.map((shape, index) => (!commonShapes || commonShapes[index] === shape ? shape : ''));
  }
  if (lineCount < 2 || completeLineCount < lineCount * MIN_COMPLETE_LINE_RATIO) return false;
  const remainingCellEnds = scanRow(
    text,
    cellEnd,
    delimiter,
    (index) => findQuotedCellEnd(text, index, delimiter),
    columnCount,
  );
  // Prose has commas, but no tabs.
  if (columnIndex + remainingCellEnds.length !== columnCount || delimiter === '\t') return true;
  if (dialect.prefersRows && commonShapes?.some((shape) => shape.includes('0'))) return true;
  // The rest of the row is valid RFC 4180, so it is split only if its lines are implausible as one cell.
  if (proseLineCount * 2 >= lineCount) return false;
  const otherShapes = commonShapes?.toSpliced(columnIndex, 1) ?? [];
  const isInnerColumn = columnIndex > 0 && columnIndex < columnCount - 1;
  const hasRepeatedCellShapes = otherShapes.every(Boolean) && otherShapes.some((shape) => shape.includes('0'));
  return lineCount >= MIN_UNAMBIGUOUS_LINES || (isInnerColumn && hasRepeatedCellShapes);
}
