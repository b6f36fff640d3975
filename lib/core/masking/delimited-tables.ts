import { type CsvDialect, findCellEnds, findLineEnd, unquoteCell } from '../util/csv-row.ts';
import type { TextEdit } from './edits.ts';
import { MASKS, type Mask, REDACTED } from './masks.ts';

const DELIMITERS = [',', '\t', ';', '|'];
const MAX_HEADER_LENGTH = 20_000;
/** Allows a section heading with a blank line on each side. */
const MAX_GAP_LINES = 3;
/** Matches the prefix of an error message that quotes a table, as in `HTTP 400: id,name`. */
const MESSAGE_PREFIX_PATTERN = /^[^,;|\t"]*: /;
const PLAIN_NAME_PATTERN = /^[^{}"':=<>]{0,80}$/;
/** Matches a cell that contains JSON or code syntax and is not entirely quoted. */
const SYNTAX_CELL_PATTERN = /^(?!\s*"(?:[^"]|"")*"\s*$).*(?:[{}]|"[:\]]|[[(]")/s;
/** Matches the line before the first row of a workbook's sheet, or of a CSV file that declares its delimiter. */
const TABLE_MARKER_PATTERN = /^(?:\[Sheet .*\]|\ufeff?"?sep=."?)\r?$/;

interface CellSpan {
  start: number;
  end: number;
}

interface TableHeader {
  delimiter: string;
  columnCount: number;
  maskedColumns: number[];
  /** The index of the line break after the header. */
  end: number;
  /** Whether the table begins a file or a sheet, so every later line is a row. Otherwise, prose may follow it. */
  isWholeText: boolean;
}

/** Masks each column whose header is in `names`, in CSV, TSV and Markdown tables. */
export function findColumnEdits(
  source: string,
  names: ReadonlySet<string>,
  onValue: (value: string) => void,
): TextEdit[] {
  const text = source.replace(/\r(?!\n)/g, '\n');
  const edits: TextEdit[] = [];
  let header: TableHeader | undefined;
  let [tableStart, gapLineCount] = [0, 0];
  for (let start = 0; start < text.length;) {
    const lineEnd = findLineEnd(text, start);
    const line = text.slice(start, lineEnd);
    if (TABLE_MARKER_PATTERN.test(line)) [header, tableStart] = [undefined, lineEnd + 1];
    const cells = header && line.trim() ? splitRow(text, start, { ...header, prefersRows: true }) : [];
    const nextHeader = parseHeader(text, start, names, start === tableStart);
    // A row can contain a masked column's name as a value, so a new header is accepted only after a gap.
    if (
      header &&
      isRow(text, cells, header, gapLineCount) &&
      !(nextHeader && gapLineCount > 0 && !/\d{3}/.test(line))
    ) {
      for (const cell of header.maskedColumns.flatMap((column) => cells[column] ?? [])) {
        const rawCell = text.slice(cell.start, cell.end);
        const value = unquoteCell(rawCell);
        if (/^[-:+]*$/.test(value) || MASKS.includes(value as Mask) || names.has(value.toLowerCase())) continue;
        // The cell may be a column name, which must not be masked wherever else it occurs.
        if (!nextHeader || /\d/.test(value)) onValue(value);
        const valueStart = cell.start + rawCell.length - rawCell.trimStart().length;
        edits.push({ start: valueStart, end: cell.start + rawCell.trimEnd().length, replacement: REDACTED });
      }
      if (nextHeader && !/\d{3}/.test(line)) {
        header.maskedColumns = [...new Set([...header.maskedColumns, ...nextHeader.maskedColumns])].sort(
          (a, b) => a - b,
        );
      }
      gapLineCount = 0;
    } else if (nextHeader) {
      header = { ...nextHeader, isWholeText: nextHeader.isWholeText || (header?.isWholeText ?? false) };
      gapLineCount = 0;
    } else if (header && !/^[-+=| ]+\r?$/.test(line)) {
      const maxGapLines = header.delimiter === '|' ? 0 : MAX_GAP_LINES;
      if (++gapLineCount > maxGapLines && !header.isWholeText) header = undefined;
    }
    // A quoted cell is not read twice, which could take quadratic time.
    start = Math.max(lineEnd, cells.at(-1)?.end ?? 0, header?.end ?? 0) + 1;
  }
  return edits;
}

function isRow(text: string, cells: CellSpan[], header: TableHeader, gapLineCount: number): boolean {
  if (cells.length === 0) return false;
  if (header.isWholeText || (cells.length === header.columnCount && gapLineCount === 0)) return true;
  const isProse = ',;'.includes(header.delimiter) && cells.slice(1).some(({ start }) => text[start] === ' ');
  return cells.length > 1 && !isProse;
}

function parseHeader(
  text: string,
  start: number,
  names: ReadonlySet<string>,
  isFirstLine: boolean,
): TableHeader | undefined {
  const row = text.slice(start, findHeaderEnd(text, start));
  const lowerCaseRow = row.length <= MAX_HEADER_LENGTH ? row.toLowerCase() : '';
  if (!names.values().some((name) => lowerCaseRow.includes(name))) return undefined;
  const content = row.replace(MESSAGE_PREFIX_PATTERN, '');
  for (const delimiter of DELIMITERS.toSorted((a, b) => Number(row.includes(b)) - Number(row.includes(a)))) {
    const cells = splitRow(content, 0, { delimiter });
    const rawCells = cells.map((cell) => content.slice(cell.start, cell.end));
    const columns = rawCells.map((cell) => unquoteCell(cell).toLowerCase());
    const maskedColumns = columns.flatMap((column, index) => (names.has(column) ? [index] : []));
    const isTable = columns.filter(Boolean).length > 1 || (isFirstLine && columns.length === 1 && !row.includes(':'));
    if (!isTable || maskedColumns.length === 0) continue;
    const hasPlainNames = columns.every((column) => PLAIN_NAME_PATTERN.test(column));
    // Prose and code have a space after a comma, and CSV exports do not.
    const isProseOrCode =
      rawCells.some((cell) => SYNTAX_CELL_PATTERN.test(cell)) ||
      (',;'.includes(delimiter) && rawCells.slice(1).some((cell) => cell.startsWith(' ')));
    if (!hasPlainNames && isProseOrCode) continue;
    const end = start + row.length - content.length + (cells.at(-1) as CellSpan).end;
    return { delimiter, columnCount: columns.length, maskedColumns, end, isWholeText: isFirstLine && content === row };
  }
  return undefined;
}

/** Returns the end index of the line at `start`, or of a later line if a quoted name has a line break. */
function findHeaderEnd(text: string, start: number): number {
  let quoteCount = 0;
  for (let index = start; index - start <= MAX_HEADER_LENGTH; index++) {
    if (index === text.length || (text[index] === '\n' && quoteCount % 2 === 0)) return index;
    if (text[index] === '"') quoteCount++;
  }
  return findLineEnd(text, start);
}

function splitRow(text: string, rowStart: number, dialect: CsvDialect): CellSpan[] {
  const cellEnds = findCellEnds(text, rowStart, dialect);
  return cellEnds.map((end, index) => ({ start: index === 0 ? rowStart : (cellEnds[index - 1] as number) + 1, end }));
}
