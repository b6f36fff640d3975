import type { ApprovalDecisionRecord, CallResultRecord, CallStatus } from '../../runs/log/records.ts';
import { isAwaitingDecision, type RunCall } from '../../runs/log/run.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';

/** Returns an `unknown` result if the claim of `call` has expired, which means that its writer crashed. */
export function createExpiredClaimResult(call: RunCall, now: number): CallResultRecord | undefined {
  if (!call.claim || now < call.claim.deadline) return undefined;
  const result = createSyntheticResult(
    call,
    'unknown',
    MODEL_MESSAGES.formatUnknownOutcome('The function that was executing this write exited unexpectedly.'),
    call.claim.at,
  );
  return { ...result, durationMs: now - call.claim.at };
}

/** Returns the result of a call whose state exhausted its retries before it recorded a claim or a result. */
export function createInvocationFailureResult(call: RunCall, now: number): CallResultRecord {
  return createSyntheticResult(call, 'error', MODEL_MESSAGES.invocationFailed, now);
}

export function createSyntheticResult(
  call: RunCall,
  status: CallStatus,
  output: string,
  startedAt: number,
): CallResultRecord {
  return { type: 'finished', callId: call.id, status, output, startedAt, durationMs: 0 };
}

/** Returns an `expired` decision if `call` is still undecided at its `expiresAt`. */
export function createExpiredApprovalRecord(call: RunCall, now: number): ApprovalDecisionRecord | undefined {
  const isExpired = isAwaitingDecision(call) && now >= (call.approval?.expiresAt ?? 0);
  return isExpired ? { type: 'decided', callId: call.id, decision: 'expired' } : undefined;
}
