import { toShape } from '../../../core/util/csv-row.ts';
import type { Cell, Row } from '../document.ts';
import { countFilledCells, findMode, getRowWidth, isBlank, isMissing, isTypedValue, listFilledCells } from './cells.ts';

const MAX_YEAR_STEP = 10;
const UNIT_WORDS =
  'kg g mg µg t lb lbs oz km m cm mm µm nm mi ft in l ml gal s sec ms µs ns min h hr hrs hours days years seconds minutes ' +
  'b kb mb gb tb kib mib gib bytes bps kbps mbps w kw mw kwh mwh v mv a ma hz khz mhz pa kpa hpa bar psi k c f j kj kcal ' +
  'mol ppm ppb rpm mph db deg degc degrees pct percent pcs pieces count units unit each thousands millions 000s';
const UNITS = new Set([
  ...UNIT_WORDS.split(' '),
  ...Intl.supportedValuesOf('currency').map((code) => code.toLowerCase()),
]);
/**
 * Matches units that can also be a grade, a size, a wildcard or a column name. A row that has a key and only these
 * units is a record.
 */
const AMBIGUOUS_UNIT_PATTERN = /^(?:[a-z]|all|count|units?|pieces|bytes|percent|minutes|hours|days|years)$/i;
/** Matches a placeholder in a numeric column, such as `TBD` or `<5`. */
const NUMBER_PLACEHOLDER_PATTERN =
  /^(?:tb[acd]|pending|unknown|missing|error|free|any|auto|unlimited|varies|absent|\*|\[redacted\]|[<>~≤≥=].*)$/i;
const COMMON_WORDS =
  'id name key value date time type item amount price quantity qty count status metric result description category ' +
  'customer product account user host service region country city team month year cost revenue score size number sku ' +
  'field setting parameter property attribute option variable email phone address title owner ticket employee department ' +
  'office role company code column port grade stock weight balance artikel menge betrag datum preis kunde montant prix';
const COMMON_NAME_PATTERN = new RegExp(`(?:^|[ _])(?:${COMMON_WORDS.replaceAll(' ', '|')})s?$`, 'i');
const TITLE_TEXT_PATTERN = /\d{4}|\bQ[1-4]\b|:$|^#|\b(?:report|export(?:ed)?|generated|prepared|confidential)\b/i;

export interface TableHeader {
  /** Column names. A name is '' if the header has none for that column. */
  names: string[];
  titleRows: Row[];
  unitsRow?: Row;
  /** The index in the sample of the first record. */
  bodyStart: number;
  /** A note for the model, set if another row could be the header. */
  ambiguity?: string;
}

/**
 * Finds the header in `sample`, the first non-blank rows of a table. `gapIndex` is the index of the row below
 * the only block of blank lines among them, or -1.
 */
