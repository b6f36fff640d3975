// A fold adds the changes of the pending runs to the counters, exactly once and without transactions. One conditional
// write commits a numbered batch of changes. Any process can then apply it, because each item accepts a number once.

import { deflateRawSync, inflateRawSync } from 'node:zlib';
import pMap from 'p-map';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { DAY_MS, toEpochSeconds } from '../../core/util/time.ts';
import {
  buildLedgerKey,
  COUNTING_BATCH_KEY,
  LEGACY_PENDING_COUNTS_PARTITION,
  PENDING_COUNTS_PARTITION,
} from '../../io/storage/keys.ts';
import type { Stores } from '../stores.ts';
import type { FindTenantTemplate } from '../tenants/tenant.ts';
import { applyDelta, type BatchedItem, computeDeltas, getTombstoneExpiry, putBatchedItem } from './counters.ts';
import { type RunFacts, readRunFacts } from './facts.ts';
import { isRunCounted, markRunForCounting, type PendingCountItem } from './pending.ts';

const MAX_BATCH_RUNS = 128;
/** Before compression. An item is limited to 400 KB, and one run's change always fits once compressed. */
const MAX_BATCH_BYTES = 350_000;
const ITEM_CONCURRENCY = 16;

interface RunChange {
  /** The partition of the pending item. */
  pk: string;
  runId: string;
  nonce: string;
  /** The facts that the counters include. */
  previous?: RunFacts;
  current?: RunFacts;
}

/** `packed` is deflated JSON: a run's counted facts in its ledger item, or the changes of an unfinished batch. */
interface CompressedItem extends BatchedItem {
  packed?: Uint8Array;
}

export interface FoldOptions {
  /** Resolves the tenant of a run from release 0.1.0. If undefined, such runs stay pending. */
  findTemplate?: FindTenantTemplate;
  /** In epoch milliseconds. At least one batch is folded. */
  deadlineMs: number;
}

export interface FoldProgress {
  /** False if the deadline passed first. */
  isFinished: boolean;
  /** True if a run stays pending because it could not be read. */
  hasSkippedRuns: boolean;
}

/** Folds every run that is pending when it is called. */
export async function foldPendingRuns(stores: Stores, options: FoldOptions): Promise<FoldProgress> {
  const progress = await foldPartition(stores, PENDING_COUNTS_PARTITION, options);
  if (!progress.isFinished || !options.findTemplate) return progress;
  const legacyProgress = await foldPartition(stores, LEGACY_PENDING_COUNTS_PARTITION, options);
  return { ...legacyProgress, hasSkippedRuns: progress.hasSkippedRuns || legacyProgress.hasSkippedRuns };
}

async function foldPartition(stores: Stores, pk: string, options: FoldOptions): Promise<FoldProgress> {
  const { findTemplate = () => undefined, deadlineMs } = options;
  const progress = { isFinished: false, hasSkippedRuns: false };
  let afterRunId = ' ';
  let hasMarkedParents = false;
  const finishBatch = async (batch: CompressedItem): Promise<void> => {
    if (await applyBatch(stores, batch)) hasMarkedParents = true;
  };
  for (let isFirstBatch = true; ; isFirstBatch = false) {
    const lastBatch = await stores.table.get<CompressedItem>(COUNTING_BATCH_KEY);
    if (lastBatch?.packed) await finishBatch(lastBatch);
    const pendingItems = await listPendingItems(stores, pk, afterRunId);
    if (pendingItems.length === 0 && !hasMarkedParents) return { ...progress, isFinished: true };
    if (!isFirstBatch && stores.now() >= deadlineMs) return progress;
    if (pendingItems.length === 0) {
      [afterRunId, hasMarkedParents] = [' ', false];
      continue;
    }

    const results = await pMap(pendingItems, (item) => readChange(stores, item, findTemplate), {
      concurrency: ITEM_CONCURRENCY,
    });
    const batchResults = takeChangesWithinSizeLimit(results);
    const changes = batchResults.filter((change) => change !== undefined);
    if (changes.length > 0) {
      const batch = await startBatch(stores, lastBatch, changes);
      if (!batch) continue;
      await finishBatch(batch);
    }
    if (changes.length < batchResults.length) progress.hasSkippedRuns = true;
    afterRunId = (pendingItems[batchResults.length - 1] as PendingCountItem).sk;
  }
}

/** Returns a value that changes whenever a counter may have changed, or undefined while a batch is unfinished. */
export async function readCountersVersion({ table }: Stores): Promise<number | undefined> {
  const batch = await table.get<CompressedItem>(COUNTING_BATCH_KEY);
  return batch?.packed ? undefined : (batch?.batchNumber ?? 0);
}

async function listPendingItems({ table }: Stores, pk: string, afterRunId: string): Promise<PendingCountItem[]> {
  const items: PendingCountItem[] = [];
  const queriedItems = table.query<PendingCountItem>({
    KeyConditionExpression: 'pk = :pk AND sk > :after',
    ExpressionAttributeValues: { ':pk': pk, ':after': afterRunId },
    Limit: MAX_BATCH_RUNS,
  });
  for await (const item of queriedItems) if (items.push(item) === MAX_BATCH_RUNS) break;
  return items;
}

