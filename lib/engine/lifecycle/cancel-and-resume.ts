import { ConflictError } from '../../runs/conflict.ts';
import { writePendingRunMarker } from '../../runs/log/pending-run-markers.ts';
import {
  CANCELLED_OUTCOME,
  RESUMABLE_STOP_REASONS,
  type RunClosedRecord,
  type RunResumedRecord,
} from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { reclaimSession } from '../../runs/sessions/sessions.ts';
import type { LifecycleServices } from '../services.ts';
import { startOrEnqueueRun } from './admission.ts';
import { commitRecord } from './commit.ts';
import { applySideEffects, runBestEffort } from './side-effects.ts';

export async function cancelRun(
  services: LifecycleServices,
  runId: string,
  actor: string,
  comment?: string,
): Promise<Run> {
  const { run } = await commitRecord(services, await services.runs.read(runId), (latestRun): RunClosedRecord => {
    if (latestRun.closed) throw new ConflictError(`Run ${runId} has already ended with status "${latestRun.status}".`);
    return { type: 'closed', ending: CANCELLED_OUTCOME, output: null, by: actor, comment };
  });
  return run;
}

export function isResumable({ closed: closedRecord }: Run): boolean {
  return closedRecord !== undefined && RESUMABLE_STOP_REASONS.includes(closedRecord.ending.stopReason);
}

/** Starts a new attempt. Recorded model calls and tool calls are not repeated. */
export async function resumeRun(
  services: LifecycleServices,
  runId: string,
  actor: string,
  comment?: string,
): Promise<Run> {
  const { runs } = services;
  const runSnapshot = await runs.read(runId);
  const createResumeRecord = (run: Run): RunResumedRecord => {
    if (isResumable(run) && run.attempt === runSnapshot.attempt) return { type: 'resumed', by: actor, comment };
    throw new ConflictError(
      `Run ${runId} is ${run.status}. Only a run that failed, was cancelled, or reached its timeout or cost limit can be resumed.`,
    );
  };
  // This throws for a run that cannot be resumed, before the session is claimed.
  createResumeRecord(runSnapshot);
  await reclaimSession(services, runSnapshot);
  const pendingRunMarker = await writePendingRunMarker(services, runId);
  const { run } = await runs.append(runSnapshot, createResumeRecord);
  await runBestEffort(services, run, () =>
    applySideEffects(services, run).then(() => services.table.delete(pendingRunMarker)),
  );
  await runBestEffort(services, run, startOrEnqueueRun);
  return run;
}
