import { setTimeout as sleep } from 'node:timers/promises';
import { createStreamFilter } from '../core/masking/stream.ts';
import { toEpochSeconds } from '../core/util/time.ts';
import { buildDeltaPartitionKey, buildDeltaSortKey } from '../io/storage/keys.ts';
import type { TableItem } from '../io/storage/table.ts';
import type { Run } from './log/run.ts';
import { getMasker } from './masking/views.ts';
import type { Stores } from './stores.ts';

const TTL_MS = 3600_000;
/** Each batch costs one write, so chunks that arrive within this interval share a batch. */
const BATCH_INTERVAL_MS = 80;

/** Text chunks of a reply in progress. They are best-effort: the `replied` record is authoritative. */
export interface DeltaBatch extends TableItem {
  /** Differs for each attempt at the same reply, so a new value means that the text restarts. */
  writer: string;
  pieces: string[];
}

/** Publishes the text of the run's next reply. `flush` resolves when all written text is stored. */
export function createDeltaWriter(stores: Stores, run: Run): { write(text: string): void; flush(): Promise<void> } {
  const writerId = String(stores.now());
  const flushController = new AbortController();
  let unsentChunks: string[] = [];
  const filterChunks = createStreamFilter(getMasker(run));
  let batchCount = 0;
  let pendingWrite = Promise.resolve();

  const writeBatch = async (): Promise<void> => {
    if (batchCount > 0) await sleep(BATCH_INTERVAL_MS, undefined, flushController).catch(() => {});
    const chunks = filterChunks(unsentChunks);
    unsentChunks = [];
    if (chunks.length === 0) return;
    const sk = buildDeltaSortKey(writerId, batchCount++);
    const item: DeltaBatch = {
      pk: buildDeltaPartitionKey(run.id, run.turns.length),
      sk,
      writer: writerId,
      pieces: chunks,
      expiresAt: toEpochSeconds(stores.now() + TTL_MS),
    };
    // A failed delta write must not fail a model call that has already been billed.
    await stores.table.put(item).catch(() => {});
    stores.runs.changes.emit(run.id);
  };
  return {
    write(text) {
      if (unsentChunks.push(text) === 1) pendingWrite = pendingWrite.then(writeBatch);
    },
    flush() {
      flushController.abort();
      return pendingWrite;
    },
  };
}

/** Yields the batches of the turn `turnIndex` whose sort keys follow `afterSortKey`. */
export function readDeltas(
  stores: Stores,
  runId: string,
  turnIndex: number,
  afterSortKey = '0',
): AsyncGenerator<DeltaBatch> {
  return stores.table.query({
    KeyConditionExpression: 'pk = :pk AND sk > :after',
    ExpressionAttributeValues: { ':pk': buildDeltaPartitionKey(runId, turnIndex), ':after': afterSortKey },
  });
}

export async function deleteDeltas({ table }: Stores, run: Run): Promise<void> {
  for (let turnIndex = 0; run.created.stream && turnIndex <= run.turns.length; turnIndex++)
    for (const item of await Array.fromAsync(table.queryPartition(buildDeltaPartitionKey(run.id, turnIndex))))
      await table.delete(item);
}
