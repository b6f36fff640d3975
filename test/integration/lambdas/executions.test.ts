import {
  DescribeExecutionCommand,
  SendTaskSuccessCommand,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { beforeEach, expect, test } from '@jest/globals';
import { mockClient } from 'aws-sdk-client-mock';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { reconcileOpenRuns, reconcileRun } from '../../../lib/engine/lifecycle/reconcile.ts';
import { buildRunResult } from '../../../lib/runs/projections/result.ts';
import { createStepFunctionsExecutions } from '../../../lib/runtime/aws/executions.ts';
import { deployAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';

const STATE_MACHINE_PREFIX = 'arn:aws:states:us-east-1:111122223333:stateMachine:demo-';
const sfn = mockClient(SFNClient);
const createNamedError = (name) => Object.assign(new Error(name), { name });
beforeEach(() => {
  sfn.reset().resolves({});
});

/** Creates a run that waits for approval, and a function that runs scheduled reconciliation against the mock client. */
async function createWaitingRun() {
  const tools = { post: createHttpTool('http://127.0.0.1:9', { method: 'POST' }) };
  const agent = await deployAgent({ tools }, { script: createReplyScript(createToolCallReply('post')) });
  const { runId } = await agent.runUntilEndOrPause();
  await agent.runtime.executions.stop();
  const services = { ...agent.runtime, executions: createStepFunctionsExecutions(STATE_MACHINE_PREFIX) };
  const reconcileAndReadResult = async () => {
    await reconcileOpenRuns(services, (run) => reconcileRun(services, run));
    return buildRunResult(await services.runs.read(runId));
  };
  return { runId, services, reconcileAndReadResult };
}

test('reconciliation starts a run that has no execution', async () => {
  const { runId, services, reconcileAndReadResult } = await createWaitingRun();
  const { execution } = (await services.runs.read(runId)).created;
  sfn.on(DescribeExecutionCommand).rejects(createNamedError('ExecutionDoesNotExist'));
  await reconcileAndReadResult();
  expect(sfn.commandCalls(DescribeExecutionCommand)[0].args[0].input.executionArn).toBe(
    `arn:aws:states:us-east-1:111122223333:execution:demo-agent:${execution}`,
  );
  expect(sfn.commandCalls(StartExecutionCommand).map(({ args }) => args[0].input)).toEqual([
    { stateMachineArn: `${STATE_MACHINE_PREFIX}agent`, name: execution, input: JSON.stringify({ runId, attempt: 1 }) },
  ]);
});

test.each([
  ['RUNNING', 'waiting'],
  ['ABORTED', 'cancelled'],
  ['FAILED', 'failed'],
  ['TIMED_OUT', 'failed'],
])('reconciliation maps the execution status %s to the run status %s', async (execution, status) => {
  const { reconcileAndReadResult } = await createWaitingRun();
  sfn.on(DescribeExecutionCommand).resolves({ status: execution });
  expect((await reconcileAndReadResult()).status).toBe(status);
});

test('reconciliation continues a run whose execution reached the history limit, and then checks both executions', async () => {
  const { runId, services, reconcileAndReadResult } = await createWaitingRun();
  const { execution } = (await services.runs.read(runId)).created;
  const executionArn = `arn:aws:states:us-east-1:111122223333:execution:demo-agent:${execution}`;
  const historyLimitDescription = { status: 'FAILED', redriveStatusReason: 'Execution history event limit exceeded' };
  sfn.on(DescribeExecutionCommand, { executionArn }).resolves(historyLimitDescription);
  sfn.on(DescribeExecutionCommand, { executionArn: `${executionArn}-1` }).resolves({ status: 'RUNNING' });
  expect([(await reconcileAndReadResult()).status, (await reconcileAndReadResult()).status]).toEqual([
    'waiting',
    'waiting',
  ]);
  expect(sfn.commandCalls(StartExecutionCommand).map(({ args }) => args[0].input.name)).toEqual([`${execution}-1`]);

  sfn.on(DescribeExecutionCommand, { executionArn }).resolves({ status: 'ABORTED' });
  expect((await reconcileAndReadResult()).status).toBe('cancelled');
});

test('reconciliation retries a failed SendTaskSuccess', async () => {
  const { runId, services, reconcileAndReadResult } = await createWaitingRun();
  sfn.on(SendTaskSuccessCommand).rejectsOnce(createNamedError('ServiceUnavailable')).resolves({});
  sfn.on(DescribeExecutionCommand).resolves({ status: 'RUNNING' });
  await decideCall(services, runId, 'c1', { approved: true, by: 'on-call' }).catch(() => {});
  await reconcileAndReadResult();
  expect(sfn.commandCalls(SendTaskSuccessCommand).length).toBeGreaterThan(1);
});
