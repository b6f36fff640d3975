import { type Json, stringifyJson } from '../../../core/util/json.ts';
import { truncateText } from '../../../core/util/text.ts';
import type { Cell, Row } from '../document.ts';
import { countFilledCells, isBlank, isMissing, isTypedValue, listFilledCells } from './cells.ts';

const MAX_EXAMPLE_ROWS = 3;
const MAX_EXAMPLE_CHARS = 300;
const MIN_RECORDS_FOR_SCALE = 10;
const MAX_LABEL_CHARS = 60;
/** A total of unrounded amounts differs slightly from the sum of the rounded amounts. */
const ROUNDING_TOLERANCE = 0.001;
const FLOAT_TOLERANCE = 1e-9;

const TOTAL_WORDS =
  '(?:grand |sub-? ?|sous-)?(?:totals?|totale|totaal|totalt|totaux)|sum|summe|suma|soma|somme|' +
  '(?:account|invoice|statement)total|gesamt(?:summe)?|(?:gesamt)?ergebnis|zwischensumme|insgesamt|razem|итого|всего|合計|合计|总计|小計|小计|합계';
const TOTAL_LABEL_PATTERN = new RegExp(`^[*\\s]*(?:${TOTAL_WORDS})[\\s:*.]*$`, 'iu');
const QUALIFIED_TOTAL_LABEL_PATTERN = new RegExp(`^(?:${TOTAL_WORDS})[\\s:(]|\\s(?:${TOTAL_WORDS}):?$|^all$`, 'iu');
/** Matches labels of totals that cannot be the name of a company or a person. */
const EXPLICIT_TOTAL_LABEL_PATTERN = /^(?:grand|sub|sous|zwischen)|:$/i;
const STATISTIC_LABEL_PATTERN = /^(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|overall)[:.]?$/i;
const FOOTNOTE_PATTERN = new RegExp(
  String.raw`^(?:\(?\d+ (?:rows?|records?)\b|[#*©] (?!of )|(?:sources?|notes?)\s?:|page \d+(?: ?(?:of|/) ?\d+)?$|` +
    String.raw`(?:generated|exported|printed):? (?:(?:on|at|by|from|with)\b|\d)|end of (?:report|file|data|list|statement))`,
  'i',
);

interface RowGroup {
  rowCount: number;
  lastRows: Row[];
}

/**
 * Returns the index of the cell whose label suggests a total or a statistic, or -1. The caller must confirm that from
 * the row's values and position.
 */
export function findSummaryLabel(row: Row): number {
  const firstColumn = row.findIndex((cell) => !isBlank(cell));
  return row.findIndex((cell, column) => {
    if (typeof cell !== 'string' || cell.length < 2 || cell.length > MAX_LABEL_CHARS) return false;
    if (TOTAL_LABEL_PATTERN.test(cell)) return true;
    return column === firstColumn && (QUALIFIED_TOTAL_LABEL_PATTERN.test(cell) || STATISTIC_LABEL_PATTERN.test(cell));
  });
}

/** Whether the row repeats the header or is a note. If `followsSummary`, any single text cell is a note. */
export function isAnnotation(row: Row, names: string[], followsSummary: boolean): boolean {
  const [firstCell, secondCell] = row;
  if (names.length < 2 || typeof firstCell !== 'string' || !firstCell) return false;
  if (firstCell === names[0])
    return row.length > 1 && row.every((cell, column) => String(cell) === (names[column] ?? ''));
  if ((!isBlank(secondCell) && secondCell !== firstCell) || countFilledCells(row) > 1 || isTypedValue(firstCell))
    return false;
  const isMergedAcross = names.length > 2 && firstCell.includes(' ') && listFilledCells(row).length === names.length;
  return followsSummary || isMergedAcross || FOOTNOTE_PATTERN.test(firstCell);
}

export function describeRow(names: string[], row: Row): string {
  const entries = row.flatMap((cell, column) => (isBlank(cell) ? [] : [[names[column], cell]]));
  return truncateText(stringifyJson(Object.fromEntries(entries)), MAX_EXAMPLE_CHARS);
}

/** Distinguishes records from totals, notes and repeated headers. Rows must be passed in order. */
export class SummaryFilter {
  readonly #headerNames: string[];
  readonly #numericColumns: Set<number>;
  /** Sums by column index: `#sums` over all records, and `#sectionSums` over those since the last subtotal. */
  readonly #sums: Float64Array;
  readonly #sectionSums: Float64Array;
  readonly #excludedRows: RowGroup = { rowCount: 0, lastRows: [] };
  readonly #unconfirmedRows: RowGroup = { rowCount: 0, lastRows: [] };
  readonly #otherHeaders: RowGroup = { rowCount: 0, lastRows: [] };
  readonly #keyColumns: number[];
  #firstRecord?: { row: Row; values: Json[] };
  #previousRecord: Row = [];
  #recordCount = 0;
  #sectionRecordCount = 0;
  #followsSummary = false;
  #hasPriorSummary = false;

