export type CsvCell = string | number | boolean | null | undefined;

/** A spreadsheet evaluates a cell with one of these prefixes as a formula. It accepts the full-width forms too. */
const FORMULA_PATTERN = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
/** A spreadsheet converts such text to a number, which drops the leading zeros of an account id or rounds it. */
const NUMBER_PATTERN = /^\s*(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?\s*$/i;

/**
 * Formats `rows` as RFC 4180 CSV. A string that a spreadsheet would read as a formula or a number gets a leading
 * apostrophe, so that it stays text. A null or undefined cell is empty.
 */
export function formatCsv(rows: readonly (readonly CsvCell[])[]): string {
  return rows.map((row) => `${row.map(formatCell).join(',')}\r\n`).join('');
}

function formatCell(cell: CsvCell): string {
  if (typeof cell !== 'string') return String(cell ?? '');
  const text = FORMULA_PATTERN.test(cell) || NUMBER_PATTERN.test(cell) ? `'${cell}` : cell;
  // Some locales delimit cells with a semicolon.
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
