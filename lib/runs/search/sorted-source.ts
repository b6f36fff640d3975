// Unions and intersections of partitions that are sorted by list position.

import { INDEX_SORT_KEY, type IndexName } from '../../io/storage/layout.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import { type PositionRange, queryPositionRange } from './position-range.ts';

/** About one read unit of index entries or of summaries. */
const MIN_PAGE_SIZES = { entries: 32, summaries: 8 };
const MAX_PAGE_SIZE = 128;
const PAGE_GROWTH_FACTOR = 4;
/** Sorts before every character of a run id, so `position + POSITION_SUFFIX` is the exclusive form of `position`. */
const POSITION_SUFFIX = '!';

export interface PositionedItem {
  position: string;
  /** An index entry, or a summary. */
  item: TableItem;
}

/** Returns the newest item that is older than `afterPosition`. Each call must pass the same or an older position. */
export type SortedSource = (afterPosition: string | undefined) => Promise<PositionedItem | undefined>;

/** Reads one page at a time. A seek beyond the page starts a new query, so the skipped items are never read. */
export function createPartitionSource(
  table: Table,
  partition: { indexName?: IndexName; partitionKey: string },
  { sinceMs, untilMs }: Pick<PositionRange, 'sinceMs' | 'untilMs'>,
): SortedSource {
  const minPageSize = partition.indexName ? MIN_PAGE_SIZES.summaries : MIN_PAGE_SIZES.entries;
  let page: PositionedItem[] = [];
  let isLastPage = false;
  const returnedItems = new Set<PositionedItem>();

  const fetchPage = async (afterPosition: string | undefined): Promise<void> => {
    // Pages grow during a sequential read, and stay small while seeks skip most of their items.
    const pageSize = Math.min(Math.max(minPageSize, returnedItems.size * PAGE_GROWTH_FACTOR), MAX_PAGE_SIZE);
    returnedItems.clear();
    page = [];
    // The query also reads the item at `afterPosition`.
    const range = { sinceMs, untilMs, afterPosition, pageSize: pageSize + 1 };
    for await (const item of queryPositionRange<TableItem & { position?: string }>(table, partition, range))
      if (page.push({ position: item[INDEX_SORT_KEY] ?? item.sk, item }) === pageSize) break;
    isLastPage = page.length < pageSize;
  };

  return async (afterPosition) => {
    while (afterPosition && page[0] && page[0].position >= afterPosition) page.shift();
    if (page.length === 0 && !isLastPage) await fetchPage(afterPosition);
    if (page[0]) returnedItems.add(page[0]);
    return page[0];
  };
}

export function createUnionSource(sources: SortedSource[]): SortedSource {
  return async (afterPosition) => {
    const heads = await Promise.all(sources.map((seekItem) => seekItem(afterPosition)));
    return heads.filter((head) => head !== undefined).sort((a, b) => (a.position < b.position ? 1 : -1))[0];
  };
}

/**
 * Intersects the sources by a merge join, newest first: each source seeks to the oldest position that any has reached.
 * Yields every item of `leadSource` that it visits, so that the caller can bound the work and resume after any of them.
 */
export async function* joinSources(
  leadSource: SortedSource,
  otherSources: SortedSource[],
  afterPosition: string | undefined,
): AsyncGenerator<PositionedItem & { isInEverySource: boolean }> {
  for (let leadItem = await leadSource(afterPosition); leadItem;) {
    const { position } = leadItem;
    let oldestPosition = position;
    for (const head of await Promise.all(otherSources.map((seekItem) => seekItem(position + POSITION_SUFFIX)))) {
      if (!head) return;
      if (head.position < oldestPosition) oldestPosition = head.position;
    }
    const isInEverySource = oldestPosition === position;
    yield { ...leadItem, isInEverySource };
    leadItem = await leadSource(isInEverySource ? position : oldestPosition + POSITION_SUFFIX);
  }
}
