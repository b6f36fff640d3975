import type { ValuePath } from '../core/templates/syntax.ts';
import { getChildValue } from '../core/util/child-value.ts';
import { isObject, type Json } from '../core/util/json.ts';

export interface JsonDifference {
  path: ValuePath;
  expected: Json;
  actual: Json | undefined;
}

/** Objects in `actual` may have additional keys, at any depth. Arrays must match `expected` in length and order. */
export function findDifferences(expected: Json, actual: Json | undefined, path: ValuePath = []): JsonDifference[] {
  if (isObject(expected) && isObject(actual))
    return Object.entries(expected).flatMap(([key, item]) =>
      findDifferences(item, getChildValue(actual, key), [...path, key]),
    );
  if (Array.isArray(expected) && Array.isArray(actual) && expected.length === actual.length)
    return expected.flatMap((item, index) => findDifferences(item, actual[index], [...path, index]));
  return expected === actual ? [] : [{ path, expected, actual }];
}

export function matchesExpectedValue(expected: Json | undefined, actual: Json): boolean {
  return expected === undefined || findDifferences(expected, actual).length === 0;
}

/**
 * Returns the first of `candidates` that is not in `usedCandidates`, and adds it to that set. If all are used,
 * returns the last.
 */
export function takeNextUnusedEntry<T>(candidates: T[], usedCandidates: Set<T>): T | undefined {
  const nextCandidate = candidates.find((candidate) => !usedCandidates.has(candidate)) ?? candidates.at(-1);
  if (nextCandidate !== undefined) usedCandidates.add(nextCandidate);
  return nextCandidate;
}

/** Returns the `entries` whose `args` satisfy `isMatch` or, if there are none, those without `args`. */
export function selectEntriesByArgs<T extends { args?: Json }>(entries: T[], isMatch: (args: Json) => boolean): T[] {
  const specificEntries = entries.filter(({ args }) => args !== undefined && isMatch(args));
  return specificEntries.length > 0 ? specificEntries : entries.filter(({ args }) => args === undefined);
}
