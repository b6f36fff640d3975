import { toObject } from '../../core/json-schema/keywords.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';

const toLookupKey = (name: string): string => name.toLowerCase().replaceAll('_', '');

/**
 * The optional fields that would be silently lost if misspelled, so that a failed call could be treated as successful.
 */
const PROTOCOL_NAMES = new Map(
  ['isError', 'structuredContent', 'inputSchema', 'nextCursor'].map((name) => [toLookupKey(name), name]),
);

/**
 * Normalizes the field names of a result or tool. A Python model dumped without aliases has `is_error` for `isError`.
 */
export function normalizeFields(value: Json | undefined): JsonObject {
  const fields = toObject(value);
  const entries = Object.entries(fields).map(([key, field]) => {
    const name = PROTOCOL_NAMES.get(toLookupKey(key));
    return [name && !Object.hasOwn(fields, name) ? name : key, field];
  });
  return Object.fromEntries(entries);
}
