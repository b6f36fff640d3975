// In plain text, a debit and a credit are indistinguishable if the other cell is empty. So the rows of a table that has
// an empty cell are written with a delimiter before each column.
import {
  formatLine,
  getGap,
  hasSameBaseline,
  isRightToLeft,
  sortFragments,
  type TextFragment,
  type TextLine,
} from './lines.ts';

const MIN_COLUMN_COUNT = 3;
/** These limits bound the running time per line and the lookahead over adjacent lines. */
const MAX_COLUMN_COUNT = 50;
const MAX_WRAPPED_LINES = 20;
// Distances are fractions of the font size.
const MIN_CELL_GAP = 0.8;
const MAX_ROW_SPACING = 3;

interface HorizontalSpan {
  left: number;
  right: number;
}

interface PositionedCell extends HorizontalSpan {
  fragments: TextFragment[];
}

interface PositionedRow {
  line: TextLine;
  cells: PositionedCell[];
}

/** Returns the text of each of `lines`, which are in reading order. */
export function formatLines(lines: TextLine[]): string[] {
  const rows = lines.map((line) => ({ line, cells: splitCells(line) }));
  const texts: string[] = [];
  while (texts.length < rows.length) {
    const table = rows.slice(texts.length, findTableEnd(rows, texts.length));
    const columns = findColumns(table.filter(isTableRow));
    for (const row of table) {
      // The cells that follow a wrapped cell are on a later line, so they would appear to be empty in this row.
      const laterRows = rows.slice(texts.length + 1, texts.length + MAX_WRAPPED_LINES);
      const isComplete = !laterRows.some(({ line }) => hasSameBaseline(line, row.line));
      texts.push(columns && isTableRow(row) && isComplete ? formatRow(row, columns) : formatLine(row.line));
    }
  }
  return texts;
}

/** A line with one cell may be wrapped text or a page number, unless it is an amount with decimals. */
function isTableRow({ line, cells }: PositionedRow): boolean {
  return cells.length > 1 || /^\P{L}*\d[.,]\d\d\)?$/u.test(formatLine(line));
}

function splitCells(line: TextLine): PositionedCell[] {
  const cells: PositionedCell[] = [];
  for (const fragment of sortFragments(line)) {
    const cell = cells.at(-1);
    if (cell && getGap({ ...fragment, right: cell.right }, fragment) < MIN_CELL_GAP) {
      cell.fragments.push(fragment);
      cell.right = Math.max(cell.right, fragment.right);
    } else cells.push({ left: fragment.left, right: fragment.right, fragments: [fragment] });
  }
  return cells;
}

/** Returns the index after the last row that aligns with the header at `start`. */
function findTableEnd(rows: PositionedRow[], start: number): number {
  const { line: headerLine, cells: header } = rows[start] as PositionedRow;
  const isHeader = header.length >= MIN_COLUMN_COUNT && header.length <= MAX_COLUMN_COUNT;
  if (!isHeader || isRightToLeft(headerLine.fragments)) return start + 1;
  let [end, bottom] = [start + 1, headerLine.baseline];
  for (let index = end; index < Math.min(rows.length, end + MAX_WRAPPED_LINES); index++) {
    const { line, cells } = rows[index] as PositionedRow;
    // The first cell of a row may share a baseline with the last line of a wrapped cell that is drawn after it.
    const baselines = rows.slice(index, index + MAX_WRAPPED_LINES).map((row) => row.line.baseline);
    const top = Math.min(line.baseline, ...baselines.filter((baseline) => baseline > bottom));
    const isBelow = line.baseline > headerLine.baseline && top - bottom <= MAX_ROW_SPACING * line.fontSize;
    // The header of a matrix has no cell above the row labels.
    const labelCount = Number((cells[0] as PositionedCell).right < (header[0] as PositionedCell).left);
    if (!isBelow || cells.length > header.length + labelCount) break;
    if (cells.some((cell) => header.filter((name) => isOverlapping(name, cell)).length > 1)) break;
    bottom = Math.max(bottom, line.baseline);
    if (isTableRow({ line, cells })) end = index + 1;
  }
  return end;
}

/** Returns the span of each column, or undefined if no cell is empty or the cells do not form columns. */
function findColumns([header, ...body]: PositionedRow[]): HorizontalSpan[] | undefined {
  if (!header) return undefined;
  const bodyColumns = mergeSpans(body.flatMap(({ cells }) => cells));
  // On a later page, the first row of a table is a record.
  const hasNames = header.cells.every(({ fragments }) => fragments.some(({ text }) => /\p{L}/u.test(text)));
  // A heading and its values need not overlap if one is aligned left and the other right.
  const namedColumns =
    hasNames && bodyColumns.length === header.cells.length
      ? mergeSpans(bodyColumns.map((column, index) => computeSpanUnion(column, header.cells[index] as HorizontalSpan)))
      : [];
  const columns =
    namedColumns.length === header.cells.length ? namedColumns : mergeSpans([...header.cells, ...bodyColumns]);
  const hasDistinctColumns = ({ cells }: PositionedRow): boolean =>
    columns.filter((column) => cells.some((cell) => isOverlapping(column, cell))).length === cells.length;
  if (body.length === 0 || [header, ...body].every(({ cells }) => cells.length === columns.length)) return undefined;
  // More columns would mean that the values are not aligned with the headings, as in a form.
  return columns.length <= header.cells.length + 1 && [header, ...body].every(hasDistinctColumns) ? columns : undefined;
}

function formatRow({ line, cells }: PositionedRow, columns: HorizontalSpan[]): string {
  const texts = columns.map((column) => {
    const fragments = cells.find((cell) => isOverlapping(column, cell))?.fragments ?? [];
    return formatLine({ ...line, fragments }).replaceAll('|', '\\|');
  });
  return `| ${texts.join(' | ')} |`;
}

export function mergeSpans(spans: HorizontalSpan[]): HorizontalSpan[] {
  const mergedSpans: HorizontalSpan[] = [];
  for (const span of spans.toSorted((a, b) => a.left - b.left)) {
    const previousSpan = mergedSpans.at(-1);
    if (previousSpan && isOverlapping(previousSpan, span))
      mergedSpans[mergedSpans.length - 1] = computeSpanUnion(previousSpan, span);
    else mergedSpans.push(span);
  }
  return mergedSpans;
}

function computeSpanUnion(firstSpan: HorizontalSpan, secondSpan: HorizontalSpan): HorizontalSpan {
  return { left: Math.min(firstSpan.left, secondSpan.left), right: Math.max(firstSpan.right, secondSpan.right) };
}

export function isOverlapping(firstSpan: HorizontalSpan, secondSpan: HorizontalSpan): boolean {
  return firstSpan.left <= secondSpan.right && secondSpan.left <= firstSpan.right;
}
