import type { Cell, Row } from '../document.ts';
import { parseDate } from './dates.ts';
import { toHalfWidth } from './half-width.ts';
import { isNumberText } from './numbers.ts';

export const SAMPLE_ROW_COUNT = 50;

/** Matches the placeholders that exports and spreadsheets write for a missing number. */
const MISSING_VALUE_PATTERN = /^(?:[-–—?.]{1,3}|n\/?a|n\.a\.|nan|null|nil|none|\\N|#(?:n\/a|div\/0!|name\?|[a-z]+!))$/i;

export function isBlank(cell: Cell | undefined): cell is '' | undefined {
  return cell === '' || cell === undefined;
}

export function isMissing(cell: Cell | undefined): boolean {
  return isBlank(cell) || (typeof cell === 'string' && MISSING_VALUE_PATTERN.test(cell));
}

export function parseBoolean(text: string): boolean | undefined {
  if (/^(?:true|wahr|vrai|verdadero)$/i.test(text)) return true;
  return /^(?:false|falsch|faux|falso)$/i.test(text) ? false : undefined;
}

/** Whether the cell contains a number, a date or a boolean, as opposed to a label. */
export function isTypedValue(cell: Cell | undefined): boolean {
  if (typeof cell !== 'string') return cell !== undefined;
  const text = toHalfWidth(cell);
  return isNumberText(text) || parseDate(text) !== undefined || parseBoolean(text) !== undefined;
}

export function listFilledCells(row: Row): Cell[] {
  return row.filter((cell) => !isBlank(cell));
}

/** Returns the number of cells in `row`, excluding trailing blank cells. */
export function getRowWidth(row: Row): number {
  return row.findLastIndex((cell) => !isBlank(cell)) + 1;
}

/** A title that is merged across columns counts as one cell. */
export function countFilledCells(row: Row): number {
  const cells = listFilledCells(row);
  return cells.every((cell) => cell === row[0]) && !isTypedValue(row[0]) ? Math.min(1, cells.length) : cells.length;
}

/** Returns the most frequent of `values`. In a tie, returns the largest. */
export function findMode(values: number[]): number {
  const countOccurrences = (value: number): number => values.filter((candidate) => candidate === value).length;
  return [...new Set(values)].sort((a, b) => countOccurrences(b) - countOccurrences(a) || b - a)[0] ?? 0;
}
