// An index of small pointer items in the table: one partition for each term, sorted by list position.

import pMap from 'p-map';
import type { Json } from '../../core/util/json.ts';
import { toEpochSeconds } from '../../core/util/time.ts';
import { buildIndexPartitionKey, buildListPosition } from '../../io/storage/keys.ts';
import type { ItemKey, Table } from '../../io/storage/table.ts';
import type { Run } from '../log/run.ts';
import type { Stores } from '../stores.ts';
import { type PositionRange, queryPositionRange } from './position-range.ts';

const WRITE_CONCURRENCY = 16;

/** A name followed by its values, such as `['entity', '10.0.0.1']`. Only its hash is stored. */
export type IndexTerm = Json[];

export interface IndexEntry {
  position: string;
  runId: string;
}

/** Idempotent. The entries expire with `run`. */
export async function addIndexEntries(table: Table, run: Run, terms: IndexTerm[]): Promise<void> {
  const expiresAt = toEpochSeconds(run.expiresAt);
  await pMap(terms, (term) => table.put({ ...buildEntryKey(run, term), expiresAt }), {
    concurrency: WRITE_CONCURRENCY,
  });
}

export async function deleteIndexEntries(table: Table, run: Run, terms: IndexTerm[]): Promise<void> {
  await pMap(terms, (term) => table.delete(buildEntryKey(run, term)), { concurrency: WRITE_CONCURRENCY });
}

/** Whether `run` has an entry for any of `terms`. */
export async function hasIndexEntry(table: Table, run: Run, terms: IndexTerm[]): Promise<boolean> {
  return (await Promise.all(terms.map((term) => table.get(buildEntryKey(run, term))))).some(Boolean);
}

/**
 * Yields the entries of `term`, newest first, and fetches pages only as they are consumed. An entry may be stale: its
 * run may have been deleted, or may no longer have the term.
 */
export async function* queryIndex(
  { table, now }: Pick<Stores, 'table' | 'now'>,
  term: IndexTerm,
  range: PositionRange = {},
): AsyncGenerator<IndexEntry> {
  const items = queryPositionRange(table, { partitionKey: buildIndexPartitionKey(term) }, range);
  for await (const { sk: position, expiresAt } of items)
    if (expiresAt * 1000 > now()) yield { position, runId: extractRunId(position) };
}

export function extractRunId(position: string): string {
  return position.slice(position.indexOf('#') + 1);
}

function buildEntryKey({ id, created }: Run, term: IndexTerm): ItemKey {
  const position = buildListPosition({ createdAt: new Date(created.at).toISOString(), runId: id });
  return { pk: buildIndexPartitionKey(term), sk: position };
}
