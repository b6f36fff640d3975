import { isTooDeep } from '../../core/util/depth.ts';
import { isObject, type Json, parseJson, stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { findTables } from '../../io/documents/find-tables.ts';

/** A text with more non-JSON lines than this is not treated as JSON Lines. */
const MAX_INVALID_LINES = 100;
const SAMPLE_ROW_COUNT = 20;
const MAX_KEYS = 50;
const MAX_DEPTH = 5;

export interface ResultStructure {
  format: 'JSON' | 'JSON Lines' | 'CSV';
  data: Json;
  /** The numbers of the skipped lines, such as the truncated last line of a log. */
  invalidLineNumbers: number[];
  /** Warnings about how a table was parsed, which the model needs to interpret its rows. */
  notes?: string[];
}

/** Returns the structured data in `output`, and parses it if it is a string. Returns undefined for plain text. */
export function detectStructure(
  output: Json,
  options: { isTableExpected?: boolean } = {},
): ResultStructure | undefined {
  const data = typeof output === 'string' ? parseContainer(output) : output;
  if (data !== undefined) return { format: 'JSON', data, invalidLineNumbers: [] };
  return parseLines(String(output)) ?? parseTables(String(output), options.isTableExpected ?? false);
}

export function* iterateLines(text: string): Generator<string> {
  for (let start = 0; start < text.length;) {
    const end = text.indexOf('\n', start) + 1 || text.length;
    yield text.slice(start, end);
    start = end;
  }
}

function parseContainer(text: string): Json | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    const data = parseJson(text.trim());
    return isTooDeep(data) ? undefined : data;
  } catch {
    return undefined;
  }
}

function parseLines(text: string): ResultStructure | undefined {
  const data: Json[] = [];
  const invalidLineNumbers: number[] = [];
  let lineNumber = 0;
  for (const line of iterateLines(text)) {
    lineNumber++;
    const row = parseContainer(line);
    if (row !== undefined) data.push(row);
    else if (line.trim() && invalidLineNumbers.push(lineNumber) > MAX_INVALID_LINES) return undefined;
  }
  return data.length > invalidLineNumbers.length ? { format: 'JSON Lines', data, invalidLineNumbers } : undefined;
}

function parseTables(text: string, isTableExpected: boolean): ResultStructure | undefined {
  const tables = findTables(text, isTableExpected);
  return tables && { format: 'CSV', data: tables.data, invalidLineNumbers: [], notes: tables.notes };
}

/** Describes keys and list lengths to the greatest depth within `maxChars`: `[228 × {action, httpRequest: {uri}}]`. */
export function describeShape(data: Json, maxChars: number): string {
  let shape = formatShape([data], 1);
  for (let depth = 2; depth <= MAX_DEPTH && shape.length <= maxChars; depth++) {
    const deeperShape = formatShape([data], depth);
    if (deeperShape.length > maxChars) break;
    shape = deeperShape;
  }
  return truncateText(shape || (data === null ? 'null' : typeof data).replace('bigint', 'number'), maxChars);
}

/** Formats one shape for `samples`, the values at the same path in different rows. It is empty for scalars. */
function formatShape(samples: Json[], depth: number): string {
  const lists = samples.filter((sample) => Array.isArray(sample));
  if (lists.length > 0) {
    const items = lists.flatMap((list) => list.slice(0, SAMPLE_ROW_COUNT)).slice(0, SAMPLE_ROW_COUNT);
    const length = samples.length === 1 ? lists[0]?.length : '';
    const item = depth > 0 ? formatShape(items, items.some(Array.isArray) ? depth - 1 : depth) : '';
    return `[${[String(length), item].filter(Boolean).join(' × ') || '…'}]`;
  }
  const objects = samples.filter(isObject);
  if (objects.length === 0) return '';
  if (depth === 0) return '{…}';
  const keys = [...new Set(objects.flatMap((object) => Object.keys(object).slice(0, MAX_KEYS + 1)))];
  const fields = keys.slice(0, MAX_KEYS).map((key) => {
    const name = /^[a-z_]\w*$/i.test(key) ? key : stringifyJson(truncateText(key, 80));
    const values = objects.map((object) => (Object.hasOwn(object, key) ? (object[key] ?? null) : null));
    const valueShape = formatShape(values, depth - 1);
    return valueShape ? `${name}: ${valueShape}` : name;
  });
  return `{${fields.join(', ')}${keys.length > MAX_KEYS ? ', …' : ''}}`;
}