export function findHeader(sample: Row[], gapIndex = -1): TableHeader {
  // A bank statement can have more lines such as `Account:;4711` than records.
  const tableRows = sample.filter((row) => !String(row[0]).endsWith(':'));
  const width =
    findMode((tableRows.length > 1 ? tableRows : sample).map(getRowWidth).filter((rowWidth) => rowWidth > 1)) || 1;
  const valueColumns = findValueColumns(sample);
  // A row with one filled cell is a title, unless it is the header of one column after an unnamed index column.
  const hasMultipleCells = (row: Row): boolean =>
    countFilledCells(row) > 1 || width === 1 || (width === 2 && isBlank(row[0]));
  const isLabelRow = (row: Row): boolean => hasMultipleCells(row) && hasLabels(row, valueColumns, sample);
  const leadingRows = sample.slice(0, findFirstRecord(sample, valueColumns, isLabelRow, width));
  const labelRows = leadingRows.filter(
    (row, index) => isLabelRow(row) && !(isLabelRow(sample[index - 1] ?? []) && hasUnits(row, valueColumns)),
  );
  const candidates = listWidestRows(labelRows);
  const bestRow =
    selectHeaderRow(candidates, sample, valueColumns, gapIndex) ??
    leadingRows.find(
      (row, index) =>
        hasMultipleCells(row) &&
        !isTitleRow(row, width) &&
        !isTitleOverText(row, leadingRows.slice(index + 1), index + 1 === gapIndex),
    ) ??
    leadingRows.findLast(hasMultipleCells) ??
    (valueColumns.length === 0 ? sample[0] : undefined);
  if (!bestRow) {
    const ambiguity = 'The first row contains values, so it is read as a record, and the columns are numbered.';
    return { names: [], titleRows: leadingRows, bodyStart: leadingRows.length, ambiguity };
  }

  const bestIndex = sample.indexOf(bestRow);
  const nextRow = labelRows.find((row) => row === sample[bestIndex + 1]);
  const index = nextRow && isGroupRow(bestRow, nextRow) ? bestIndex + 1 : bestIndex;
  const [upperRow, headerRow = [], lowerRow = []] = [sample[index - 1], sample[index], sample[index + 1]];
  const groupRow = isGroupRow(upperRow, headerRow) ? upperRow : undefined;
  const isUnkeyedLabelRow =
    isBlank(lowerRow[0]) && !isBlank(sample[index + 2]?.[0]) && hasLabels(lowerRow, valueColumns, sample);
  const unitsRow =
    index + 1 < leadingRows.length && (hasUnits(lowerRow, valueColumns) || isUnkeyedLabelRow) ? lowerRow : undefined;
  const titleRows = sample.slice(0, groupRow ? index - 1 : index);

  const hasOtherCandidate = width > 1 && candidates.some((row) => ![groupRow, headerRow, unitsRow].includes(row));
  const isUnconfirmed = candidates.length === 0 && (getRowWidth(headerRow) < width || index > 0);
  return {
    names: groupRow ? joinHeaderRows(groupRow, headerRow) : headerRow.map(toColumnName),
    titleRows,
    unitsRow,
    bodyStart: index + (unitsRow ? 2 : 1),
    ambiguity:
      hasOtherCandidate || isUnconfirmed
        ? `The header is ambiguous: non-blank row ${index + 1} was chosen, but it may be a title or a record. Check the column names against the rows.`
        : undefined,
  };
}

function listWidestRows(rows: Row[]): Row[] {
  const maxCellCount = Math.max(...rows.map(countFilledCells));
  return rows.filter((row) => countFilledCells(row) === maxCellCount);
}

/** Rows of labels can be titles above the header, or records below it that have text in a column of numbers. */
function selectHeaderRow(candidates: Row[], sample: Row[], valueColumns: number[], gapIndex: number): Row | undefined {
  const lastRow = candidates.at(-1);
  if (!lastRow) return undefined;
  const rowsBelow = sample.slice(sample.indexOf(lastRow) + 1);
  const [keyShape, ...otherShapes] = [lastRow, ...rowsBelow].map(([key]) => toShape(String(key)));
  // If every key has one pattern, such as `INV-12`, the pattern distinguishes a record from a header.
  const hasKeyPattern =
    otherShapes.length > 1 && otherShapes.every((shape) => shape === otherShapes[0] && /0/.test(shape));
  const hasOnlyValuesBelow = rowsBelow.every((row) =>
    valueColumns.every((column) => isTypedValue(row[column]) || isMissing(row[column])),
  );
  // In a two-column table, a title is more likely than a first record with the only string in a value column.
  const isLastRowLikely = hasKeyPattern ? keyShape !== otherShapes[0] : hasOnlyValuesBelow && lastRow.length === 2;
  const scoreRow = (row: Row): number => {
    const index = sample.indexOf(row);
    const lowerCaseFlags = listFilledCells(row).map(startsInLowerCase);
    // A lower-case row is likely to be the header. Titles are capitalized, and records match the case of those below.
    const hasNameCase = lowerCaseFlags.every(Boolean) && (index === 0 || !startsInLowerCase(sample[index + 1]?.[0]));
    const tieBreaker =
      row === lastRow && isLastRowLikely && (hasKeyPattern || new Set(lowerCaseFlags).size === 1) ? 0.1 : 0;
    const layoutScore = Number(hasNameCase) + Number(index === gapIndex) + tieBreaker;
    return getCommonNameFraction(row) - Number(row.some(isTitleText)) + layoutScore;
  };
  // With one column, a title has the header's width, so the last row wins a tie. Otherwise the first row does.
  const isSingleColumn = candidates.length === 2 && candidates.every((row) => countFilledCells(row) === 1);
  return (isSingleColumn ? candidates.toReversed() : candidates).toSorted((a, b) => scoreRow(b) - scoreRow(a))[0];
}

