import { createFailedOutcome, type RunCreatedRecord, type SessionAcquiredRecord } from '../../runs/log/records.ts';
import { isWaitingForSession, type Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { addSessionQueueEntry, deleteSessionQueueEntry } from '../../runs/sessions/queue.ts';
import { claimSessionForNextRun, resolveSessionKey } from '../../runs/sessions/sessions.ts';
import type { LifecycleServices } from '../services.ts';
import { startOrEnqueueRun } from './admission.ts';
import { closeRun, commitRecord } from './commit.ts';

/**
 * Adds `run` to its session's queue, and transfers the session if it is free. Returns the run that acquired it, if any,
 * which the caller must start. An arriving run is enqueued before the session is read, and a finishing run is closed
 * before the queue is read, so no run stays queued for a free session.
 */
export async function enqueueSessionRun(services: LifecycleServices, run: Run): Promise<Run | undefined> {
  const { key, queue } = run.created.session as NonNullable<RunCreatedRecord['session']>;
  if (queue?.rejection && run.attempt === 1) {
    await closeRun(services, run, 1, { ending: createFailedOutcome('session_busy', queue.rejection), output: null });
    return undefined;
  }
  await addSessionQueueEntry(services.table, key, run);
  return transferSession(services, key);
}

export async function releaseSession(services: LifecycleServices, endedRun: Run): Promise<void> {
  const { session, dryRun } = endedRun.created;
  if (!session || dryRun) return;
  if (session.queue && !endedRun.hasAcquiredSession)
    await deleteSessionQueueEntry(services.table, session.key, endedRun);
  const key = await resolveSessionKey(services.table, endedRun, session.key);
  await startSuccessorRun(services, endedRun, await transferSession(services, key));
}

/**
 * Starts `successor`. Without `isQueueingEnabled`, it must belong to the same workflow run as `currentRun`, because the
 * process exits with that run. Any other run is started by the process that monitors it.
 */
export async function startSuccessorRun(
  services: LifecycleServices,
  currentRun: Run,
  successor: Run | undefined,
): Promise<void> {
  const getRootId = ({ id, created }: Run): string => created.parent?.runId ?? id;
  if (successor && (services.isQueueingEnabled || getRootId(successor) === getRootId(currentRun)))
    await startOrEnqueueRun(services, successor);
}

/** Returns the run to whose log this call appended the `acquired` record, if any. */
async function transferSession(services: LifecycleServices, key: string): Promise<Run | undefined> {
  const { runs } = services;
  for (;;) {
    const claim = await claimSessionForNextRun(services, key);
    if (!claim) return undefined;
    const { run: nextRun, earlierRuns } = claim;
    const historySummary =
      nextRun.agentSnapshot && (await summarizeEarlierRuns(runs, { ...nextRun, earlierRunIds: earlierRuns }));
    const { run, isAppended } = await commitRecord(services, nextRun, (latestRun) =>
      latestRun.attempt === nextRun.attempt && isWaitingForSession(latestRun)
        ? { type: 'acquired', earlierRuns, earlier: historySummary }
        : undefined,
    );
    if (!isAppended) continue;
    await deleteSessionQueueEntry(services.table, key, run);
    return run;
  }
}

async function summarizeEarlierRuns(runs: RunStore, run: Run): Promise<SessionAcquiredRecord['earlier']> {
  const { loadSessionHistory } = await import('./session-history.ts');
  const sessionHistory = await loadSessionHistory(runs, run, 0);
  if (!sessionHistory) return undefined;
  const { messages: _messages, stored: _stored, ...summary } = sessionHistory;
  return summary;
}
