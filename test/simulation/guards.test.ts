import { expect, test } from '@jest/globals';
import { runSimulation } from './simulate.ts';

/** Each guard is removed from the bundle by substituting `replacement` for `text`. */
const guards = [
  {
    guard: 'the conditional put',
    file: 'lib/runs/log/store.ts',
    text: 'this.#table.put(item, condition)',
    replacement: 'this.#table.put(item)',
    scenario: 'parallel calls',
    violation: 'record lost',
  },
  {
    guard: 'the write claim',
    file: 'lib/engine/tool-calls/claim-and-run.ts',
    text: "return { type: 'claimed'",
    replacement: "return undefined && { type: 'claimed'",
    scenario: 'parallel calls',
    violation: 'duplicate write',
  },
  {
    guard: 'the attempt check',
    file: 'lib/runs/log/run.ts',
    text: 'run.attempt === attempt && !run.closed',
    replacement: '!run.closed',
    scenario: 'cancel and resume',
    violation: 'stale attempt',
  },
  {
    guard: 'the re-check after storing a task token',
    file: 'lib/engine/approvals/wait.ts',
    text: 'if (!isAppended)',
    replacement: 'if (false)',
    scenario: 'decisions that race each other and the token',
    violation: 'task success lost',
  },
  {
    guard: 'scheduled reconciliation',
    file: 'lib/engine/lifecycle/reconcile.ts',
    text: 'await reconciler(run)',
    replacement: 'return',
    scenario: 'parallel calls',
    violation: 'run never closed',
  },
  {
    guard: 'the handling of a missing state machine',
    file: 'lib/engine/lifecycle/missing-machine.ts',
    text: 'return isNew ? undefined',
    replacement: 'return true ? undefined',
    scenario: 'a state machine that is deleted with no cleanup',
    violation: 'run never closed',
  },
  {
    guard: 'the approval check',
    file: 'lib/runs/log/run.ts',
    text: 'call.approval !== undefined && !call.decided',
    replacement: 'false',
    scenario: 'a slow approval',
    violation: 'write not approved',
  },
  {
    guard: 'the conditional write of a concurrency slot',
    file: 'lib/runs/queue.ts',
    text: '...slot }, condition)',
    replacement: '...slot })',
    scenario: 'a queue',
    violation: 'concurrency limit exceeded',
  },
  {
    guard: 'the busy check of a session queue',
    file: 'lib/runs/sessions/sessions.ts',
    text: 'if (isBusy(state, stores.now())) return undefined;',
    replacement: '',
    scenario: 'alerts that queue for a session and for a slot',
    violation: 'two runs in a session',
  },
  {
    guard: 'the order of a session queue',
    file: 'lib/io/storage/keys.ts',
    text: 'new Date(attemptStartedAt).toISOString()',
    replacement: '9e12 - attemptStartedAt',
    scenario: 'alerts that queue for a session and for a slot',
    violation: 'alerts out of order',
  },
  {
    guard: 'the write of a grouped alert on redelivery',
    file: 'lib/triggers/start-once.ts',
    text: 'await storeAlert(',
    replacement: 'isFirstDelivery && await storeAlert(',
    scenario: 'alerts that are grouped',
    violation: 'alert lost',
  },
  {
    guard: 'the fingerprint of a tool',
    file: 'lib/engine/policy/deployed-tools.ts',
    text: "if (match === 'changed') return undefined;",
    replacement: '',
    scenario: 'a redeploy while a run waits',
    violation: 'changed tool ran',
  },
  // An oracle that used the reducer would expect the same empty list of pending requests that the product publishes.
  {
    guard: "the replay of a child run's pending requests",
    file: 'lib/runs/log/replay.ts',
    text: 'run.children.set(childStatus.runId, childStatus)',
    replacement: 'run.children.set(childStatus.runId, { ...childStatus, pending: [] })',
    scenario: 'a workflow whose concurrent agents share a session',
    violation: 'event lost',
  },
];

test.concurrent.each(guards)(
  'removing $guard causes the violation: $violation',
  async ({ scenario, violation, ...guard }) => {
    const job = { scenarios: [scenario], faultsAtEveryPoint: ['kill', 'duplicate'], seedCount: 100, maxFailures: 1 };
    const { failures } = await runSimulation(job, guard);
    expect(failures[0]?.violations[0]).toContain(violation);
  },
);
