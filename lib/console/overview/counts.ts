import type * as reportContract from '../../api/contract/report.ts';

/** A copy, because importing the value would bundle the API's schemas. The type keeps the two equal. */
export const OTHER_CATEGORY: typeof reportContract.OTHER_CATEGORY = '(other)';

export function sumCounts(counts: Record<string, number>): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

/** Sorts by descending count. An object does not retain the API's order of keys that are integers. */
export function sortKeysByCount(counts: Record<string, number>): string[] {
  return Object.entries(counts)
    .sort(([, leftCount], [, rightCount]) => rightCount - leftCount)
    .map(([key]) => key);
}
