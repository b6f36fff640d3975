import { CANCELLED_OUTCOME } from '../../runs/log/records.ts';
import { isWaitingForSession, listOpenCalls, type Run } from '../../runs/log/run.ts';
import { listFailedCalls } from '../../runs/projections/failed-calls.ts';
import { listPendingRequests } from '../../runs/projections/pending.ts';
import { listUnknownWriteResults } from '../../runs/projections/result.ts';
import { listCallDecisions } from '../../runs/projections/timeline.ts';
import type { LifecycleServices } from '../services.ts';
import { closeRun, commitRecord } from './commit.ts';
import type { RunAttemptRef } from './state-payload.ts';

/** Records the status of `child` in the log of the run `parentId`, and returns that run. */
export async function reportStatusToParent(
  services: LifecycleServices,
  child: Run,
  parentId: string,
): Promise<Run | undefined> {
  const runSnapshot = await services.runs.find(parentId);
  if (!runSnapshot) return undefined;
  const { id: runId, attempt, status, usage: totalUsage } = child;
  const recordCount = child.records.length;
  const { run: parent } = await commitRecord(services, runSnapshot, ({ children }) =>
    recordCount > (children.get(runId)?.records ?? 0)
      ? {
          type: 'reported',
          runId,
          records: recordCount,
          attempt,
          status,
          waitsForSession: isWaitingForSession(child) || undefined,
          total: totalUsage,
          pending: listPendingRequests(child),
          unknown: listUnknownWriteResults(child),
          failedCalls: listFailedCalls(child),
          decisions: listCallDecisions(child, child.records.slice(children.get(runId)?.records)),
        }
      : undefined,
  );
  // The parent may have ended before `child` was created, in which case its side effects did not cancel `child`.
  const isOrphan =
    parent.closed &&
    listOpenCalls(parent).some((call) => call.child?.runId === runId && call.child.attempt === attempt);
  if (isOrphan && !child.closed) await cancelChild(services, { runId, attempt });
  return parent;
}

/** Cancels only `attempt`, because the workflow and this child run may have been resumed since. */
export async function cancelChild(services: LifecycleServices, { runId, attempt }: RunAttemptRef): Promise<void> {
  const child = await services.runs.find(runId);
  if (child) await closeRun(services, child, attempt, { ending: CANCELLED_OUTCOME, output: null, by: 'its workflow' });
}
