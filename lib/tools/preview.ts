import { isObject, type Json, type JsonObject, stringifyJson, toText } from '../core/util/json.ts';
import { truncateText } from '../core/util/text.ts';
import { describeShape, detectStructure, iterateLines } from './results/structure.ts';

/** The minimum number of characters that a preview allocates to a field. */
const MIN_FIELD_CHARS = 40;

/** A preview never has more rows than this, and serializing an entire table would double its memory. */
const MAX_PREVIEW_ROWS = 1000;

/** A result longer than `inlineChars` is replaced by a preview of at most `previewChars`. */
export interface PreviewLimits {
  inlineChars: number;
  previewChars: number;
}

interface PreviewOptions {
  id: string;
  maxChars: number;
  /** The result as text, if the caller has already serialized it. */
  text?: string;
}

/** Builds the model's preview of an `output` longer than `maxChars` (300 or more): its size, shape and start. */
export function buildPreview(output: Json, { id, maxChars, text = toText(output) }: PreviewOptions): string {
  const formatHeading = (kind: string): string =>
    `Preview of ${kind}, ${text.length} characters. There is more: call analyse_tool_result with id "${id}".\n`;

  const structure = detectStructure(output);
  if (!structure)
    return truncateText(formatHeading(`text, ${countLines(text)} line(s)`) + text.slice(0, maxChars), maxChars);

  const { format, data, notes = [] } = structure;
  const heading = formatHeading(Array.isArray(data) ? `${format}, ${data.length} rows` : format);
  const noteLines =
    notes.length > 0 ? `${truncateText(notes.join('\n'), Math.floor((maxChars - heading.length) / 2))}\n` : '';
  const shape = describeShape(data, Math.floor((maxChars - heading.length - noteLines.length) / 2));
  const header = `${heading}Shape: ${shape}\n${noteLines}`;
  const remainingChars = maxChars - header.length;
  return (
    header +
    truncateText(
      isObject(data)
        ? formatFields(data, remainingChars)
        : formatFirstRows(Array.isArray(data) ? data : [data], remainingChars),
      remainingChars,
    )
  );
}

function countLines(text: string): number {
  let lineCount = 0;
  for (const _line of iterateLines(text)) lineCount++;
  return lineCount;
}

function formatFirstRows(rows: Json[], remainingChars: number): string {
  let formattedRows = '';
  for (const row of rows) {
    if (formattedRows.length > remainingChars) break;
    formattedRows += `${stringifyJson(row)}\n`;
  }
  return formattedRows;
}

/**
 * Formats short fields in full, and divides the rest of `remainingChars` among the long ones, so that a long list does
 * not displace a total or a page token.
 */
function formatFields(object: JsonObject, remainingChars: number): string {
  const keys = Object.keys(object);
  const lines = keys.slice(0, Math.floor(remainingChars / MIN_FIELD_CHARS)).map((key) => {
    const value = object[key];
    return `${key}: ${stringifyJson(Array.isArray(value) ? value.slice(0, MAX_PREVIEW_ROWS) : value)}`;
  });
  if (lines.length < keys.length) lines.push(`… ${keys.length - lines.length} more keys`);

  let unallocatedChars = remainingChars - lines.length;
  let charsPerLine = unallocatedChars;
  for (const [index, length] of lines
    .map((line) => line.length)
    .sort((a, b) => a - b)
    .entries()) {
    charsPerLine = Math.floor(unallocatedChars / (lines.length - index));
    if (length > charsPerLine) break;
    unallocatedChars -= length;
  }
  return lines.map((line) => truncateText(line, charsPerLine)).join('\n');
}
