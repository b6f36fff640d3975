import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { buildListPosition, FILE_PARTITION_PREFIX } from '../../io/storage/keys.ts';
import { recordTenantErasure } from '../../retrieval/memory/migration.ts';
import { ConflictError } from '../../runs/conflict.ts';
import { deleteFile } from '../../runs/files/files.ts';
import { CANCELLED_OUTCOME } from '../../runs/log/records.ts';
import { isCallBlocked, listOpenCalls, type Run } from '../../runs/log/run.ts';
import { areSideEffectsApplied } from '../../runs/projections/summaries.ts';
import { listCurrentSummaries } from '../../runs/projections/summary-migration.ts';
import { deleteSession } from '../../runs/sessions/sessions.ts';
import { eraseExpiredCounts } from '../../runs/statistics/counters.ts';
import { foldPendingRuns } from '../../runs/statistics/fold.ts';
import { readTenantIndex } from '../../runs/tenants/tenant-index.ts';
import { hashTenant } from '../../runs/tenants/tenant-key.ts';
import type { Catalog, LifecycleServices } from '../services.ts';
import { closeRun } from './commit.ts';
import { deleteRunData } from './delete-run.ts';
import { getTenantTemplates } from './run-keys.ts';

const DELETION_CONCURRENCY = 8;
const BATCH_SIZE = 100;
const POLL_INTERVAL_MS = 200;
/** How long after a run ends its side effects, or an aborted read, may still store data. */
const LATE_WRITE_GRACE_MS = 5000;

export interface TenantDeletion {
  tenant: string;
  /** Recorded as `by` in the cancellation of the tenant's open runs. */
  actor: string;
  /** The `afterPosition` value that an unfinished deletion returned. */
  afterPosition?: string;
  /** The time by which to return, in epoch milliseconds. Each call processes at least one batch. */
  deadline: number;
}

/** An unfinished deletion continues after the list position `afterPosition`, or from the start if it is undefined. */
export type DeletionProgress = { isFinished: true } | { isFinished: false; afterPosition?: string };

/** Cancels a tenant's open runs, and deletes its runs, sessions, memories and files. Idempotent. */
export async function deleteTenant(
  services: LifecycleServices,
  catalog: Catalog,
  { tenant, actor, afterPosition, deadline }: TenantDeletion,
): Promise<DeletionProgress> {
  const tenantKey = hashTenant(tenant);
  const findTemplate = getTenantTemplates(catalog);
  const isPastDeadline = (): boolean => services.now() >= deadline;
  await recordTenantErasure(services, tenantKey);

  // Runs are cancelled newest first, so that another run of the tenant does not acquire a released slot.
  const cancelBatches = toBatches(listCurrentSummaries(services, { open: true }, findTemplate));
  for await (const batch of cancelBatches) {
    const tenantItems = batch.filter((item) => item.tenantKey === tenantKey);
    await pMap(tenantItems, ({ summary }) => cancelRunIfOpen(services, summary.runId, actor), {
      concurrency: DELETION_CONCURRENCY,
    });
    if (isPastDeadline()) break;
  }

  let position = afterPosition;
  for await (const batch of toBatches(listCurrentSummaries(services, { afterPosition }, findTemplate))) {
    let runIds = batch.filter((item) => item.tenantKey === tenantKey).map(({ summary }) => summary.runId);
    for (;;) {
      const deletionResults = await pMap(runIds, (id) => tryDeleteRun(services, catalog, id, actor), {
        concurrency: DELETION_CONCURRENCY,
      });
      runIds = runIds.filter((_, index) => !deletionResults[index]);
      if (runIds.length === 0) break;
      if (isPastDeadline()) return { isFinished: false, afterPosition: position };
      await sleep(POLL_INTERVAL_MS);
    }
    position = buildListPosition((batch.at(-1) as (typeof batch)[number]).summary);
    if (batch.length === BATCH_SIZE && isPastDeadline()) return { isFinished: false, afterPosition: position };
  }

  for await (const entries of toBatches(readTenantIndex(services.table, tenantKey))) {
    const deletionResults = await pMap(
      entries,
      async (entry) => (await deletePartition(services, entry.sk, isPastDeadline)) && services.table.delete(entry),
      { concurrency: DELETION_CONCURRENCY },
    );
    if (deletionResults.includes(false) || (entries.length === BATCH_SIZE && isPastDeadline()))
      return { isFinished: false, afterPosition: position };
  }
  const { isFinished } = await foldPendingRuns(services, { deadlineMs: deadline });
  if (!isFinished) return { isFinished, afterPosition: position };
  await eraseExpiredCounts(services, tenantKey);
  return { isFinished: true };
}

async function cancelRunIfOpen(services: LifecycleServices, runId: string, actor: string): Promise<Run | undefined> {
  const run = await services.runs.find(runId);
  return run && closeRun(services, run, run.attempt, { ending: CANCELLED_OUTCOME, output: null, by: actor });
}

/** Returns false if the run may still perform a write or store data. */
async function tryDeleteRun(
  services: LifecycleServices,
  catalog: Catalog,
  runId: string,
  actor: string,
): Promise<boolean> {
  const run = await cancelRunIfOpen(services, runId, actor);
  if (run?.closed && services.now() < run.closed.at + LATE_WRITE_GRACE_MS) {
    const hasRunningCall = listOpenCalls(run).some((call) => !call.child && !isCallBlocked(run, call));
    if (hasRunningCall || !(await areSideEffectsApplied(services.table, run))) return false;
  }
  // The session of a run from release 0.1.0 may be shared, and contains only run ids.
  if (run?.created.session && run.created.keys) await deleteSession(services, run.created.session.key);
  try {
    await deleteRunData(services, catalog, runId);
    return true;
  } catch (error) {
    if (error instanceof ConflictError) return false;
    throw error;
  }
}

/** Deletes the file or memory namespace in the partition `pk`. Returns false if the deadline passes first. */
async function deletePartition(
  services: LifecycleServices,
  pk: string,
  isPastDeadline: () => boolean,
): Promise<boolean> {
  if (pk.startsWith(FILE_PARTITION_PREFIX)) await deleteFile(services, pk.slice(FILE_PARTITION_PREFIX.length));
  for await (const items of toBatches(services.table.queryPartition(pk))) {
    await pMap(items, (item) => services.table.delete(item), { concurrency: DELETION_CONCURRENCY });
    if (items.length === BATCH_SIZE && isPastDeadline()) return false;
  }
  return true;
}

async function* toBatches<T>(items: AsyncIterable<T>): AsyncGenerator<T[]> {
  const batch: T[] = [];
  for await (const item of items) if (batch.push(item) === BATCH_SIZE) yield batch.splice(0);
  if (batch.length > 0) yield batch;
}
