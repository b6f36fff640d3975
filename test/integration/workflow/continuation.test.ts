import { expect, test } from '@jest/globals';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { cancelRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { reconcileRunById } from '../../../lib/engine/lifecycle/reconcile.ts';
import { parseExecutionName } from '../../../lib/runs/execution-name.ts';
import { createRange, deploySimulatedStack, WRITE_TOOL } from '../../support/simulated-stack.ts';

const defineWriteStep = (id, overrides) => ({ id, tool: WRITE_TOOL, input: { key: `${id} {{item}}` }, ...overrides });
const createSkippedSteps = (count) =>
  createRange(count).map((index) => defineWriteStep(`skipped${index}`, { if: '`false`' }));

function deployRecordingStack(main, options) {
  const writes = [];
  return { ...deploySimulatedStack({ main }, { runTool: ({ key }) => writes.push(key), ...options }), writes };
}

test.each([
  ['one loop', { forEach: createRange(500), steps: [defineWriteStep('act'), ...createSkippedSteps(5)] }, 500],
  [
    'one item of a nested loop',
    {
      forEach: [0],
      steps: [{ forEach: createRange(200), steps: [defineWriteStep('act'), ...createSkippedSteps(20)] }],
    },
    200,
  ],
  [
    'one batch of concurrent nested loops',
    {
      forEach: createRange(20).map((outerIndex) => createRange(20).map((innerIndex) => `${outerIndex}-${innerIndex}`)),
      concurrency: 20,
      steps: [{ forEach: '{{item}}', concurrency: 20, steps: [defineWriteStep('act'), ...createSkippedSteps(9)] }],
    },
    400,
  ],
])(
  'a workflow with over 25,000 history events in %s succeeds, and executes each write once',
  async (_, loop, writeCount) => {
    const stack = deployRecordingStack({ steps: [loop], result: '{{length(steps.act.output[])}}' });
    const run = await stack.runToEnd();
    expect([run.status, run.attempt, stack.writes.length, new Set(stack.writes).size]).toEqual([
      'succeeded',
      1,
      writeCount,
      writeCount,
    ]);

    const executions = stack.listExecutions(run.id);
    const eventCounts = executions.map(({ eventCount }) => eventCount);
    expect(eventCounts.reduce((sum, eventCount) => sum + eventCount)).toBeGreaterThan(25_000);
    expect(Math.max(...eventCounts)).toBeLessThan(20_000);
    // The first execution is the one whose output a parent state machine reads.
    for (const { name, status, output } of executions)
      expect([parseExecutionName(name), status, output.output]).toEqual([run.id, 'SUCCEEDED', writeCount]);
  },
);

/** Starts a run that continues in a new execution at least once, and then waits for the approval of the step `last`. */
async function startWaitingRun(steps = []) {
  const lastStep = { id: 'last', tool: { ...WRITE_TOOL, approval: 'required' }, input: { key: 'last' } };
  const definition = {
    steps: [{ id: 'each', forEach: createRange(6), steps: [defineWriteStep('act')] }, lastStep, ...steps],
  };
  const stack = deployRecordingStack(definition, { maxEventCount: 100 });
  const runId = await stack.submitRun();
  await stack.waitUntil(async () => (await stack.services.runs.read(runId)).status === 'waiting');
  const listStatuses = () => new Set(stack.listExecutions(runId).map(({ status }) => status));
  expect(stack.listExecutions(runId).length).toBeGreaterThan(1);
  const approveCall = () => decideCall(stack.services, runId, 'last', { approved: true, by: 'operator' });
  return { ...stack, definition, runId, listStatuses, approveCall };
}

test('all executions have status RUNNING while the run is open, and FAILED after cancelRun', async () => {
  const { services, runId, listStatuses, waitForEnd } = await startWaitingRun();
  await reconcileRunById(services, runId);
  expect(listStatuses()).toEqual(new Set(['RUNNING']));
  await cancelRun(services, runId, 'operator');
  expect([(await waitForEnd(runId)).status, listStatuses()]).toEqual(['cancelled', new Set(['FAILED'])]);
});

test('stopping the first execution cancels the run', async () => {
  const { services, stepFunctions, runId, listExecutions, waitForEnd } = await startWaitingRun();
  stepFunctions.endExecution(listExecutions(runId)[0], 'ABORTED');
  await reconcileRunById(services, runId);
  expect((await waitForEnd(runId)).status).toBe('cancelled');
});

test.each([
  [
    'changes an input',
    (loop) => [{ ...loop, steps: [defineWriteStep('more', { input: { key: 'new' } })] }],
    'succeeded',
    6,
  ],
  ['removes a step', () => [], 'failed', undefined],
])(
  'after a deployment that %s, the next execution keeps the original steps or fails',
  async (_, changeSteps, status, writeCount) => {
    const loop = { id: 'again', forEach: createRange(6), steps: [defineWriteStep('more')] };
    const { definition, deployDefinitions, approveCall, runId, waitForEnd, writes } = await startWaitingRun([loop]);
    deployDefinitions({ main: { steps: [...definition.steps.slice(0, -1), ...changeSteps(loop)] } });
    await approveCall();
    const run = await waitForEnd(runId);
    expect(run.status).toBe(status);
    if (writeCount) expect(writes.filter((key) => key.startsWith('more'))).toHaveLength(writeCount);
    else
      expect(run.closed.ending.error).toMatchObject({
        code: 'interrupted',
        message: expect.stringContaining('resume'),
      });
  },
);

test('reconciliation continues a run whose execution failed at the history event limit', async () => {
  const stack = deployRecordingStack(
    { steps: [{ forEach: createRange(6), steps: [defineWriteStep('act')] }] },
    { historyLimit: 100 },
  );
  const runId = await stack.submitRun();
  expect((await stack.waitForEnd(runId)).status).toBe('running');
  await Promise.all([reconcileRunById(stack.services, runId), reconcileRunById(stack.services, runId)]);
  expect((await stack.waitForEnd(runId)).status).toBe('succeeded');
  expect(stack.listExecutions(runId).map(({ status }) => status)).toEqual(['EXHAUSTED', 'SUCCEEDED']);
  expect(stack.writes).toEqual(createRange(6).map((index) => `act ${index}`));
});
