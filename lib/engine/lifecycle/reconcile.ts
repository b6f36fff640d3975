import pMap from 'p-map';
import { listAbandonedRunMarkers } from '../../runs/log/pending-run-markers.ts';
import { CANCELLED_OUTCOME, createFailedOutcome } from '../../runs/log/records.ts';
import { isPaused, isWaitingForIncident, isWaitingForSession, isWaitingForSlot, type Run } from '../../runs/log/run.ts';
import { findLabel } from '../../runs/projections/feedback.ts';
import { areSideEffectsApplied, listSummaryItems, type RunSummary } from '../../runs/projections/summaries.ts';
import { listAcquiredSlots, releaseSlot } from '../../runs/queue.ts';
import type { ExecutionState, LifecycleServices } from '../services.ts';
import { dispatchQueuedRuns, startOrEnqueueRun } from './admission.ts';
import { closeRun } from './commit.ts';
import { continueExhaustedRun } from './continuation.ts';
import { applyLabelSideEffects } from './label-run.ts';
import { requestSlackPostRetry, requestSlackUpdate } from './request-slack-update.ts';
import { applyLateRecordSideEffects, applySideEffects, sendTaskSuccess } from './side-effects.ts';

/** How long a slot stays leased before its run's log must have the matching `admitted` record. */
const LEASE_GRACE_MS = 60_000;
/** The number of runs that a bulk operation processes concurrently. */
export const RUN_CONCURRENCY = 8;

type RunReconciler = (run: Run) => Promise<unknown>;

/**
 * Makes an open run consistent with its execution: starts a missing execution, resends task success to a running one,
 * continues an exhausted one, and closes the run if its execution has ended.
 */
export async function reconcileRun(services: LifecycleServices, run: Run): Promise<void> {
  // An execution that was started directly waits for its session with a task token.
  const isQueued = isWaitingForIncident(run) || isWaitingForSlot(run) || (isWaitingForSession(run) && !run.taskToken);
  const state = isQueued ? 'absent' : await services.executions.getState(run);
  if (state === 'absent' || (state === 'running' && isWaitingForSession(run))) await startOrEnqueueRun(services, run);
  else if (state === 'running') await sendTaskSuccess(services, run);
  else if (state === 'exhausted') await continueExhaustedRun(services, run);
  else await closeAbandonedRun(services, run, state);
}

/** Reconciles the run `runId` as {@link reconcileOpenRuns} does. */
export function reconcileRunById(services: LifecycleServices, runId: string): Promise<void> {
  return visitRun(services, runId, (run) => reconcileRun(services, run));
}

export function closeAbandonedRun(services: LifecycleServices, run: Run, state: ExecutionState): Promise<Run> {
  const outcome =
    state === 'stopped'
      ? CANCELLED_OUTCOME
      : createFailedOutcome(
          'interrupted',
          'The state machine execution ended while the run was open. Run `stepagent runs resume` to continue the run.',
        );
  return closeRun(services, run, run.attempt, { ending: outcome, output: null });
}

/**
 * Applies pending side effects, calls `reconciler` on each open run, and frees slots with expired leases. An error for
 * one run is logged, and does not affect the others. Once `signal` aborts, the remaining runs are skipped.
 */
export async function reconcileOpenRuns(
  services: LifecycleServices,
  reconciler: RunReconciler,
  signal?: AbortSignal,
): Promise<void> {
  const summaries = await prepareReconciliation(services);
  // Queued runs are processed last, so that an alert burst cannot exhaust the timeout before started runs are
  // reconciled.
  const { started: startedRuns = [], queued: queuedRuns = [] } = Object.groupBy(summaries, ({ status }) =>
    status === 'queued' ? status : 'started',
  );
  await visitRuns(services, [...startedRuns, ...queuedRuns], reconciler, signal);
}

/**
 * Resolves abandoned pending-run markers and reclaims slots. Returns the runs that are open or have pending side
 * effects, oldest first.
 */
export async function prepareReconciliation(services: LifecycleServices): Promise<RunSummary[]> {
  for await (const pendingRunMarker of listAbandonedRunMarkers(services.table, services.now())) {
    // A Slack update that is requested again replaces its marker.
    const isNotReplaced = {
      expression: 'expiresAt = :expiresAt',
      values: { ':expiresAt': pendingRunMarker.expiresAt },
    };
    const markerCleanup = reconcileMarkedRun(services, pendingRunMarker.runId).then(() =>
      services.table.delete(pendingRunMarker, isNotReplaced),
    );
    await logFailure(services, markerCleanup, { runId: pendingRunMarker.runId });
  }
  const items = await Array.fromAsync(
    listSummaryItems(services.table, { open: true, includesPending: true }, services.now()),
  );
  const summaries = items.map(({ summary }) => summary);
  for (const agent of new Set(summaries.filter(({ status }) => status === 'queued').map(({ agent }) => agent)))
    await logFailure(services, reclaimSlots(services, agent), { agent });
  // A run with `isStarting` has usually started, so it must not wait behind a backlog of queued runs.
  return items
    .map(({ summary, isStarting }): RunSummary => (isStarting ? { ...summary, status: 'running' } : summary))
    .reverse();
}

export async function visitRuns(
  services: LifecycleServices,
  summaries: RunSummary[],
  reconciler?: RunReconciler,
  signal?: AbortSignal,
): Promise<void> {
  // The `signal` option of `pMap` would reject without waiting for the visits in progress.
  const visitRunUnlessAborted = async ({ runId }: RunSummary): Promise<void> => {
    if (!signal?.aborted) await logFailure(services, visitRun(services, runId, reconciler), { runId });
  };
  await pMap(summaries, visitRunUnlessAborted, { concurrency: RUN_CONCURRENCY });
}

/** Applies the run's pending side effects. Calls `reconciler` on an open run even if they fail. */
async function visitRun(services: LifecycleServices, runId: string, reconciler?: RunReconciler): Promise<void> {
  const run = await services.runs.find(runId);
  try {
    if (run && !(await areSideEffectsApplied(services.table, run))) await applySideEffects(services, run);
  } finally {
    if (reconciler && run && !run.closed) await reconciler(run);
  }
}

/** Only a marker shows that a Slack request, or the side effects of a label or a late record, may be pending. */
async function reconcileMarkedRun(services: LifecycleServices, runId: string): Promise<void> {
  const run = await services.runs.find(runId);
  if (run && findLabel(run)) await applyLabelSideEffects(services, run);
  if (run && !run.closed) await requestSlackUpdate(services, run);
  if (run) await requestSlackPostRetry(services, run);
  await (run?.closed ? applyLateRecordSideEffects(services, run) : visitRun(services, runId));
}

async function logFailure({ log }: LifecycleServices, operation: Promise<unknown>, fields: object): Promise<void> {
  await operation.catch((error: Error) => log('sweep failed', { ...fields, error: error.message }, 'warn'));
}

async function reclaimSlots(services: LifecycleServices, agent: string): Promise<void> {
  const { runs } = services;
  for (const { sk, runId, lease, takenAt: acquiredAt } of await listAcquiredSlots(services.table, agent)) {
    const run = await runs.find(runId);
    const isLeaseActive =
      run?.admitted?.slot?.lease === lease
        ? !run.closed && !isPaused(run)
        : services.now() < acquiredAt + LEASE_GRACE_MS;
    if (!isLeaseActive) await releaseSlot(services.table, agent, { number: Number(sk), lease });
  }
  await dispatchQueuedRuns(services, agent);
}
