import { type CsvDialect, findCellEnds, MAX_COLUMNS, sliceCells } from '../../core/util/csv-row.ts';
import { type Sheet, UnsupportedContentError } from './document.ts';
import { findMode, SAMPLE_ROW_COUNT } from './table/cells.ts';
import { isNumberText } from './table/numbers.ts';

/** In order of preference. The comma has low priority because it is the most likely to occur inside a value. */
const DELIMITERS = ['\t', ';', ',', '|'];
const SINGLE_COLUMN_DIALECT = { delimiter: '\0', columnCount: 1 };
const SHEET_MARKER_PATTERN = /(?:^|\n\n)\[Sheet (.*)\](?=\n|$)/;

/** Parses `source` as CSV, TSV or extracted workbook text, in which a `[Sheet name]` line begins each sheet. */
export function parseSheets(source: string): Sheet[] {
  const normalizedText = source.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  const text = /^```\w*\n(.*\n)```\s*$/s.exec(normalizedText)?.[1] ?? normalizedText;
  if (!/^\[Sheet .*\](?:\n|$)/.test(text)) {
    // Excel reads and writes a first line such as `sep=;`, which declares the delimiter.
    const [separatorLine = '', declaredDelimiter] = /^"?sep=(.)"?\n/i.exec(text) ?? [];
    return [createSheet('', text.slice(separatorLine.length), declaredDelimiter)];
  }
  const [, ...parts] = text.split(SHEET_MARKER_PATTERN);
  return parts.flatMap((name, index) => (index % 2 === 0 ? [createSheet(name, parts[index + 1] ?? '', ',')] : []));
}

function createSheet(name: string, text: string, delimiter: string | undefined): Sheet {
  // Extracted workbook text has no unbalanced quotes, so its dialect needs no `columnCount`.
  const dialect = !delimiter ? detectDialect(text) : name ? { delimiter } : sampleDialect(text, delimiter);
  return {
    name,
    // Each iteration parses `text` again, so that the cells of a large file are never all in memory as strings.
    rows: { [Symbol.iterator]: () => parseRows(text, dialect) },
    // Programs that write decimal commas do not delimit with commas.
    decimalSeparator: dialect.delimiter === ',' ? '.' : undefined,
  };
}

/** Chooses the delimiter that splits the most rows into the same number of cells, and then into the most cells. */
function detectDialect(text: string): CsvDialect {
  const [bestDialect] = DELIMITERS.map((delimiter) => sampleDialect(text, delimiter))
    .filter(({ columnCount }) => columnCount > 1)
    .sort((a, b) => b.completeRowCount - a.completeRowCount || b.columnCount - a.columnCount);
  if (!bestDialect) return SINGLE_COLUMN_DIALECT;
  const { delimiter, rows, completeRowCount } = bestDialect;
  const firstSplitIndex = rows.findIndex((row) => row.length > 1);
  const bodyRows = rows.slice(firstSplitIndex);
  const isNumberColumn = delimiter === ',' && bodyRows.every((row) => row.length === 1 || isNumberText(row.join(',')));
  const isMostlyUnsplit = bodyRows.filter((row) => row.length === 1).length > completeRowCount;
  // A single word above lines such as `Doe, Jane` is the header of one column, not a title.
  const isTextColumn = delimiter === ',' && /^\w+\n(?:[^,\d\n]+, [^,\d\n]+(?:\n|$)){2}/.test(text.slice(0, 1000));
  return firstSplitIndex > 0 && (isNumberColumn || isTextColumn || isMostlyUnsplit)
    ? SINGLE_COLUMN_DIALECT
    : bestDialect;
}

function sampleDialect(text: string, delimiter: string) {
  const rows = parseRows(text, { delimiter })
    .filter((row) => row.some(Boolean))
    .take(SAMPLE_ROW_COUNT)
    .toArray();
  const widths = rows.map((row) => row.length).filter((width) => width > 1);
  const columnCount = findMode(widths);
  return { delimiter, columnCount, rows, completeRowCount: widths.filter((width) => width === columnCount).length };
}

function* parseRows(text: string, dialect: CsvDialect): Generator<string[]> {
  for (let start = 0; start < text.length;) {
    const cellEnds = findCellEnds(text, start, dialect);
    if (cellEnds.length > MAX_COLUMNS)
      throw new UnsupportedContentError(`it has a row of more than ${MAX_COLUMNS} columns.`);
    yield sliceCells(text, start, cellEnds);
    start = (cellEnds.at(-1) as number) + 1;
  }
}
