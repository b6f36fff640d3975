import { type Json, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import { alignToCodePoint, truncateText } from '../../core/util/text.ts';
import { ToolError } from '../tool-runner.ts';

/** A result is limited to 6,000 characters. The remainder is reserved for its totals and notes. */
const MAX_PAGE_CHARS = 5400;

/** `offset` and `limit` count items for a list, and characters for text. */
export interface PageRange {
  offset: number;
  limit: number;
  /** The number of characters of the result that are reserved for notes. */
  reservedChars?: number;
}

export function reserveNoteChars(range: PageRange, notes: JsonObject): PageRange {
  const noteChars = typeof notes.notes === 'string' ? stringifyJson(notes.notes).length : 0;
  return { ...range, reservedChars: (range.reservedChars ?? 0) + noteChars };
}

export function isWithinPageLimit(value: Json, { reservedChars = 0 }: PageRange): boolean {
  return stringifyJson(value).length + reservedChars <= MAX_PAGE_CHARS;
}

export function buildPaginationHint(end: number, total: number): JsonObject {
  return end < total ? { more: `Repeat with offset ${end}.` } : {};
}

/** Returns the `items` in `range` that are within the page limit, under the key `name`. */
export function paginateItems(name: string, items: Json[], range: PageRange): JsonObject {
  const { offset, limit } = range;
  const page = takeItemsWithinLimit(items.slice(offset, offset + Math.min(limit, MAX_PAGE_CHARS)), range);
  const total = items.length;
  const firstItem = items[offset];
  if (page.length > 0 || firstItem === undefined)
    return { total, [name]: page, ...buildPaginationHint(offset + page.length, total) };
  const suggestion = name === 'result' ? `To read it, end the query with | [${offset}].` : 'Search for its start.';
  return {
    total,
    // Escaping JSON as a string at most doubles its length.
    start: truncateText(stringifyJson(firstItem), Math.floor((MAX_PAGE_CHARS - (range.reservedChars ?? 0)) / 2)),
    cut: `Item ${offset} is too long to show. ${suggestion}`,
    ...buildPaginationHint(offset + 1, total),
  };
}

/** Returns the longest prefix of `items` that is within the page limit. */
export function takeItemsWithinLimit(items: Json[], { reservedChars = 0 }: PageRange): Json[] {
  let charCount = reservedChars;
  const end = items.findIndex((item) => {
    charCount += stringifyJson(item).length + 1;
    return charCount > MAX_PAGE_CHARS;
  });
  return end < 0 ? items : items.slice(0, end);
}

export function paginateText(text: string, range: PageRange): JsonObject {
  const { offset, limit } = range;
  if (offset > text.length) throw new ToolError(`The offset is past the end: there are ${text.length} characters.`);
  const start = alignToCodePoint(text, offset);
  const sliceText = (length: number): string => text.slice(start, alignToCodePoint(text, start + length));
  let page = sliceText(Math.min(limit, MAX_PAGE_CHARS)) || sliceText(2);
  while (page && !isWithinPageLimit(page, range)) page = sliceText(Math.floor(page.length * 0.9));
  return { characters: text.length, text: page, ...buildPaginationHint(start + page.length, text.length) };
}
