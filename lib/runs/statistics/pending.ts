import { randomBytes } from 'node:crypto';
import { DAY_MS, toEpochSeconds } from '../../core/util/time.ts';
import { LEGACY_PENDING_COUNTS_PARTITION, PENDING_COUNTS_PARTITION } from '../../io/storage/keys.ts';
import type { ItemKey, Table, TableItem } from '../../io/storage/table.ts';
import type { Run } from '../log/run.ts';
import type { Stores } from '../stores.ts';

const MAX_RETENTION_MS = 3650 * DAY_MS;

/** Records that the counters may be outdated for the run whose id is `sk`. */
export interface PendingCountItem extends TableItem {
  /** A fold deletes the item only if `nonce` is unchanged, so it cannot lose a concurrent mark. */
  nonce: string;
}

/** Makes the next fold count `run` again. Call it after the write that changed the run. Idempotent. */
export function markRunForCounting({ table }: Stores, { id, created, expiresAt }: Run): Promise<void> {
  const pk = created.keys ? PENDING_COUNTS_PARTITION : LEGACY_PENDING_COUNTS_PARTITION;
  return putPendingItem(table, { pk, sk: id }, expiresAt);
}

/** Makes the next fold subtract the run `runId`. Call it after the run's tombstone is written. Idempotent. */
export function markDeletedRun({ table, now }: Stores, runId: string): Promise<void> {
  return putPendingItem(table, { pk: PENDING_COUNTS_PARTITION, sk: runId }, now() + MAX_RETENTION_MS);
}

async function putPendingItem(table: Table, key: ItemKey, expiresAtMs: number): Promise<void> {
  const nonce = randomBytes(9).toString('base64');
  await table.put<PendingCountItem>({ ...key, nonce, expiresAt: toEpochSeconds(expiresAtMs) });
}

/** Whether reports include `run`. They do once it has ended or waited, so that starting a run costs no extra write. */
export function isRunCounted({ status, records }: Run): boolean {
  return (
    status === 'waiting' ||
    records.some(
      (record) =>
        record.type === 'closed' ||
        record.type === 'decided' ||
        record.type === 'said' ||
        (record.type === 'reported' && record.status === 'waiting'),
    )
  );
}
