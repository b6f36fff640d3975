import type { Run } from '../../runs/log/run.ts';
import type { RunSummary } from '../../runs/projections/summaries.ts';
import { advanceBackfill } from '../../runs/search/backfill.ts';
import { foldPendingRuns } from '../../runs/statistics/fold.ts';
import type { LifecycleServices } from '../services.ts';
import { prepareReconciliation, reconcileRun, visitRuns } from './reconcile.ts';

export const RECONCILIATION_INTERVAL_MS = 5 * 60_000;
/**
 * DescribeExecution has a burst quota of 250 calls in the smaller Regions, which is shared with runs in status
 * `running`.
 */
const DESCRIBED_BATCH_SIZE = 100;
/** The maximum number of logs read per status, so that a backlog cannot exhaust the function's timeout. */
const READ_BATCH_SIZE = 1000;
/** The backfill stops this long after the invocation started, which is half of the function's timeout. */
const BACKFILL_DEADLINE_MS = 2 * 60_000;

/** Reconciles open runs, aggregates pending statistics and advances the backfill. Runs on a schedule on AWS. */
export async function runScheduledReconciliation(services: LifecycleServices): Promise<void> {
  const backfillDeadlineMs = services.now() + BACKFILL_DEADLINE_MS;
  await reconcileBatches(services);
  await foldPendingRuns(services, { deadlineMs: backfillDeadlineMs });
  // This function has no manifests. A reader that has them corrects the tenant of a run from release 0.1.0.
  await advanceBackfill(services, () => undefined, backfillDeadlineMs);
}

/** Reconciles one batch of runs per status. Batches rotate, so the work is bounded and covers every run. */
async function reconcileBatches(services: LifecycleServices): Promise<void> {
  const intervalNumber = Math.floor(services.now() / RECONCILIATION_INTERVAL_MS);
  const summariesByStatus = Object.groupBy(await prepareReconciliation(services), ({ status, stopReason }) =>
    stopReason ? 'ended' : status,
  );
  const {
    running: runningRuns = [],
    waiting: waitingRuns = [],
    queued: queuedRuns = [],
    ended: endedRuns = [],
  } = summariesByStatus;
  const selectBatch = (summaries: RunSummary[], batchSize: number): RunSummary[] => {
    const batchCount = Math.ceil(summaries.length / batchSize);
    // Runs are sorted by their random ids. If sorted by age, runs that end at a steady rate could exclude another run
    // from every batch.
    const sortedSummaries = summaries.toSorted((a, b) => (a.runId < b.runId ? -1 : 1));
    return sortedSummaries.filter((_, index) => index % batchCount === intervalNumber % batchCount);
  };
  const describedBatch = selectBatch(waitingRuns, DESCRIBED_BATCH_SIZE);
  const describedIds = new Set(describedBatch.map(({ runId }) => runId));
  // The log of a waiting run outside `describedBatch` is still read, because it may be newer than the summary.
  const reconcileSelectedRun = async (run: Run): Promise<void> => {
    if (run.status !== 'waiting' || describedIds.has(run.id)) await reconcileRun(services, run);
  };
  const batches = [
    selectBatch(runningRuns, READ_BATCH_SIZE),
    describedBatch,
    ...[waitingRuns, queuedRuns, endedRuns].map((summaries) => selectBatch(summaries, READ_BATCH_SIZE)),
  ];
  await visitRuns(services, [...new Set(batches.flat())], reconcileSelectedRun);
}
