import { stringify } from 'safe-stable-stringify';
import { evaluateTree } from '../../core/templates/query.ts';
import { getChildValue } from '../../core/util/child-value.ts';
import { isObject, type Json, type JsonObject } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { UnsupportedContentError } from '../../io/documents/document.ts';
import { describeShape, detectStructure, type ResultStructure } from '../results/structure.ts';
import { ToolError } from '../tool-runner.ts';
import { findColumn, parseColumnExpression } from './columns.ts';
import { type PageRange, paginateItems, reserveNoteChars } from './page.ts';

const MAX_SHAPE_CHARS = 1500;
const MAX_NOTES_CHARS = 900;
const MAX_ERROR_CHARS = 4000;

interface Selection {
  value: Json;
  /** Warnings about how the data was parsed, which the model needs to interpret `value`. */
  notes: JsonObject;
}

export function selectValue(output: Json, expression: string): Selection {
  const { value: data, notes } = parseData(unwrapText(output, expression));
  const value = listColumnValues(expression, data) ?? runQuery(expression, data, notes);
  const isEmpty = value === null || (Array.isArray(value) && value.length === 0);
  return { value, notes: isEmpty ? { ...notes, shape: describeShape(data, MAX_SHAPE_CHARS) } : notes };
}

/** Groups the rows by `path`, and returns `[value, count]` pairs in descending order of count. */
export function countRows(output: Json, path: string, range: PageRange): JsonObject {
  const { value: rows, notes } = parseData(unwrapText(output, ''));
  const describeRows = (): string => describeShape(rows, MAX_SHAPE_CHARS);
  if (!Array.isArray(rows))
    throw new ToolError(`countBy needs a list: select one with query. This is ${describeRows()}`);
  const values = listColumnValues(path, rows) ?? (runQuery(`map(&(${path}), @)`, rows, notes) as Json[]);

  const groups = new Map<string, [value: Json, count: number]>();
  for (const value of values) {
    const key = stringify(value) ?? 'null';
    const group = groups.get(key);
    if (group) group[1]++;
    else groups.set(key, [value ?? null, 1]);
  }
  if (groups.size === 1 && groups.has('null')) {
    throw new ToolError(`No row has a value at ${truncateText(path, 200)}. The rows are ${describeRows()}`);
  }
  const counts = [...groups.values()].sort((a, b) => b[1] - a[1]);
  const { total: distinctCount = 0, ...page } = paginateItems('counts', counts, reserveNoteChars(range, notes));
  return { ...notes, rows: rows.length, distinct: distinctCount, ...page };
}

/**
 * Returns `output.text` if `expression` queries a list. A tool that adds metadata, such as `nextPage`, returns its text
 * under that key. Any other expression receives all of `output`, so that it can read the metadata.
 */
function unwrapText(output: Json, expression: string): Json {
  if (!isObject(output) || typeof output.text !== 'string') return output;
  const isListQuery =
    /^[\s(]*(?:\w+\(\s*)*(?:\[[?*\]\d:-]|@[,)]|$)/.test(expression) && !/^(?:keys|values)\(/.test(expression);
  return isListQuery ? output.text : output;
}

function parseData(output: Json): Selection {
  const { data, invalidLineNumbers, notes = [] } = parseStructure(output);
  const skippedLinesNote = `${invalidLineNumbers.length} line(s) that are not JSON, the first being line ${invalidLineNumbers[0]}`;
  return {
    value: data,
    notes: {
      ...(invalidLineNumbers.length > 0 && { skipped: skippedLinesNote }),
      ...(notes.length > 0 && { notes: truncateText(notes.join('\n'), MAX_NOTES_CHARS) }),
    },
  };
}

function parseStructure(output: Json): ResultStructure {
  try {
    const structure = detectStructure(output, { isTableExpected: true });
    if (structure) return structure;
  } catch (error) {
    throw error instanceof UnsupportedContentError
      ? new ToolError(`Cannot read this result as a table: ${error.message}`)
      : error;
  }
  throw new ToolError('This is text, not JSON, JSON Lines or CSV. Use search, line or offset.');
}

/** Returns undefined unless `expression` is exactly a column name. */
function listColumnValues(expression: string, data: Json): Json[] | undefined {
  const column = findColumn(expression, data);
  return column === undefined ? undefined : (data as Json[]).map((row) => getChildValue(row, column) ?? null);
}

/** An error includes `notes`, since an ambiguous header or a column parsed as text may be its cause. */
function runQuery(expression: string, data: Json, { notes }: JsonObject): Json {
  try {
    return evaluateTree(parseColumnExpression(expression, data), data);
  } catch (error) {
    const errorMessage = truncateText((error as Error).message, MAX_ERROR_CHARS);
    const lines = [
      `The JMESPath expression failed: ${errorMessage}`,
      `The data is ${describeShape(data, MAX_SHAPE_CHARS)}`,
      notes,
    ];
    throw new ToolError(lines.filter(Boolean).join('\n'));
  }
}
