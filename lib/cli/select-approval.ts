import { userInfo } from 'node:os';
import type { Approval, Result } from '../client/index.ts';
import { toVisibleJson } from '../core/util/visible-json.ts';
import { fetchApprovals, findApproval } from './approvals.ts';
import { UsageError } from './exit.ts';
import { printApproval } from './output/approval.ts';
import { printStderr } from './output/terminal.ts';
import { isInteractiveTerminal, readLine } from './stdin.ts';
import type { CommandTarget } from './target.ts';

/**
 * Prints the call that `runs approve` or `runs deny` is about to decide, and returns its id. Without `pendingId`, the
 * pending call may not be the one that the user last saw if the run has had another approval. That needs a confirmation.
 */
export async function selectApproval(
  target: CommandTarget,
  result: Result,
  command: 'approve' | 'deny',
  pendingId: string | undefined,
): Promise<string> {
  if (pendingId !== undefined) {
    const approval = await findApproval(target.client, result, pendingId);
    if (approval) printApproval(printStderr, approval);
    return pendingId;
  }
  const approvals = await fetchApprovals(target.client, result);
  const approval = getOnlyPendingApproval(result, approvals);
  printApproval(printStderr, approval);
  const earlierApprovals = approvals.filter((candidate) => candidate !== approval);
  if (earlierApprovals.length === 0 || (await confirmCall(target, earlierApprovals, command))) return approval.id;
  throw new UsageError(
    `No decision was recorded: ${approval.id} is not the first approval of this run, so it may not be the call that you last saw. To ${command} the call above, pass its id:\n  stepagent runs ${command} ${result.runId} ${approval.id}${target.flags}`,
  );
}

/** Without a TTY, true only if the local user decided all `earlierApprovals`: each command printed the next call. */
async function confirmCall({ local }: CommandTarget, earlierApprovals: Approval[], command: string): Promise<boolean> {
  if (!isInteractiveTerminal())
    return local !== undefined && earlierApprovals.every(({ decision }) => decision?.by === userInfo().username);
  const answer = await readLine(`This run has had other approvals. Do you ${command} this call? [y]es or [n]o: `);
  return /^y(es)?$/i.test(answer?.trim() ?? '');
}

function getOnlyPendingApproval({ runId, status, pending }: Result, approvals: Approval[]): Approval {
  const pendingApprovals = approvals.filter(({ id }) => pending.some((request) => request.id === id));
  const [approval, ...otherApprovals] = pendingApprovals;
  if (!approval) throw new UsageError(`Run ${runId} has no pending approval: its status is ${status}.`);
  if (otherApprovals.length === 0) return approval;
  const lines = pendingApprovals.map(({ id, tool, input }) => `  ${id}  ${tool} ${toVisibleJson(input)}`);
  throw new UsageError(
    `Run ${runId} has ${lines.length} pending approvals. Pass one of these ids as pendingId, after runId:\n${lines.join('\n')}`,
  );
}
