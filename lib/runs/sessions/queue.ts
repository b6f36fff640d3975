import { toEpochSeconds } from '../../core/util/time.ts';
import { buildSessionPartitionKey, buildSessionQueueKey, SESSION_QUEUE_PREFIX } from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import type { Run } from '../log/run.ts';

/** One item for each run that waits for a session, so that item size is independent of queue length. */
export interface SessionQueueEntry extends TableItem {
  runId: string;
  attempt: number;
}

/** Idempotent. Entries sort by the time at which the run was created or resumed. */
export async function addSessionQueueEntry(table: Table, sessionKey: string, run: Run): Promise<void> {
  const { id: runId, attempt, expiresAt } = run;
  const key = buildSessionQueueKey(sessionKey, run);
  await table.put<SessionQueueEntry>({ ...key, runId, attempt, expiresAt: toEpochSeconds(expiresAt) });
}

export async function deleteSessionQueueEntry(table: Table, sessionKey: string, run: Run): Promise<void> {
  await table.delete(buildSessionQueueKey(sessionKey, run));
}

export async function findSessionQueueHead(table: Table, sessionKey: string): Promise<SessionQueueEntry | undefined> {
  const entries = table.queryPartition<SessionQueueEntry>(buildSessionPartitionKey(sessionKey), {
    prefix: SESSION_QUEUE_PREFIX,
    pageSize: 1,
  });
  return (await entries.next()).value;
}
