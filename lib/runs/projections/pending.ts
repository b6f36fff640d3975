import { getMessageText } from '../../core/messages/messages.ts';
import type { PendingRequest } from '../log/records.ts';
import {
  findChildStatus,
  getMessageDeadline,
  listCurrentTurns,
  listOpenCalls,
  type Run,
  type RunCall,
} from '../log/run.ts';

/** Joins a workflow's call id to the id of a pending request in that call's child run. */
export const CHILD_SEPARATOR = ':';

/** A renewed approval has a new id, so that a repeated request or an old link cannot decide it without review. */
export function getApprovalId({ id, renewalCount }: Pick<RunCall, 'id' | 'renewalCount'>): string {
  return renewalCount ? `${id}@${renewalCount + 1}` : id;
}

/** Finds the call that has, or had before a renewal, the approval `approvalId`. */
export function findCallByApprovalId(run: Run, approvalId: string): RunCall | undefined {
  return run.calls.get(approvalId.replace(/@\d+$/, ''));
}

/** Lists the approvals and user messages that `run` and its child runs are waiting for. */
export function listPendingRequests(run: Run): PendingRequest[] {
  if (run.closed) return [];
  const lastTurn = listCurrentTurns(run).at(-1);
  const deadline = getMessageDeadline(run);
  if (!lastTurn || !deadline) return listOpenCalls(run).flatMap((call) => listCallPendingRequests(run, call));
  const input = { text: getMessageText(lastTurn.message) };
  return [
    {
      id: `m${run.userMessages.length + 1}`,
      kind: 'message',
      tool: null,
      input,
      expiresAt: new Date(deadline).toISOString(),
    },
  ];
}

/** Lists the child runs that have reported an approval request. An id may occur several times. */
export function listChildIdsWithApprovals({ records }: Run): string[] {
  return records.flatMap((record) =>
    record.type === 'reported' && record.pending.some(({ kind }) => kind === 'approval') ? record.runId : [],
  );
}

function listCallPendingRequests(run: Run, call: RunCall): PendingRequest[] {
  const { id, tool, approval, decided: decisionRecord } = call;
  if (approval && !decisionRecord) {
    const { args: input, references, reason, message } = approval;
    const expiresAt = new Date(approval.expiresAt).toISOString();
    return [{ id: getApprovalId(call), kind: 'approval', tool, input, references, expiresAt, reason, message }];
  }
  return (
    findChildStatus(run, call)?.pending.map((pending) => ({ ...pending, id: id + CHILD_SEPARATOR + pending.id })) ?? []
  );
}
