import { buildPositionBounds } from '../../io/storage/keys.ts';
import { INDEX_SORT_KEY, type IndexName, TABLE_KEYS } from '../../io/storage/layout.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';

const DEFAULT_PAGE_SIZE = 100;

export interface PositionRange {
  /** Inclusive bounds on a run's creation time, in epoch milliseconds. */
  sinceMs?: number;
  untilMs?: number;
  /** Continues a list after the run with this `buildListPosition`. */
  afterPosition?: string;
  /** The number of items in each request. */
  pageSize?: number;
}

/** Yields the items of a partition that is sorted by list position, newest first. `range` is a key condition. */
export async function* queryPositionRange<T extends TableItem>(
  table: Table,
  { indexName, partitionKey }: { indexName?: IndexName; partitionKey: string },
  { sinceMs, untilMs, afterPosition, pageSize = DEFAULT_PAGE_SIZE }: PositionRange,
): AsyncGenerator<T> {
  const bounds = buildPositionBounds(sinceMs, untilMs);
  const upperBound = afterPosition && afterPosition < bounds.upperBound ? afterPosition : bounds.upperBound;
  // DynamoDB rejects a BETWEEN whose bounds are reversed.
  if (upperBound < bounds.lowerBound) return;
  const sortKeyName = indexName ? INDEX_SORT_KEY : TABLE_KEYS.sort;
  const items = table.query<T & Record<string, unknown>>({
    IndexName: indexName,
    KeyConditionExpression: `${indexName ?? TABLE_KEYS.partition} = :pk AND #position BETWEEN :lower AND :upper`,
    ExpressionAttributeNames: { '#position': sortKeyName },
    ExpressionAttributeValues: { ':pk': partitionKey, ':lower': bounds.lowerBound, ':upper': upperBound },
    ScanIndexForward: false,
    Limit: pageSize,
  });
  for await (const item of items) if (item[sortKeyName] !== afterPosition) yield item;
}
