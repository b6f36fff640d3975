import type { RunSuspendedRecord } from '../../runs/log/records.ts';
import {
  getMessageDeadline,
  getRunCall,
  isCallBlocked,
  isCurrentAttempt,
  isWaitingForSession,
  isWaitingForSlot,
  listOpenCalls,
  type Run,
} from '../../runs/log/run.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { type ContinueEvent, continueRun } from '../lifecycle/continuation.ts';
import { runBestEffort } from '../lifecycle/side-effects.ts';
import type { RunAttemptRef } from '../lifecycle/state-payload.ts';
import type { Services } from '../services.ts';
import { recordNotifications, sendNotifications } from './notification.ts';

export interface WaitEvent extends RunAttemptRef {
  token: string;
  /** The calls that block the run. If it is empty, the run waits for a message, a session or a concurrency slot. */
  calls: { id: string }[];
}

/** Handles each state that waits on a task token. */
export function handleWaitState(services: Services, event: WaitEvent | ContinueEvent): Promise<void> {
  return 'execution' in event ? continueRun(services, event) : storeTaskToken(services, event);
}

/**
 * Sends notifications for the pending calls, and records `token` in the log for the request that ends the wait. If the
 * wait has already ended, resumes the execution immediately.
 */
async function storeTaskToken(services: Services, { runId, attempt, token, calls }: WaitEvent): Promise<void> {
  const isAwaitingInput = (run: Run): boolean =>
    calls.length > 0
      ? calls.every(({ id }) => isCallBlocked(run, getRunCall(run, id)))
      : getMessageDeadline(run) !== undefined;
  const shouldWait = (run: Run): boolean =>
    isCurrentAttempt(run, attempt) && (isWaitingForSession(run) || isWaitingForSlot(run) || isAwaitingInput(run));
  const runSnapshot = await services.runs.read(runId);
  const openCalls = shouldWait(runSnapshot) ? listOpenCalls(runSnapshot) : [];
  const notifications = await sendNotifications(services, runSnapshot, openCalls);
  const waitingRecord: RunSuspendedRecord = { type: 'waiting', token, ...notifications };
  const { run, isAppended } = await commitRecord(services, runSnapshot, (latestRun) =>
    shouldWait(latestRun) ? waitingRecord : undefined,
  );
  if (!isAppended) {
    // A decision or a cancellation came first, so the messages that were just posted need an update.
    await runBestEffort(services, run, () => recordNotifications(services, run, notifications));
    await services.executions.resumeExecution(run, token);
  }
}
