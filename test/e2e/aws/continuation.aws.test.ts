// The proxy checks every call against the caller's generated IAM policy, and any denial fails the test.
import { beforeAll, beforeEach, expect, jest, test } from '@jest/globals';
import { MAX_EVENT_COUNT } from '../../../lib/engine/lifecycle/execution-history.ts';
import { CONTINUE_STATE_NAME } from '../../../statemachines/common.ts';
import { MODEL } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { useCloud } from './support/cloud.ts';

jest.setTimeout(180_000);

/** Reached after about four Tasks. moto would take many minutes to reach the real threshold. */
const TEST_MAX_EVENT_COUNT = 50;

const service = await startHttpServer(({ method }) => (method === 'GET' ? ['a', 'b', 'c'] : { ok: true }));
const listWrites = () => service.requests.flatMap(({ method, body }) => (method === 'POST' ? JSON.parse(body).id : []));

const createWriteStep = (id, value, approval) => ({
  id,
  tool: createHttpTool(service.url, { method: 'POST', approval }),
  input: { id: value },
});
const cloud = useCloud(() => ({
  'flow.json': {
    steps: [
      { id: 'list', tool: createHttpTool(service.url), input: {} },
      { forEach: '{{steps.list.output}}', steps: [createWriteStep('post', '{{item}}', 'never')] },
      createWriteStep('close', 'close', 'required'),
    ],
    result: '{{length(steps.post.output)}}',
  },
  'delegate.json': { steps: [{ id: 'help', agent: 'worker' }] },
  'worker.json': {
    model: MODEL,
    task: 'Work.',
    tools: { post: createHttpTool(service.url, { method: 'POST', approval: 'never' }) },
  },
}));

beforeAll(async () => {
  for (const { arn, properties } of cloud.assembly.listResourcesByType('StepFunctions::StateMachine')) {
    const definition = properties.DefinitionString.replaceAll(`:${MAX_EVENT_COUNT}`, `:${TEST_MAX_EVENT_COUNT}`);
    await cloud.states.updateStateMachine({ stateMachineArn: arn, definition });
  }
});
beforeEach(() => void service.requests.splice(0));

async function describeExecutions(agent, prefix = '') {
  const { executions } = await cloud.states.listExecutions({ stateMachineArn: cloud.assembly.getMachine(agent).arn });
  const matchingExecutions = executions
    .filter(({ name }) => name.startsWith(prefix))
    .toSorted((a, b) => a.startDate - b.startDate);
  return Promise.all(matchingExecutions.map(({ executionArn }) => cloud.describeExecution(executionArn)));
}

async function startWaitingRun() {
  const waitingResult = await cloud.expectStatus((await cloud.startRun('flow', {}, 'workflows')).runId, 'waiting');
  const executions = await describeExecutions('flow', waitingResult.runId);
  expect(executions.length).toBeGreaterThan(1);
  expect(executions.map(({ states }) => states.at(-1))).toEqual([
    ...Array(executions.length - 1).fill(CONTINUE_STATE_NAME),
    'close: wait',
  ]);
  return waitingResult;
}

test('a workflow continues in new executions, each of which reports its output', async () => {
  const waitingResult = await startWaitingRun();
  await cloud.approveCall(waitingResult);
  await cloud.expectStatus(waitingResult.runId, 'succeeded');
  expect(listWrites()).toEqual(['a', 'b', 'c', 'close']);
  for (const { status, output } of await describeExecutions('flow', waitingResult.runId))
    expect([status, JSON.parse(output).output]).toEqual(['SUCCEEDED', 3]);

  const { name } = cloud.assembly.getFunction('Wait', 'flow');
  expect(cloud.proxy.calls).toContainEqual(
    expect.objectContaining({ caller: name, action: 'states:StartExecution', decision: 'Allowed' }),
  );
});

test('cancelling fails every execution with Stepagent.Cancelled, and resuming does not repeat a write', async () => {
  const { runId } = await startWaitingRun();
  await cloud.invokeFunction('Sweep', { source: 'aws.events' });
  await cloud.expectStatus(runId, 'waiting');
  await cloud.callApi('POST', `/as/operate/runs/${runId}/cancel`, {});
  await cloud.expectStatus(runId, 'cancelled');
  for (const { error } of await describeExecutions('flow', runId)) expect(error).toBe('Stepagent.Cancelled');

  await cloud.callApi('POST', `/as/operate/runs/${runId}/resume`, {});
  await cloud.approveCall(await cloud.expectStatus(runId, 'waiting'));
  await cloud.expectStatus(runId, 'succeeded');
  expect(listWrites()).toEqual(['a', 'b', 'c', 'close']);
});

test("a workflow's agent continues in a new execution", async () => {
  await cloud.setModelScript(
    createReplyScript(...['a', 'b', 'c'].map((id) => createToolCallReply('post', { id })), { text: 'Posted.' }),
  );
  const result = await cloud.expectStatus((await cloud.startRun('delegate', {}, 'workflows')).runId, 'succeeded');
  expect([result.text, listWrites()]).toEqual(['Posted.', ['a', 'b', 'c']]);
  const executions = await describeExecutions('worker');
  expect(executions[0].states).toContain(CONTINUE_STATE_NAME);
  for (const { output } of executions) expect(JSON.parse(output).text).toBe('Posted.');
});
