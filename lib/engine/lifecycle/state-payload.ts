import type { RunOutcome } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { estimateAgentEventCount } from './execution-history.ts';

export const STATE_PAYLOAD_VERSION = 1;

/** The payload fields that suspend an execution whose run has no concurrency slot. Its admission resumes it. */
export const SLOT_WAIT_FIELDS = { calls: [], waitSeconds: 3600 };

/** Identifies the run attempt that an execution serves. */
export interface RunAttemptRef {
  runId: string;
  attempt: number;
}

/** The payload between states. Execution history outlives a run, so this contains no prompt, argument or result. */
export interface StatePayload extends RunAttemptRef {
  version: typeof STATE_PAYLOAD_VERSION;
  next: 'start' | 'queued' | 'think' | 'tool' | 'tools' | 'wait' | 'listen' | 'format';
  step: number;
  inputTokens: number;
  outputTokens: number;
  /** The calls to run, or to wait for. */
  calls?: { id: string; tool: string }[];
  waitSeconds?: number;
  /** The estimated number of history events so far. An agent's payload omits it once `next` is `format`. */
  eventCount?: number;
  ending?: RunOutcome;
  /** The `Cause` of the Fail state, if `next` is `queued`. */
  reason?: string;
  /** Set by the state machine when a state has exhausted its retries. */
  caught?: { Error: string; Cause?: string };
}

export function createStatePayload(
  run: Run,
  attempt: number,
  fields: Pick<StatePayload, 'next'> & Partial<StatePayload>,
): StatePayload {
  const { inputTokens, outputTokens } = run.usage;
  const mayContinue = run.created.kind === 'agent' && fields.next !== 'format';
  return {
    version: STATE_PAYLOAD_VERSION,
    runId: run.id,
    attempt,
    step: run.turns.length,
    inputTokens,
    outputTokens,
    ...(mayContinue && { eventCount: estimateAgentEventCount(run) }),
    ...fields,
  };
}

/** Returns an integer of at least 1, as a state's timeout requires. */
export function computeSecondsUntil(epochMs: number, now: number): number {
  return Math.max(1, Math.ceil((epochMs - now) / 1000));
}
