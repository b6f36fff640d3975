import type { Masker } from '../../core/masking/masker.ts';
import { type Json, stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { parseSheets } from '../../io/documents/csv.ts';
import { DocumentReadError, type ExtractedDocument, wrapReadErrors } from '../../io/documents/document.ts';
import { describeUnmaskableName, findUnmaskableName } from '../../io/documents/pdf/redacted-columns.ts';
import type { ParsedTable } from '../../io/documents/table/table.ts';
import { buildTableData } from '../../io/documents/table-data.ts';

const MAX_NOTES_CHARS = 3000;
/** Stored rows repeat the column names, which can make them far larger than the file. */
const MAX_REPEATED_NAME_CHARS = 60_000_000;
/** `JSON.parse` allocates about 90 bytes for each cell of a wide row. */
const MAX_STORED_CELLS = 6_000_000;

export interface DocumentContent {
  /** The rows of a table, or the text of any other document. */
  data: Json;
  /** The value to store: `data` or, if the rows are too large, the text from which tools parse the same rows. */
  storedValue: Json;
  /** Parsing caveats that the model needs to interpret the rows. Empty if there are none. */
  notes: string;
}

/**
 * Masks `document`. If its text changes, rows are parsed from the masked text, because a renamed column or a converted
 * value would escape masking. Throws `DocumentReadError` for a PDF in which a redacted field may be a column.
 */
export function maskDocument(name: string, document: ExtractedDocument, masker: Masker): ExtractedDocument {
  const text = masker.maskText(document.text);
  const unmaskableName = document.pages && findUnmaskableName(document.text, text, masker.redact || []);
  if (unmaskableName) {
    const suggestion = 'Send it as CSV, xlsx or docx, or remove that field from the file';
    throw new DocumentReadError(name, `${describeUnmaskableName(unmaskableName)}. ${suggestion}.`);
  }
  if (text === document.text) return document;
  return { ...document, text, readSheets: document.readSheets && (async () => parseSheets(text)) };
}

/**
 * Extracts the content of a result of {@link maskDocument}. Throws `DocumentReadError` if a table exceeds the limits.
 */
export async function extractContent(
  name: string,
  document: ExtractedDocument,
  masker: Masker,
): Promise<DocumentContent> {
  const content = await wrapReadErrors(
    { name },
    async () => document.readSheets && buildTableData(await document.readSheets()),
  );
  if (!content) return { data: document.text, storedValue: document.text, notes: '' };
  const notes = truncateText(masker.maskText(content.notes.join('\n')), MAX_NOTES_CHARS);
  if (!canStoreAsRows(content.tables)) return { data: content.data, storedValue: document.text, notes };
  const data = masker.maskExternalData(content.data);
  return { data, storedValue: data, notes };
}

function canStoreAsRows(tables: ParsedTable[]): boolean {
  const sumOverRows = (measureRow: (columnNames: string[]) => number): number =>
    tables.reduce((sum, { columnNames, records }) => sum + measureRow(columnNames) * records.length, 0);
  return (
    sumOverRows((names) => stringifyJson(names).length) <= MAX_REPEATED_NAME_CHARS &&
    sumOverRows((names) => names.length) <= MAX_STORED_CELLS
  );
}