/** Returns undefined if the run cannot be read. */
async function readChange(
  stores: Stores,
  { pk, sk: runId, nonce }: PendingCountItem,
  findTemplate: FindTenantTemplate,
): Promise<RunChange | undefined> {
  const ledgerItem = await stores.table.get<CompressedItem>(buildLedgerKey(runId));
  const previousFacts =
    ledgerItem?.packed && ledgerItem.expiresAt * 1000 > stores.now()
      ? decompressJson<RunFacts>(ledgerItem.packed)
      : undefined;
  try {
    const run = await stores.runs.find(runId);
    const currentFacts = run && isRunCounted(run) ? await readRunFacts(stores, run, findTemplate) : undefined;
    return { pk, runId, nonce, previous: previousFacts, current: currentFacts };
  } catch {
    // One unreadable log, such as that of a newer release, must not stop the counting of the other runs.
    return undefined;
  }
}

/** Returns the longest prefix of `changes` that fits in a batch, and at least one change. */
function takeChangesWithinSizeLimit(changes: (RunChange | undefined)[]): (RunChange | undefined)[] {
  let byteCount = 0;
  const overflowIndex = changes.findIndex((change) => {
    byteCount += Buffer.byteLength(stringifyJson(change ?? null));
    return byteCount > MAX_BATCH_BYTES;
  });
  return overflowIndex < 0 ? changes : changes.slice(0, Math.max(overflowIndex, 1));
}

/** Returns undefined if another process has started a batch since `lastBatch`, which makes `changes` stale. */
async function startBatch(
  { table, now }: Stores,
  lastBatch: CompressedItem | undefined,
  changes: RunChange[],
): Promise<CompressedItem | undefined> {
  const lastNumber = lastBatch?.batchNumber ?? 0;
  const counterExpiries = changes.map(({ current: currentFacts }) => currentFacts?.cohort.expiry.end ?? 0);
  const batch: CompressedItem = {
    ...COUNTING_BATCH_KEY,
    // Starting from the current timestamp keeps the numbers increasing after this item has expired.
    batchNumber: lastBatch ? lastNumber + 1 : now(),
    packed: compressJson(changes),
    expiresAt: Math.max(lastBatch?.expiresAt ?? 0, toEpochSeconds(now() + DAY_MS), ...counterExpiries),
  };
  const condition = lastBatch
    ? { expression: 'batchNumber = :lastNumber', values: { ':lastNumber': lastNumber } }
    : { expression: 'attribute_not_exists(pk)' };
  return (await table.put(batch, condition)) ? batch : undefined;
}

/** Idempotent. Returns true if it marked a parent run, whose facts depend on those of its children. */
async function applyBatch(
  stores: Stores,
  { packed: compressedJson, ...finishedBatch }: CompressedItem,
): Promise<boolean> {
  const { table, runs } = stores;
  const { batchNumber } = finishedBatch;
  const changes = decompressJson<RunChange[]>(compressedJson as Uint8Array);
  const effectiveChanges = changes.filter(
    ({ previous: previousFacts, current: currentFacts }) =>
      stringifyJson(previousFacts) !== stringifyJson(currentFacts),
  );
  const parentIds = new Set(
    effectiveChanges.flatMap(
      ({ previous: previousFacts, current: currentFacts }) =>
        currentFacts?.dependentRunId ?? previousFacts?.dependentRunId ?? [],
    ),
  );
  await processItemsConcurrently(computeDeltas(effectiveChanges), (delta) => applyDelta(stores, batchNumber, delta));
  await processItemsConcurrently(effectiveChanges, ({ runId, current: currentFacts }) =>
    putBatchedItem<CompressedItem>(stores, {
      ...buildLedgerKey(runId),
      batchNumber,
      packed: currentFacts && compressJson(currentFacts),
      expiresAt: currentFacts ? toEpochSeconds(currentFacts.runExpiresAt) : getTombstoneExpiry(stores),
    }),
  );
  await processItemsConcurrently(parentIds, async (parentId) => {
    const parent = await runs.find(parentId);
    if (parent) await markRunForCounting(stores, parent);
  });
  await processItemsConcurrently(changes, ({ pk, runId, nonce }) =>
    table.delete({ pk, sk: runId }, { expression: 'nonce = :nonce', values: { ':nonce': nonce } }),
  );
  await table.put(finishedBatch, { expression: 'batchNumber = :batchNumber', values: { ':batchNumber': batchNumber } });
  return parentIds.size > 0;
}

/** Rejects only once every call has settled, because Lambda freezes any that has not. */
async function processItemsConcurrently<T>(items: Iterable<T>, callback: (item: T) => Promise<unknown>): Promise<void> {
  await pMap(items, callback, { concurrency: ITEM_CONCURRENCY, stopOnError: false }).catch((error: AggregateError) => {
    throw error.errors[0];
  });
}

function compressJson(value: unknown): Uint8Array {
  return deflateRawSync(stringifyJson(value));
}

function decompressJson<Value>(compressedJson: Uint8Array): Value {
  return parseJson<Value>(inflateRawSync(compressedJson).toString());
}
