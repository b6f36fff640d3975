import { randomUUID } from 'node:crypto';
import { DAY_MS, toEpochSeconds } from '../../core/util/time.ts';
import { PENDING_RUNS_PARTITION } from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import type { Stores } from '../stores.ts';

const TTL_MS = 14 * DAY_MS;
/** Exceeds the time that a running writer needs to create or resume a run. */
const GRACE_PERIOD_MS = 2 * 60_000;

/**
 * Reconciliation finds open runs by their summaries, which are written after their records. A writer that creates or
 * resumes a run writes this marker first and deletes it after the summary, so a crash between the two writes cannot
 * hide the run.
 */
export interface PendingRunMarker extends TableItem {
  runId: string;
  at: number;
}

export async function writePendingRunMarker(
  { table, now }: Stores,
  runId: string,
  sk: string = randomUUID(),
): Promise<PendingRunMarker> {
  const marker = {
    pk: PENDING_RUNS_PARTITION,
    sk,
    runId,
    at: now(),
    expiresAt: toEpochSeconds(now() + TTL_MS),
  };
  await table.put(marker);
  return marker;
}

export async function* listAbandonedRunMarkers(table: Table, now: number): AsyncGenerator<PendingRunMarker> {
  for await (const marker of table.queryPartition<PendingRunMarker>(PENDING_RUNS_PARTITION))
    if (now >= marker.at + GRACE_PERIOD_MS) yield marker;
}
