import { ConflictError } from '../../runs/conflict.ts';
import { addFeedbackEntries } from '../../runs/feedback/feedback-index.ts';
import type { ApprovalDecisionRecord } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { CHILD_SEPARATOR, findCallByApprovalId, getApprovalId } from '../../runs/projections/pending.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import type { LifecycleServices } from '../services.ts';

export interface ApprovalDecision {
  approved: boolean;
  by: string;
  comment?: string;
}

/** Records the approval decision of a call, which can have only one. `pendingId` may name a call of a child run. */
export async function decideCall(
  services: LifecycleServices,
  runId: string,
  pendingId: string,
  decision: ApprovalDecision,
): Promise<Run> {
  const { runs } = services;
  const runSnapshot = await runs.read(runId);
  const [stepCallId = '', childPendingId] = pendingId.split(CHILD_SEPARATOR);
  const child = runSnapshot.calls.get(stepCallId)?.child;
  if (child && childPendingId) {
    await decideCall(services, child.runId, childPendingId, decision);
    return runs.read(runId);
  }

  const { approved, by: actor, comment } = decision;
  const { keys } = runSnapshot.created;
  // A denial's comment is feedback. A run from release 0.1.0 has no stored tenant, so only a label indexes it.
  if (!approved && comment && keys && findCallByApprovalId(runSnapshot, pendingId)?.approval)
    await addFeedbackEntries(services.table, runSnapshot, keys.tenant);
  const { run } = await commitRecord(services, runSnapshot, (latestRun): ApprovalDecisionRecord => {
    const call = findCallByApprovalId(latestRun, pendingId);
    if (!call?.approval) throw new ConflictError(`Run ${runId} has no call ${pendingId} that requires approval.`);
    const { id: callId, approval, decided: decisionRecord } = call;
    if (getApprovalId(call) !== pendingId)
      throw new ConflictError(
        `Approval ${pendingId} was replaced by ${getApprovalId(call)}. Review the new request, and approve or deny it.`,
      );
    if (decisionRecord)
      throw new ConflictError(
        `Call ${callId} is already ${decisionRecord.decision}${decisionRecord.by ? ` by ${decisionRecord.by}` : ''}.`,
      );
    if (call.isSuperseded)
      throw new ConflictError(`Call ${callId} is superseded: an earlier step attempt is resolved as succeeded.`);
    if (latestRun.closed) throw new ConflictError(`Run ${runId} has ended with status "${latestRun.status}".`);
    if (services.now() >= approval.expiresAt) return { type: 'decided', callId, decision: 'expired' };
    return { type: 'decided', callId, decision: approved ? 'approved' : 'denied', by: actor, comment };
  });
  if (findCallByApprovalId(run, pendingId)?.decided?.decision === 'expired')
    throw new ConflictError(`Call ${pendingId} has expired.`);
  return run;
}
