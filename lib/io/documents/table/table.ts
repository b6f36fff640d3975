import type { Json, JsonObject } from '../../../core/util/json.ts';
import { truncateText } from '../../../core/util/text.ts';
import { checkTableSize, type Row, type Sheet, type TableSize } from '../document.ts';
import { getRowWidth, isBlank, listFilledCells, SAMPLE_ROW_COUNT } from './cells.ts';
import { ColumnProfile, inferConventions } from './column.ts';
import { findHeader, type TableHeader } from './header.ts';
import { describeRow, findSummaryLabel, isAnnotation, SummaryFilter } from './summary-rows.ts';

const MAX_TITLE_CHARS = 1000;

export interface ParsedTable {
  columnNames: string[];
  records: JsonObject[];
  /** The rows above the header. */
  title: string;
  /** Caveats about the records, for the model. */
  notes: string[];
}

/** Returns the first rows of `sheet`. Long cells are truncated, to bound the time of header detection. */
export function sampleRows(sheet: Sheet): Row[] {
  const rows = readContentRows(sheet).take(SAMPLE_ROW_COUNT).toArray();
  return rows.map((row) => row.map((cell) => (typeof cell === 'string' ? truncateText(cell, MAX_TITLE_CHARS) : cell)));
}

/**
 * Reads the rows twice: to infer the type of each column, and then to convert the cells. Throws
 * `UnsupportedContentError` if `size` exceeds a limit.
 */
export function buildTable(sheet: Sheet, size: TableSize): ParsedTable {
  const sample = sampleRows(sheet);
  const header = findHeader(sample, findGapIndex(sheet));
  const readBodyRows = (): Iterable<Row> => readContentRows(sheet).drop(header.bodyStart);
  const { profiles, footerStartIndex, longRowCount, nonNullColumnIndexes } = profileColumns(
    readBodyRows(),
    header,
    size,
  );
  const names = createColumnNames(header.names, profiles.length);
  const conventions = inferConventions(profiles, sheet.decimalSeparator);
  const types = profiles.map((profile) => profile.inferType(conventions));
  const columns = [...names.keys()].filter((column) => header.names[column] || !profiles[column]?.isEmpty);
  const summaryFilter = new SummaryFilter(
    header.names,
    columns.filter((column) => types[column]?.isNumeric),
    nonNullColumnIndexes,
  );

  // Copies of `template` share one hidden class, so they use far less memory than objects built key by key.
  const template: JsonObject = Object.fromEntries(columns.map((column) => [names[column], null]));
  const records: JsonObject[] = [];
  let rowIndex = 0;
  for (const row of readBodyRows()) {
    const values = types.map((type, column) => type.convertCell(row[column]));
    if (!summaryFilter.isRecord(row, values, rowIndex++ >= footerStartIndex)) continue;
    const record = { ...template };
    for (const column of columns) record[names[column] as string] = values[column] as Json;
    records.push(record);
  }
  if (summaryFilter.excludeLeadingTotal()) records.shift();

  const notes = [
    header.ambiguity,
    header.unitsRow && `The row of units is excluded from the rows: ${describeRow(names, header.unitsRow)}`,
    ...summaryFilter.listNotes(names),
    longRowCount > 0 && `${longRowCount} row(s) have more cells than the header. Those columns are named by number.`,
    ...(sheet.notes ?? []),
    ...types.flatMap((type) => type.notes),
  ];
  const title = header.titleRows.map((row) => [...new Set(listFilledCells(row))].join(' | ')).join('\n');
  return {
    columnNames: Object.keys(template),
    records,
    title: truncateText(title, MAX_TITLE_CHARS),
    notes: notes.filter((note) => typeof note === 'string'),
  };
}

/** Returns the sample index of the row below the blank lines, or -1 unless they are one contiguous block. */
function findGapIndex({ rows }: Sheet): number {
  const blankRowMask = Iterator.from(rows)
    .take(SAMPLE_ROW_COUNT)
    .map((row) => (row.every(isBlank) ? ' ' : 'x'))
    .toArray();
  const [rowsAbove = '', ...groupsBelow] = blankRowMask.join('').trim().split(/ +/);
  return groupsBelow.length === 1 ? rowsAbove.length : -1;
}

/** Skips blank rows, and the delimiter row of a Markdown table. */
function readContentRows({ rows }: Sheet): IteratorObject<Row> {
  const isBlankOrDelimiter = (cell: unknown): boolean =>
    cell === '' || (typeof cell === 'string' && /^:?-{3}[-+:]*$/.test(cell));
  return Iterator.from(rows).filter((row) => !row.every(isBlankOrDelimiter));
}

function profileColumns(rows: Iterable<Row>, { names }: TableHeader, size: TableSize) {
  const profiles = names.map((name, column) => new ColumnProfile(name || `column_${column + 1}`));
  const headerWidth = getRowWidth(names) || Infinity;
  let [rowCount, longRowCount, footerStartIndex, recordEndIndex] = [0, 0, 0, 0];
  /** The index of the first row with a blank cell, by column. Rows with a summary label are ignored. */
  const firstBlankRowIndexes: number[] = [];
  for (const row of rows) {
    const columnCount = getRowWidth(row);
    while (profiles.length < columnCount) profiles.push(new ColumnProfile(`column_${profiles.length + 1}`));
    rowCount++;
    checkTableSize({ rowCount: size.rowCount + rowCount, cellCount: size.cellCount + rowCount * profiles.length });
    if (columnCount > headerWidth) longRowCount++;
    if (isAnnotation(row, names, footerStartIndex < rowCount - 2)) continue;
    const labelColumnIndex = findSummaryLabel(row);
    // The footer begins at the last row without a summary label, since that row can be an unlabelled total.
    if (labelColumnIndex < 0)
      [footerStartIndex, recordEndIndex] = [rowCount - 1, isBlank(row[0]) ? rowCount - 1 : rowCount];
    for (let column = 0; column < profiles.length; column++) {
      if (labelColumnIndex < 0 && isBlank(row[column])) firstBlankRowIndexes[column] ??= rowCount - 1;
      profiles[column]?.addCell(row[column], column === labelColumnIndex);
    }
  }
  size.rowCount += rowCount;
  size.cellCount += rowCount * profiles.length;
  // `recordEndIndex` includes the last unlabelled row only if it has a first cell, since otherwise it can be a total.
  const nonNullColumnIndexes = [...profiles.keys()].filter(
    (column) => !profiles[column]?.isEmpty && (firstBlankRowIndexes[column] ?? Infinity) >= recordEndIndex,
  );
  return { profiles, footerStartIndex, longRowCount, nonNullColumnIndexes };
}

function createColumnNames(headerNames: string[], columnCount: number): string[] {
  const names = new Set<string>();
  for (let column = 1; column <= columnCount; column++) {
    let name = headerNames[column - 1] || `column_${column}`;
    while (names.has(name)) name += `_${column}`;
    names.add(name);
  }
  return [...names];
}
