import type { Approval } from '../../core/approvals/approval.ts';
import { getMessageText } from '../../core/messages/messages.ts';
import { toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { CallResult } from '../log/records.ts';
import { replayRunLog } from '../log/replay.ts';
import type { Run, RunCall } from '../log/run.ts';
import { findCallByApprovalId, getApprovalId } from './pending.ts';
import { getEffectiveResult } from './result.ts';

export const MAX_MODEL_REASON_CHARS = 2000;
const MAX_OUTCOME_MESSAGE_CHARS = 1000;

type ApprovalState = Pick<Approval, 'status' | 'withdrawalReason' | 'decision' | 'outcome'>;

/** Throws if `call` has no approval request. */
export function buildApproval(run: Run, call: RunCall, nowMs: number): Approval {
  if (!call.approval) throw new Error(`Call ${call.id} of run ${run.id} has no approval request`);
  const { args: input, expiresAt, isRenewal: _isRenewal, ...details } = call.approval;
  const turn = run.turns.find(({ calls }) => calls.some(({ id }) => id === call.id));
  const requestRecord = run.records.findLast(
    (record) => (record.type === 'planned' || record.type === 'rescreened') && record.callId === call.id,
  );
  return {
    id: getApprovalId(call),
    kind: 'approval',
    runId: run.id,
    agent: run.created.agent,
    tool: call.tool,
    requestedAt: new Date((requestRecord ?? turn ?? run.created).at).toISOString(),
    expiresAt: new Date(expiresAt).toISOString(),
    input,
    ...details,
    modelReason: turn ? truncateText(getMessageText(turn.message).trim(), MAX_MODEL_REASON_CHARS) : details.modelReason,
    alert: run.created.alert,
    ...getApprovalState(run, call, nowMs >= expiresAt),
  };
}

/** Finds the approval `approvalId` of one of the run's own calls, even if a reauthorization has replaced it. */
export function findApproval(run: Run, approvalId: string, nowMs: number): Approval | undefined {
  const call = findCallByApprovalId(run, approvalId);
  if (!call) return undefined;
  if (call.approval && getApprovalId(call) === approvalId) return buildApproval(run, call, nowMs);
  const index = run.records.findLastIndex((record) => record.type === 'rescreened' && record.callId === call.id);
  const replacedApproval =
    index < 0 ? undefined : findApproval(replayRunLog(run.id, run.records.slice(0, index)), approvalId, nowMs);
  const withdrawalReason = call.approval
    ? `The request ${getApprovalId(call)} replaced this one, and needs its own decision.`
    : 'The tool has changed, so the call did not run.';
  return replacedApproval && { ...replacedApproval, status: 'withdrawn', withdrawalReason, outcome: undefined };
}

/** Lists the approvals of the run's own calls, including replaced ones. */
export function listOwnApprovals(run: Run, nowMs: number): Approval[] {
  return [...run.calls.values()].flatMap(({ id, renewalCount: lastCount = 0 }) =>
    Array.from({ length: lastCount + 1 }, (_, renewalCount) => getApprovalId({ id, renewalCount })).flatMap(
      (approvalId) => findApproval(run, approvalId, nowMs) ?? [],
    ),
  );
}

function getApprovalState(run: Run, call: RunCall, isPastExpiry: boolean): ApprovalState {
  if (call.decided) {
    const { decision: status, by, at, comment } = call.decided;
    const outcome = status === 'approved' ? getOutcome(getEffectiveResult(run, call)) : undefined;
    return { status, decision: { by, at: new Date(at).toISOString(), comment }, outcome };
  }
  if (call.isSuperseded)
    return { status: 'withdrawn', withdrawalReason: 'An earlier attempt succeeded, so the call is not needed.' };
  if (run.closed || call.result)
    return { status: 'withdrawn', withdrawalReason: 'The run ended first, so the call did not run.' };
  return { status: isPastExpiry ? 'expired' : 'pending' };
}

function getOutcome(result: CallResult | undefined): Approval['outcome'] {
  if (!result) return { status: 'running' };
  const { status, output } = result;
  if (status === 'ok') return { status };
  return {
    status: status === 'error' || status === 'unknown' ? status : 'cancelled',
    message: truncateText(toText(output), MAX_OUTCOME_MESSAGE_CHARS),
  };
}
