// The JMESPath library orders numeric strings alphabetically, so '999' would be greater than '8999'.
import type { Json } from '../util/json.ts';
import { comparePrimitives, compareValues, isBlank, toNumeric } from './compare.ts';

/** `keys` has the sort key of each of `items`. Returns undefined so that the library reports a type error. */
type OrderFunction = (items: Json[], keys: Json[]) => Json | undefined;

export const ORDER_FUNCTIONS = new Map<string, OrderFunction>([
  ['sort', sortItems],
  ['sort_by', sortItems],
  ['min', (items, keys) => findExtreme(items, keys, -1)],
  ['min_by', (items, keys) => findExtreme(items, keys, -1)],
  ['max', (items, keys) => findExtreme(items, keys, 1)],
  ['max_by', (items, keys) => findExtreme(items, keys, 1)],
]);

/** Skips an item with a blank key, as the projection in `max(rows[].amount)` does. */
function findExtreme(items: Json[], keys: Json[], direction: -1 | 1): Json {
  let extremeIndex: number | undefined;
  for (const [index, key] of keys.entries()) {
    if (isBlank(key)) continue;
    // The first key is compared with itself, which throws if its type has no order.
    extremeIndex ??= index;
    if (compareValues(key, keys[extremeIndex] as Json) === direction) extremeIndex = index;
  }
  return extremeIndex === undefined ? null : (items[extremeIndex] as Json);
}

/** Sorts string keys alphabetically, and then reorders the numeric keys numerically among their own indexes. */
function sortItems(items: Json[], keys: Json[]): Json | undefined {
  const entries = keys.map((key, index) => ({ item: items[index] as Json, key, numeric: toNumeric(key) }));
  const sortedNumerics = entries
    .filter(({ numeric }) => numeric !== undefined)
    .sort((left, right) => comparePrimitives(left.numeric as number, right.numeric as number))
    .map(({ item }) => item);
  if (sortedNumerics.length === entries.length) return sortedNumerics;
  if (keys.some((key) => typeof key !== 'string')) return undefined;
  let numericIndex = 0;
  return entries
    .sort((left, right) => comparePrimitives(left.key as string, right.key as string))
    .map(({ item, numeric }) => (numeric === undefined ? item : (sortedNumerics[numericIndex++] as Json)));
}
