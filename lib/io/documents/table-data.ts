import type { Json } from '../../core/util/json.ts';
import type { Sheet } from './document.ts';
import { buildTable, type ParsedTable } from './table/table.ts';

export interface TableData {
  /** Typed rows keyed by column name: a list for one sheet, and lists and titles by sheet name for several. */
  data: Json;
  /** Caveats about the rows for the model, such as the title above them and the excluded totals. */
  notes: string[];
  tables: ParsedTable[];
}

/** Throws `UnsupportedContentError` if `sheets` exceed the row limit or the cell limit. */
export function buildTableData(sheets: Sheet[]): TableData {
  const size = { rowCount: 0, cellCount: 0 };
  const tables = sheets
    .map((sheet) => ({ name: sheet.name, ...buildTable(sheet, size) }))
    .filter(({ columnNames }) => columnNames.length > 0);
  const [firstTable, secondTable] = tables;
  if (firstTable && !secondTable)
    return { data: firstTable.records, notes: [firstTable.title, ...firstTable.notes].filter(Boolean), tables };
  const entries = tables.flatMap(({ name, records, title }) => [
    ...(title ? [[`${name}: title`, title]] : []),
    [name, records],
  ]);
  const notes = tables.flatMap(({ name, notes }) => notes.map((note) => `${name}: ${note}`));
  return { data: Object.fromEntries(entries), notes, tables };
}
