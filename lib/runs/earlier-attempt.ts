import type { Approval } from '../core/approvals/approval.ts';
import { describeRepeatedWrite } from '../core/approvals/describe.ts';
import type { RunStore } from './log/store.ts';
import { getEffectiveResult } from './projections/result.ts';

/** Adds the outcome of `approval.earlierAttempt`, which an operator or a late result may have recorded in another run. */
export async function addEarlierOutcome(runs: RunStore, approval: Approval): Promise<Approval> {
  if (!approval.earlierAttempt) return approval;
  const run = await runs.find(approval.earlierAttempt.runId);
  const call = run?.calls.get(approval.earlierAttempt.callId);
  const status = run && call && getEffectiveResult(run, call)?.status;
  if (status !== 'ok' && status !== 'error') return approval;
  const earlierAttempt = { ...approval.earlierAttempt, succeeded: status === 'ok' };
  return { ...approval, earlierAttempt, reason: describeRepeatedWrite(earlierAttempt) };
}
