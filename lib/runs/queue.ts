import { toEpochSeconds } from '../core/util/time.ts';
import { buildQueuePartitionKey, buildQueueSortKey, buildSlotKey, buildSlotPartitionKey } from '../io/storage/keys.ts';
import type { Table, TableItem } from '../io/storage/table.ts';
import type { Run } from './log/run.ts';

const MAX_PRIORITY = 9;

export interface QueueEntry extends TableItem {
  runId: string;
  attempt: number;
  slots: number;
}

export interface ConcurrencySlot extends TableItem {
  runId: string;
  lease: string;
  takenAt: number;
}

/** Adds a run to its agent's queue. Idempotent. Requeued runs sort first, then by priority, then by age. */
export async function enqueueRun(
  table: Table,
  { id, attempt, created, expiresAt, requeuedAtRecord }: Run,
): Promise<void> {
  if (!created.queue) return;
  const { slots, priority } = created.queue;
  const rank = requeuedAtRecord ? 0 : MAX_PRIORITY - priority;
  await table.put<QueueEntry>({
    pk: buildQueuePartitionKey(created.agent),
    sk: buildQueueSortKey({ rank, createdAt: created.at, runId: id, attempt, requeuedAtRecord: requeuedAtRecord ?? 0 }),
    runId: id,
    attempt,
    slots,
    expiresAt: toEpochSeconds(expiresAt),
  });
}

export async function findQueueHead(table: Table, agent: string): Promise<QueueEntry | undefined> {
  return (await table.queryPartition<QueueEntry>(buildQueuePartitionKey(agent), { pageSize: 1 }).next()).value;
}

export function listAcquiredSlots(table: Table, agent: string): Promise<ConcurrencySlot[]> {
  return Array.fromAsync(table.queryPartition<ConcurrencySlot>(buildSlotPartitionKey(agent)));
}

/** Returns false if another lease holds the slot. */
export function acquireSlot(
  table: Table,
  agent: string,
  slotNumber: number,
  slot: Omit<ConcurrencySlot, 'pk' | 'sk'>,
): Promise<boolean> {
  const condition = { expression: 'attribute_not_exists(pk) OR lease = :lease', values: { ':lease': slot.lease } };
  return table.put({ ...buildSlotKey(agent, slotNumber), ...slot }, condition);
}

export async function releaseSlot(
  table: Table,
  agent: string,
  { number: slotNumber, lease }: { number: number; lease: string },
): Promise<void> {
  await table.delete(buildSlotKey(agent, slotNumber), { expression: 'lease = :lease', values: { ':lease': lease } });
}
