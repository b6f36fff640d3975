import { type Cell, checkTableSize, type Row, type TableSize } from '../document.ts';

/** A number with a display format, such as the value 0.5 displayed as 50%. */
export interface FormattedNumber {
  value: number;
  format(value: number): string;
}

export type GridCell = Cell | FormattedNumber;

/** Stores the cells of a sheet without empty rows and columns, so that a distant isolated cell adds no padding. */
export class SheetGrid {
  readonly #size: TableSize;
  /** Within a row, cells are indexed by the order in which their columns first appeared. */
  readonly #rows: (GridCell | undefined)[][] = [];
  readonly #rowNumbers: number[] = [];
  readonly #indexByColumn = new Map<number, number>();
  #rowNumber = 0;
  #columnNumber = 0;

  constructor(size: TableSize) {
    this.#size = size;
  }

  /** A row or a cell without a reference follows the previous one. */
  startRow(reference: string | undefined): void {
    this.#rowNumber = Math.max(Number(reference) || 0, this.#rowNumber + 1);
    this.#columnNumber = 0;
  }

  addCell(reference: string | undefined, cell: GridCell): void {
    this.#columnNumber = reference ? parseColumnNumber(reference) : this.#columnNumber + 1;
    if (cell === '') return;
    if (!this.#indexByColumn.has(this.#columnNumber)) {
      this.#indexByColumn.set(this.#columnNumber, this.#indexByColumn.size);
      this.#recordCellCount(this.#rows.length);
    }
    if (this.#rowNumbers.at(-1) !== this.#rowNumber) {
      this.#size.rowCount++;
      this.#recordCellCount(this.#indexByColumn.size);
      this.#rowNumbers.push(this.#rowNumber);
      this.#rows.push(new Array(this.#indexByColumn.size));
    }
    (this.#rows.at(-1) as GridCell[])[this.#indexByColumn.get(this.#columnNumber) as number] = cell;
  }

  /** Copies the first cell of each range, such as `A2:A4`, to the rest. Returns the ranges that repeat a number. */
  fillMergedRanges(ranges: string[]): string[] {
    const columnNumbers = this.#listColumnNumbers();
    let remainingCellCount = this.#rows.length * columnNumbers.length;
    return ranges.filter((range) => {
      const [firstReference = '', lastReference = firstReference] = range.replaceAll('$', '').split(':');
      const firstRowIndex = findLowerBound(this.#rowNumbers, parseRowNumber(firstReference));
      const cell = this.#rows[firstRowIndex]?.[this.#indexByColumn.get(parseColumnNumber(firstReference)) ?? -1];
      if (cell === undefined || this.#rowNumbers[firstRowIndex] !== parseRowNumber(firstReference)) return false;
      const rows = this.#rows.slice(firstRowIndex, findLowerBound(this.#rowNumbers, parseRowNumber(lastReference) + 1));
      const columns = columnNumbers.slice(
        findLowerBound(columnNumbers, parseColumnNumber(firstReference)),
        findLowerBound(columnNumbers, parseColumnNumber(lastReference) + 1),
      );
      // Overlapping ranges would take quadratic time, and Excel rejects them too.
      remainingCellCount -= Math.max(1, rows.length) * Math.max(1, columns.length);
      if (remainingCellCount < 0) throw new Error('its merged ranges overlap');
      for (const row of rows) for (const column of columns) row[this.#indexByColumn.get(column) as number] = cell;
      return (typeof cell === 'number' || typeof cell === 'object') && rows.length > 1;
    });
  }

  *readRows(readFormattedNumber: (cell: FormattedNumber) => Cell): Generator<Row> {
    const indexes = this.#listColumnNumbers().map((column) => this.#indexByColumn.get(column) as number);
    for (const row of this.#rows) {
      yield indexes.map((index) => {
        const cell = row[index] ?? '';
        return typeof cell === 'object' ? readFormattedNumber(cell) : cell;
      });
    }
  }

  #recordCellCount(cellCount: number): void {
    this.#size.cellCount += cellCount;
    checkTableSize(this.#size);
  }

  #listColumnNumbers(): number[] {
    return [...this.#indexByColumn.keys()].sort((a, b) => a - b);
  }
}

function parseColumnNumber(reference: string): number {
  let column = 0;
  for (let index = 0; reference.charCodeAt(index) >= 65; index++)
    column = column * 26 + reference.charCodeAt(index) - 64;
  return column;
}

function parseRowNumber(reference: string): number {
  return Number(reference.replace(/^\D+/, ''));
}

/** Returns the index of the first item of `sortedNumbers` that is at least `target`. */
function findLowerBound(sortedNumbers: number[], target: number): number {
  let [lowIndex, highIndex] = [0, sortedNumbers.length];
  while (lowIndex < highIndex) {
    const middleIndex = (lowIndex + highIndex) >> 1;
    if ((sortedNumbers[middleIndex] as number) < target) lowIndex = middleIndex + 1;
    else highIndex = middleIndex;
  }
  return lowIndex;
}
