import { setTimeout as sleep } from 'node:timers/promises';
import { decideCall } from '../engine/approvals/decide-call.ts';
import { findRunAwaitingMessage, sendMessage } from '../engine/approvals/send-message.ts';
import { commitRecord } from '../engine/lifecycle/commit.ts';
import type { LifecycleServices } from '../engine/services.ts';
import { followRun } from '../runs/log/follow.ts';
import type { PendingRequest } from '../runs/log/records.ts';
import type { Run } from '../runs/log/run.ts';
import { CHILD_SEPARATOR, listPendingRequests } from '../runs/projections/pending.ts';
import { TEST_CALLER } from './case-input.ts';
import { matchesExpectedValue, selectEntriesByArgs, takeNextUnusedEntry } from './match.ts';
import { type ApprovalStub, type TestCase, toArray } from './schema.ts';

/** Simulates the users in a test case: it decides approvals, and sends messages to an interactive run. */
export class SimulatedUser {
  readonly #services: LifecycleServices;
  readonly #approvalStubs: Map<string, ApprovalStub[]>;
  readonly #defaultStub: ApprovalStub | undefined;
  readonly #usedStubs = new Set<ApprovalStub>();

  constructor(services: LifecycleServices, { approvals = {}, backtest: isBacktest }: TestCase) {
    // A backtest has no approver to wait for. An approved call that was not recorded gets an error result.
    this.#defaultStub = isBacktest ? { decision: 'approve' } : undefined;
    this.#services = services;
    this.#approvalStubs = new Map(
      Object.entries(approvals).map(([tool, stubs]) => [
        tool,
        typeof stubs === 'string' ? [{ decision: stubs }] : toArray(stubs),
      ]),
    );
  }

  /**
   * Follows run `runId` until it ends, or waits for a decision or message that the test case does not specify.
   * Removes each sent message from `messages`.
   */
  async respondToRun(runId: string, messages: string[]): Promise<Run> {
    const { runs, executions } = this.#services;
    const answeredIds = new Set<string>();
    for await (const run of followRun(runs, runId)) {
      if (run.closed) break;
      if (run.status !== 'waiting') continue;
      const pendingRequests = listPendingRequests(run);
      for (const request of pendingRequests)
        if (!answeredIds.has(request.id) && (await this.#answerPendingRequest(run, request, messages)))
          answeredIds.add(request.id);
      if (pendingRequests.length > 0 && !pendingRequests.some((request) => answeredIds.has(request.id))) return run;
    }
    // A run is saved to long-term memory after it closes, and the next run may search for it.
    while ((await executions.getState(await runs.read(runId))) === 'running') await sleep(10);
    return runs.read(runId);
  }

  async #answerPendingRequest(run: Run, { id, tool, input }: PendingRequest, messages: string[]): Promise<boolean> {
    const services = this.#services;
    if (tool === null) {
      const text = messages.shift();
      if (text !== undefined) await sendMessage(services, await findRunAwaitingMessage(services, run), { text });
      return text !== undefined;
    }
    const approvalStub =
      takeNextUnusedEntry(
        selectEntriesByArgs(this.#approvalStubs.get(tool) ?? [], (args) => matchesExpectedValue(args, input)),
        this.#usedStubs,
      ) ?? this.#defaultStub;
    if (!approvalStub) return false;
    const { decision, comment } = approvalStub;
    if (decision === 'expire') await expireApproval(services, run, id);
    else await decideCall(services, run.id, id, { approved: decision === 'approve', by: TEST_CALLER, comment });
    return true;
  }
}

async function expireApproval(services: LifecycleServices, run: Run, pendingId: string): Promise<void> {
  const [callId = '', childPendingId] = pendingId.split(CHILD_SEPARATOR);
  const child = run.calls.get(callId)?.child;
  if (child && childPendingId) return expireApproval(services, await services.runs.read(child.runId), childPendingId);
  await commitRecord(services, run, () => ({ type: 'decided', callId, decision: 'expired' }));
}
