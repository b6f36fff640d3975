import { DescribeExecutionCommand, SFNClient } from '@aws-sdk/client-sfn';
import { beforeEach, expect, jest, test } from '@jest/globals';
import { mockClient } from 'aws-sdk-client-mock';
import { handleStartState } from '../../../lib/engine/agent/start.ts';
import { commitRecord } from '../../../lib/engine/lifecycle/commit.ts';
import { RUN_CONCURRENCY, reconcileOpenRuns } from '../../../lib/engine/lifecycle/reconcile.ts';
import { RECONCILIATION_INTERVAL_MS } from '../../../lib/engine/lifecycle/scheduled-reconciliation.ts';
import { computeRunId, storeRun } from '../../../lib/engine/lifecycle/submit.ts';
import { PENDING_COUNTS_PARTITION } from '../../../lib/io/storage/keys.ts';
import { foldPendingRuns } from '../../../lib/runs/statistics/fold.ts';
import { createStepFunctionsExecutions } from '../../../lib/runtime/aws/executions.ts';
import { createMemoryStorage } from '../../support/memory-runs.ts';
import { compileTriggerManifest } from '../triggers/support.ts';

const STATE_MACHINE_PREFIX = 'arn:aws:states:us-east-1:111122223333:stateMachine:demo-';
const sfn = mockClient(SFNClient);
const deployedDefinition = { manifest: compileTriggerManifest([]) };
const clock = { now: Date.now() };
const services = {
  executions: createStepFunctionsExecutions(STATE_MACHINE_PREFIX),
  publishRunEvent: async () => {},
  log: () => {},
  getDeployedDefinition: async () => deployedDefinition,
};

jest.unstable_mockModule('../../../lambdas/shared/handler.ts', () => ({
  createLifecycleServices: () => services,
  createLambdaHandler: (handleEvent) => handleEvent,
  settings: { STEPAGENT_MACHINE_PREFIX: STATE_MACHINE_PREFIX },
}));
const { handler } = await import('../../../lambdas/reconcile.ts');

let storage = null;
beforeEach(() => {
  sfn.reset().resolves({ status: 'RUNNING' });
  storage = createMemoryStorage(() => clock.now);
  Object.assign(services, storage.openStores());
});

async function createWaitingRuns(runCount) {
  const runs = [];
  for (let index = 0; index < runCount; index++) {
    const id = computeRunId('user', 'agent');
    const { created } = await storeRun(services, deployedDefinition, { id, caller: 'user', input: {}, context: {} });
    await handleStartState(services, {
      agent: 'agent',
      execution: created.execution,
      request: { runId: id, attempt: 1 },
    });
    const waitingRecord = { type: 'waiting', token: 'token', notices: [] };
    runs.push((await commitRecord(services, await services.runs.read(id), () => waitingRecord)).run);
  }
  return runs;
}

const listDescribedArns = () =>
  sfn.commandCalls(DescribeExecutionCommand).map(({ args }) => args[0].input.executionArn);
const sendStatusEvent = (detail) =>
  handler({ source: 'aws.states', detail: { stateMachineArn: `${STATE_MACHINE_PREFIX}agent`, ...detail } });
const readStatus = async (runId) => (await services.runs.read(runId)).status;

test('an execution status event reconciles only the run of that execution', async () => {
  const [run, otherRun] = await createWaitingRuns(2);
  sfn.resolves({ status: 'FAILED' });
  await sendStatusEvent({ name: run.created.execution });
  expect([await readStatus(run.id), await readStatus(otherRun.id)]).toEqual(['failed', 'waiting']);
  await sendStatusEvent({ name: run.created.execution });
  expect(listDescribedArns()).toHaveLength(1);
});

test('the run of an execution that was started directly is found by its input', async () => {
  const request = { input: { alert: 1 } };
  const { runId } = await handleStartState(services, { agent: 'agent', execution: 'from-console', request });
  sfn.resolves({ status: 'ABORTED' });
  await sendStatusEvent({ name: 'from-console', input: null });
  expect(await readStatus(runId)).toBe('running');
  await sendStatusEvent({ name: 'from-console', input: JSON.stringify(request) });
  expect(await readStatus(runId)).toBe('cancelled');
});

test('a scheduled reconciliation describes at most 100 waiting runs, and three describe all of 250', async () => {
  await createWaitingRuns(250);
  for (const reconciliationCount of [1, 2, 3]) {
    clock.now += RECONCILIATION_INTERVAL_MS;
    await handler({ source: 'aws.events' });
    expect(listDescribedArns().length).toBeLessThanOrEqual(100 * reconciliationCount);
  }
  expect(new Set(listDescribedArns()).size).toBe(250);
});

test('with 3,000 waiting runs, an event reads one log, a scheduled reconciliation at most 1,100, and no run is skipped', async () => {
  const [oldestRun] = await createWaitingRuns(3000);
  // Counting for reports reads each changed run once, and has a deadline instead of a limit on the log count.
  await foldPendingRuns(services, { deadlineMs: Infinity });
  const { readRunIds } = storage.readMetrics;
  readRunIds.clear();
  await sendStatusEvent({ name: oldestRun.created.execution });
  expect([...readRunIds]).toEqual([oldestRun.id]);

  sfn.resetHistory();
  const reconciledRunIds = new Set();
  for (let reconciliationCount = 1; reconciliationCount <= 30; reconciliationCount++) {
    readRunIds.clear();
    clock.now += RECONCILIATION_INTERVAL_MS;
    await handler({ source: 'aws.events' });
    expect(readRunIds.size).toBeLessThanOrEqual(1100);
    for (const runId of readRunIds) reconciledRunIds.add(runId);
    if (reconciliationCount === 3) expect(reconciledRunIds.size).toBe(3000);
  }
  expect(listDescribedArns()).toHaveLength(3000);
  expect(new Set(listDescribedArns()).size).toBe(3000);
});

test('a scheduled reconciliation stops counting runs at its deadline, and the next one continues', async () => {
  await createWaitingRuns(200);
  const countPendingRuns = async () =>
    (await Array.fromAsync(services.table.queryPartition(PENDING_COUNTS_PARTITION))).length;
  sfn.callsFake(() => {
    clock.now += 2000;
    return { status: 'RUNNING' };
  });
  await handler({ source: 'aws.events' });
  expect(await countPendingRuns()).toBeGreaterThan(0);
  await handler({ source: 'aws.events' });
  expect(await countPendingRuns()).toBe(0);
});

test('a scheduled reconciliation processes an old running run before any waiting run', async () => {
  const { runId } = await handleStartState(services, { agent: 'agent', execution: 'oldest', request: { input: {} } });
  clock.now += 1000;
  await createWaitingRuns(20);
  const { readRunIds } = storage.readMetrics;
  readRunIds.clear();
  await handler({ source: 'aws.events' });
  expect([...readRunIds][0]).toBe(runId);
  expect(listDescribedArns()).toContainEqual(expect.stringMatching(/:oldest$/));
});

test('reconcileOpenRuns invokes its callback for no further run once its signal aborts', async () => {
  await createWaitingRuns(3 * RUN_CONCURRENCY);
  const stopController = new AbortController();
  const abortReconciliation = jest.fn(async () => stopController.abort());
  await reconcileOpenRuns(services, abortReconciliation, stopController.signal);
  expect(abortReconciliation).toHaveBeenCalled();
  expect(abortReconciliation.mock.calls.length).toBeLessThanOrEqual(RUN_CONCURRENCY);
});
