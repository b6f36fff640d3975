import { finalizeCostReservation } from '../../runs/daily-cost.ts';
import { saveJudgement } from '../../runs/feedback/reuse/store.ts';
import { isPaused, isWaitingForSlot, listOpenCalls, type Run } from '../../runs/log/run.ts';
import { areSideEffectsApplied, writeSummary } from '../../runs/projections/summaries.ts';
import { releaseSlot } from '../../runs/queue.ts';
import { foldBatchOccasionally } from '../../runs/statistics/occasional-fold.ts';
import { isRunCounted, markRunForCounting } from '../../runs/statistics/pending.ts';
import type { LifecycleServices } from '../services.ts';
import { dispatchQueuedRuns, startOrEnqueueRun } from './admission.ts';
import { cancelChild, reportStatusToParent } from './child-runs.ts';
import { transferIncident } from './incident-transfer.ts';
import { requestSlackUpdate } from './request-slack-update.ts';
import { releaseSession, startSuccessorRun } from './session-transfer.ts';

type SideEffect = () => Promise<unknown>;

/**
 * Applies the side effects of a status change. Each is idempotent, and runs even if another fails. The summary is
 * written last: while it differs from the log or records a failure, reconciliation calls this again.
 */
export async function applySideEffects(services: LifecycleServices, run: Run): Promise<void> {
  await executeSideEffects(services, run, listSideEffects(services, run));
  await runBestEffort(services, run, foldBatchOccasionally);
}

function listSideEffects(services: LifecycleServices, run: Run): SideEffect[] {
  const { runs } = services;
  const { admitted: admittedRecord, created } = run;
  const effects: SideEffect[] = [() => sendTaskSuccess(services, run), () => resumeContinuedExecutions(services, run)];
  if (run.requeuedAtRecord && isWaitingForSlot(run)) effects.push(() => startOrEnqueueRun(services, run));
  if (run.closed || isPaused(run)) {
    effects.push(() => finalizeCostReservation(services, run));
    const slot = admittedRecord?.slot;
    if (slot)
      effects.push(() =>
        releaseSlot(services.table, created.agent, slot).then(() => dispatchQueuedRuns(services, created.agent)),
      );
    if (created.waitsForIncident)
      effects.push(async () => startSuccessorRun(services, run, await transferIncident(services, run)));
    // The event of a dry run would start real runs, and its metrics would raise alarms.
    if (run.status !== 'queued' && !created.dryRun)
      effects.push(
        () => services.publishRunEvent(run),
        async () => services.publishMetrics?.(run),
      );
  }
  if (!run.closed) return effects;
  return [
    // A disputed sample must suspend its key before a queued run starts.
    () => saveJudgement(services, run),
    ...effects,
    () => awaitAllPromises(listOpenCalls(run).flatMap(({ child }) => (child ? [cancelChild(services, child)] : []))),
    () => releaseSession(services, run),
    () => runs.vault.eraseKeys(run),
  ];
}

/**
 * Marks the run for counting, runs `effects` in order, reports to the parent run, requests an update of its Slack
 * messages and writes the summary. Then throws the first error, if any.
 */
async function executeSideEffects(services: LifecycleServices, run: Run, effects: SideEffect[]): Promise<void> {
  const { parent } = run.created;
  const errors: unknown[] = [];
  // This is first, because a caller that waits for the run may request a report as soon as it has ended.
  if (isRunCounted(run)) await markRunForCounting(services, run).catch((error: unknown) => errors.push(error));
  for (const effect of parent ? [...effects, () => reportStatusToParent(services, run, parent.runId)] : effects)
    await effect().catch((error: unknown) => errors.push(error));
  await requestSlackUpdate(services, run).catch((error: unknown) => errors.push(error));
  await writeSummary(services.table, run, { hasPendingSideEffects: errors.length > 0 });
  if (errors.length > 0) throw errors[0];
}

/** `Promise.all`, except that it rejects only once all of `promises` have settled: Lambda freezes any that have not. */
async function awaitAllPromises(promises: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(promises);
  await Promise.all(promises);
}

/**
 * A record appended after the run ended changes only the totals, but its summary must not hide pending side effects.
 */
export async function applyLateRecordSideEffects(services: LifecycleServices, run: Run): Promise<void> {
  const effects = (await areSideEffectsApplied(services.table, run)) ? [] : listSideEffects(services, run);
  await executeSideEffects(services, run, effects);
}

/**
 * Logs an error of `operation` instead of throwing it. The record is already committed, so its writer must not receive
 * an error, and reconciliation retries the operation.
 */
export async function runBestEffort(
  services: LifecycleServices,
  run: Run,
  operation: (services: LifecycleServices, run: Run) => Promise<unknown>,
): Promise<void> {
  await operation(services, run).catch((error: Error) =>
    services.log('follow-up failed', { runId: run.id, error: error.message }, 'warn'),
  );
}

/**
 * Calls SendTaskSuccess for `run.taskToken` and each of `run.previousTaskTokens`. Does nothing if `run` has no token,
 * is still suspended, or is waiting for a concurrency slot.
 */
export async function sendTaskSuccess({ executions }: LifecycleServices, run: Run): Promise<void> {
  if (!run.taskToken || run.isSuspended || isWaitingForSlot(run)) return;
  await awaitAllPromises(
    [...new Set([run.taskToken, ...run.previousTaskTokens])].map((token) => executions.resumeExecution(run, token)),
  );
}

/** Resumes the executions that `continueRun` suspended, so that they report the outcome of their attempt. */
async function resumeContinuedExecutions({ executions }: LifecycleServices, run: Run): Promise<void> {
  // A resume may precede the side effects of the `closed` record, which are then never retried.
  if (!run.closed && run.records.findLast(({ type }) => type !== 'labelled')?.type !== 'resumed') return;
  const tokens = run.records.flatMap((record) => (record.type === 'continued' && record.token) || []);
  await awaitAllPromises(tokens.map((token) => executions.resumeExecution(run, token)));
}