/**
 * Without a value column, a full-width `row` is a title only if its wording or a blank line below it indicates that.
 */
function isTitleOverText(row: Row, [nextRow, ...records]: Row[], isAboveGap: boolean): boolean {
  if (!nextRow || records.length === 0 || row.length > 2 || countFilledCells(nextRow) < 2) return false;
  if (String(row[0]).endsWith(':')) return !String(row[1]).endsWith(':');
  if (row.some(isCommonName) || startsInLowerCase(row[0])) return false;
  // In a data dictionary, the records contain common column names.
  const commonNameFraction = records.some((record) => record.some(isCommonName)) ? 0 : getCommonNameFraction(nextRow);
  return (
    isAboveGap ||
    commonNameFraction === 1 ||
    (commonNameFraction > 0 && row.some((cell) => TITLE_TEXT_PATTERN.test(String(cell))))
  );
}

function startsInLowerCase(cell: Cell | undefined): boolean {
  return /^\p{Ll}/u.test(String(cell));
}

function getCommonNameFraction(row: Row): number {
  return row.filter(isCommonName).length / row.length;
}

function isCommonName(cell: Cell | undefined): boolean {
  return COMMON_NAME_PATTERN.test(String(cell));
}

function isTitleText(cell: Cell): boolean {
  return TITLE_TEXT_PATTERN.test(String(cell)) && !isPeriod(cell);
}

/**
 * Returns the indexes of the columns that contain mostly numbers, dates or booleans. Only the second half of `sample`
 * is used, because it has no titles.
 */
function findValueColumns(sample: Row[]): number[] {
  const rows = sample.slice(Math.floor(sample.length / 2));
  const width = Math.max(0, ...rows.map(getRowWidth));
  return Array.from({ length: width }, (_, column) => column).filter((column) => {
    const cells = rows.map((row) => row[column]).filter((cell) => !isMissing(cell));
    const valueCount = cells.filter(isTypedValue).length;
    // In a short table these rows include the header and its units.
    return valueCount * 2 > cells.length || (isTypedValue(cells.at(-1)) && valueCount * 3 >= cells.length);
  });
}

/** Whether `row` has a label in one of `valueColumns`, and no value in them except a period such as a year. */
function hasLabels(row: Row, valueColumns: number[], sample: Row[]): boolean {
  const columns = valueColumns.filter((column) => !isMissing(row[column]));
  const valueColumnIndexes = columns.filter((column) => isTypedValue(row[column]));
  const isPeriodLabel = (column: number): boolean =>
    isPeriod(row[column]) && sample.filter((otherRow) => isPeriod(otherRow[column])).length * 2 <= sample.length;
  const isSequence =
    valueColumnIndexes.length > 2 && valueColumnIndexes.every((column, index) => Number(row[column]) === index + 1);
  if (valueColumnIndexes.length === 0)
    return columns.some((column) => !NUMBER_PLACEHOLDER_PATTERN.test(String(row[column])));
  if (isSequence) return row === sample.find((otherRow) => countFilledCells(otherRow) > 1) && !isTypedValue(row[0]);
  // A header can have numbers as column names, as in `host,22,80,443`.
  const hasKeyColumnName =
    row === sample[0] && isCommonName(row[0]) && !sample.slice(1).some(([key]) => isCommonName(key));
  if (
    hasKeyColumnName &&
    valueColumnIndexes.length > 1 &&
    new Set(row).size === row.length &&
    !/[ _]/.test(String(row[0]))
  )
    return true;
  const isFirstOfWidth = row === sample.find((otherRow) => countFilledCells(otherRow) >= countFilledCells(row));
  const years = valueColumnIndexes.map((column) => Number(row[column])).filter(Number.isFinite);
  const areYearsWithinStep = years.every((year, index) => Math.abs(year - (years[index - 1] ?? year)) <= MAX_YEAR_STEP);
  return isFirstOfWidth && areYearsWithinStep && valueColumnIndexes.every(isPeriodLabel);
}