  /** `nonNullColumnIndexes` are the indexes of the columns that have a value in every row without a summary label. */
  constructor(headerNames: string[], numericColumns: number[], nonNullColumnIndexes: number[]) {
    this.#headerNames = headerNames;
    this.#numericColumns = new Set(numericColumns);
    this.#keyColumns = nonNullColumnIndexes.filter((column) => column === 0 || !this.#numericColumns.has(column));
    this.#sums = new Float64Array((numericColumns.at(-1) ?? 0) + 1);
    this.#sectionSums = this.#sums.slice();
  }

  /** `values` are the typed cells of `row`. `isInFooter` is true if no ordinary record follows it. */
  isRecord(row: Row, values: Json[], isInFooter: boolean): boolean {
    const labelColumn = findSummaryLabel(row);
    const isSummary = this.#isSummary(row, values, labelColumn, isInFooter);
    if (isSummary || isAnnotation(row, this.#headerNames, isInFooter && this.#followsSummary)) {
      if (isSummary) {
        this.#sectionSums.fill(0);
        this.#sectionRecordCount = 0;
        this.#followsSummary = this.#hasPriorSummary = true;
      }
      addRow(this.#excludedRows, row);
      return false;
    }
    if (labelColumn >= 0 && (isInFooter || TOTAL_LABEL_PATTERN.test(String(row[labelColumn]))))
      addRow(this.#unconfirmedRows, row);
    let labelCount = 0;
    for (const column of this.#numericColumns) {
      if (typeof values[column] === 'string') labelCount++;
      const value = typeof values[column] === 'number' ? values[column] : 0;
      this.#sums[column] = (this.#sums[column] as number) + value;
      this.#sectionSums[column] = (this.#sectionSums[column] as number) + value;
    }
    if (labelCount > 1) addRow(this.#otherHeaders, row);
    this.#firstRecord ??= { row, values };
    this.#previousRecord = row;
    this.#followsSummary = false;
    this.#recordCount++;
    this.#sectionRecordCount++;
    return true;
  }

  /** Call after the last row. Returns true if the first record was the total of the rest, as in AWS Cost Explorer. */
  excludeLeadingTotal(): boolean {
    const { row = [], values = [] } = this.#firstRecord ?? {};
    const label = row[findSummaryLabel(row)];
    const columns = [...this.#numericColumns].filter((column) => typeof values[column] === 'number' && values[column]);
    const isSumOfOtherRecords = (column: number): boolean =>
      isWithinTolerance(
        values[column],
        (this.#sums[column] as number) - (values[column] as number),
        ROUNDING_TOLERANCE,
      );
    const addendCount = (this.#recordCount - 1) * columns.length;
    if (!label || STATISTIC_LABEL_PATTERN.test(String(label)) || addendCount < 2 || !columns.every(isSumOfOtherRecords))
      return false;
    addRow(this.#excludedRows, row);
    if (this.#unconfirmedRows.lastRows[0] === row) {
      this.#unconfirmedRows.lastRows.shift();
      this.#unconfirmedRows.rowCount--;
    }
    return true;
  }

  listNotes(columnNames: string[]): string[] {
    const describeGroup = ({ rowCount, lastRows }: RowGroup, description: string): string[] => {
      const examples = lastRows.map((row) => describeRow(columnNames, row)).join(' ');
      return rowCount > 0
        ? [`${rowCount} row(s) ${description}${rowCount > MAX_EXAMPLE_ROWS ? ', ending with' : ''}: ${examples}`]
        : [];
    };
    return [
      ...describeGroup(this.#excludedRows, 'of totals, notes or repeated headers are excluded from the rows'),
      ...describeGroup(this.#unconfirmedRows, 'may be totals, but do not match the sums and are kept among the rows'),
      ...describeGroup(this.#otherHeaders, 'may be the header of another table, whose rows are then among these'),
    ];
  }

  /** A matching label is not sufficient, since "Total" is also a company name and "Max" a personal name. */
  #isSummary(row: Row, values: Json[], labelColumn: number, isInFooter: boolean): boolean {
    if (labelColumn < 0 && !isInFooter) return false;
    const label = row[labelColumn];
    const amountColumns = new Set(this.#numericColumns.values().filter((column) => typeof values[column] === 'number'));
    const tolerance = isInFooter && label ? ROUNDING_TOLERANCE : FLOAT_TOLERANCE;
    const matchCount = [...amountColumns].filter((column) =>
      [this.#sums, this.#sectionSums].some((sums) =>
        isWithinTolerance(values[column], sums[column] as number, tolerance),
      ),
    ).length;
    const missingKeyCount = this.#countMissingKeys(row, labelColumn);
    const hasOnlyAmounts = row.every(
      (cell, column) => cell === label || isMissing(cell) || amountColumns.has(column) || isFormula(cell),
    );
    const isKeylessAmountRow = missingKeyCount > 0 && hasOnlyAmounts;

    if (typeof label !== 'string') return isKeylessAmountRow && matchCount > 0 && this.#recordCount > 1;
    // In a short table, one blank key cell is not sufficient evidence of a summary row.
    const isConfirmedKeyless =
      isKeylessAmountRow &&
      (missingKeyCount > 1 || this.#hasPriorSummary || this.#recordCount >= MIN_RECORDS_FOR_SCALE);
    if (STATISTIC_LABEL_PATTERN.test(label)) {
      const isMean = (column: number): boolean =>
        isWithinTolerance(values[column], (this.#sums[column] as number) / this.#recordCount, 10 * ROUNDING_TOLERANCE);
      const isConfirmed = /av|mean/i.test(label) && amountColumns.values().some(isMean);
      return (
        isInFooter &&
        ((/^m(?:ax|in)$/i.test(label) ? isConfirmedKeyless : isKeylessAmountRow) || this.#followsSummary || isConfirmed)
      );
    }
    const isExplicit = EXPLICIT_TOTAL_LABEL_PATTERN.test(label);
    // A subtotal has the name of its group in its label, or else repeats or omits it in the first column.
    const group = String(this.#previousRecord[0] ?? '');
    const identifiesGroup =
      group !== '' && (labelColumn > 0 ? row[0] === group || isBlank(row[0]) : label.includes(group));
    // Two consecutive records can have the same amount.
    const mayBeFalsePositive = this.#sectionRecordCount === 1 && !this.#hasPriorSummary && !isInFooter;
    const hasOwnKey =
      labelColumn > 0 && !isMissing(row[0]) && (missingKeyCount === 0 || (isTypedValue(row[0]) && !isInFooter));
    const matchesSums = matchCount > 0 && (missingKeyCount > 0 || matchCount === amountColumns.size);
    if (matchesSums && (isExplicit || identifiesGroup || !(mayBeFalsePositive || hasOwnKey))) return true;
    if (!TOTAL_LABEL_PATTERN.test(label))
      return isInFooter && (isExplicit ? isKeylessAmountRow : isConfirmedKeyless) && !/^all$/i.test(label);
    // A stale total does not match the sum, but is still much larger than the value in one record.
    const isNearSum = (column: number): boolean =>
      (values[column] as number) * 2 > Math.abs(this.#sums[column] as number);
    const isTotalSized =
      (this.#recordCount >= MIN_RECORDS_FOR_SCALE || (hasOnlyAmounts && row.some(isBlank))) &&
      amountColumns.values().some(isNearSum);
    if (isConfirmedKeyless || (isKeylessAmountRow && (isInFooter || isExplicit))) return true;
    return (
      isInFooter && labelColumn === 0 && (matchCount > 0 || isTotalSized || this.#followsSummary || row.some(isFormula))
    );
  }

  /** Counts the key cells of `row` (description, ID or date) that are blank or contain the label. */
  #countMissingKeys(row: Row, labelColumn: number): number {
    const isMissingKey = (column: number): boolean =>
      column !== labelColumn && (isMissing(row[column]) || row[column] === row[labelColumn]);
    return this.#keyColumns.filter(isMissingKey).length + Number(isTypedValue(this.#previousRecord[labelColumn]));
  }
}

/** A workbook that was never opened in a spreadsheet program has the formula of a total instead of its value. */
function isFormula(cell: Cell): boolean {
  return typeof cell === 'string' && /^=(?:SUM|SUBTOTAL)\(/i.test(cell);
}

function isWithinTolerance(value: Json | undefined, expected: number, tolerance: number): boolean {
  return typeof value === 'number' && value !== 0 && Math.abs(value - expected) <= Math.abs(expected) * tolerance;
}

function addRow(group: RowGroup, row: Row): void {
  group.rowCount++;
  group.lastRows = [...group.lastRows, row].slice(-MAX_EXAMPLE_ROWS);
}
