import { parseSheets } from './csv.ts';
import { type Sheet, UnsupportedContentError } from './document.ts';
import { findMode, isTypedValue } from './table/cells.ts';
import { findHeader } from './table/header.ts';
import { sampleRows } from './table/table.ts';
import { buildTableData, type TableData } from './table-data.ts';

const MAX_LEADING_ROWS = 20;
const MIN_COMPLETE_ROW_FRACTION = 0.8;
/** Matches text that is not a column name: a sentence, a line of code or a log line. */
const NON_COLUMN_NAME_PATTERN = /^.{80}|[{}<>=]|\d:\d\d|[a-z]{4}[.!]$|^(?:\S+ ){6}/i;

/**
 * Parses `text`, which has no media type, and returns undefined if it is not a table. If `isTableExpected`, no
 * plausible header is required, and a table that exceeds the size limits throws `UnsupportedContentError`.
 */
export function findTables(text: string, isTableExpected: boolean): TableData | undefined {
  try {
    const sheets = parseSheets(text);
    return sheets.some((sheet) => isTable(sheet, isTableExpected)) ? buildTableData(sheets) : undefined;
  } catch (error) {
    if (error instanceof UnsupportedContentError && !isTableExpected) return undefined;
    throw error;
  }
}

function isTable(sheet: Sheet, isTableExpected: boolean): boolean {
  if (sheet.name) return true;
  const sample = sampleRows(sheet);
  const { names, bodyStart } = findHeader(sample);
  const bodyRows = sample.slice(bodyStart);
  const width = findMode(bodyRows.map((row) => row.length));
  const hasHeader = names.length > 0 && !names.some((name) => NON_COLUMN_NAME_PATTERN.test(name));
  if (bodyRows.length === 0 || bodyStart > MAX_LEADING_ROWS) return false;
  // Any text parses as one column, so a single column is a table only if it has a header above typed values.
  if (width === 1)
    return isTableExpected && hasHeader && bodyRows.filter(([cell]) => isTypedValue(cell)).length * 2 > bodyRows.length;
  // A short table may end in one shorter row, such as a total.
  const completeRowCount = bodyRows.filter((row) => row.length === width).length + (bodyRows.length > 2 ? 1 : 0);
  return isTableExpected || (hasHeader && completeRowCount >= bodyRows.length * MIN_COMPLETE_ROW_FRACTION);
}