function isPeriod(cell: Cell | undefined): boolean {
  return /^(?:(?:19|20)\d\d|\d+[-/.]\d+[-/.]\d+)$/.test(String(cell));
}

/** A row such as `Generated,2024-01-31` contains a value, but is not a record if a header follows it. */
function findFirstRecord(sample: Row[], valueColumns: number[], isLabelRow: (row: Row) => boolean, width: number) {
  const headerIndex = sample.findIndex(
    (row, index) =>
      isLabelRow(row) &&
      countFilledCells(row) >= width &&
      // A label row that follows many full-width rows is the header of a second table.
      sample.slice(0, index).filter((otherRow) => countFilledCells(otherRow) >= width).length <=
        (sample.length - index) / 2,
  );
  const index = sample.findIndex(
    (row, rowIndex) =>
      rowIndex > headerIndex &&
      !isLabelRow(row) &&
      valueColumns.some((column) => isTypedValue(row[column])) &&
      countFilledCells(row) * 2 > Math.min(width, findMode(sample.map(countFilledCells))),
  );
  return index < 0 ? sample.length : index;
}

function isTitleRow(row: Row, width: number): boolean {
  const cells = listFilledCells(row);
  return getRowWidth(row) < width && (cells.length * 2 < width || cells.some(isTitleText));
}

function hasUnits(row: Row, valueColumns: number[]): boolean {
  const cells = valueColumns.map((column) => row[column]).filter((cell) => !isMissing(cell));
  const units = cells.filter(isUnit);
  const hasKey = row.some(
    (cell, column) => !valueColumns.includes(column) && !isMissing(cell) && (!isUnit(cell) || isAmbiguousUnit(cell)),
  );
  return !cells.some(isTypedValue) && units.length * 2 > cells.length && !(hasKey && units.every(isAmbiguousUnit));
}

function isAmbiguousUnit(cell: Cell | undefined): boolean {
  return AMBIGUOUS_UNIT_PATTERN.test(String(cell));
}

function isUnit(cell: Cell | undefined): boolean {
  const text = String(cell).toLowerCase();
  if (/^(?:\(.*\)|\[(?!redacted).*\]|°.?|[%‰]|k?\p{Sc}[km]?|yyyy.*|.*yyyy|hh:mm.*)$/u.test(text)) return true;
  const words = text.replace(/^in /, '').split(/[/·* ]/);
  return words.every((word) => UNITS.has(word.replace(/\^?[23²³]$|\.$/, '')) || /^\p{Sc}$/u.test(word));
}

/** Whether `upperRow` names groups of columns, without which `lowerRow` has repeated or blank names. */
function isGroupRow(upperRow: Row | undefined, lowerRow: Row): boolean {
  if (!upperRow || countFilledCells(upperRow) < 2) return false;
  const names = lowerRow.slice(0, getRowWidth(lowerRow)).map(toColumnName);
  const hasSpan = names.some(
    (_, column) => column > 0 && (isBlank(upperRow[column]) || upperRow[column] === upperRow[column - 1]),
  );
  const needsGroup = names.some((name, column) => (name ? names.indexOf(name) < column : !isBlank(upperRow[column])));
  return hasSpan && needsGroup && getRowWidth(upperRow) * 2 > names.length;
}

function joinHeaderRows(upperRow: Row, lowerRow: Row): string[] {
  const names = Array.from({ length: Math.max(upperRow.length, lowerRow.length) }, (_, column) =>
    toColumnName(lowerRow[column]),
  );
  let group = '';
  return names.map((name, column) => {
    group = toColumnName(upperRow[column]) || group;
    if (!name) return toColumnName(upperRow[column]);
    return names.indexOf(name) === names.lastIndexOf(name) ? name : `${group} ${name}`.trim();
  });
}

function toColumnName(cell: Cell | undefined): string {
  return String(cell ?? '').replace(/\s+/g, ' ');
}
