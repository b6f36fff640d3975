import { expect, jest, test } from '@jest/globals';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { deployAgent, MODEL } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';
import { useCloud } from './support/cloud.ts';

jest.setTimeout(180_000);

const SECRET = 'planted-7f3a9c51e2d84b60';

/** This server deliberately echoes the credentials that it receives. */
const service = await startHttpServer(({ url, headers: { authorization } }, response) => {
  if (url.startsWith('/broken')) return response.writeHead(500).end(`Could not serve ${authorization}`);
  if (url.startsWith('/logs')) return Array.from({ length: 8000 }, (_, index) => ({ n: index, authorization }));
  return { ok: true, authorization };
});
const countWrites = () => service.requests.filter(({ url }) => url === '/block').length;

const auth = { bearer: { secret: 'service-key' } };
const files = {
  'double.mjs': `export function handler({ n }) {
    console.log('Using', process.env.KEY);
    if (n < 0) throw new Error('Refused with ' + process.env.KEY);
    return { doubled: n * 2, keyLength: process.env.KEY.length };
  }`,
};
const triageAgent = {
  name: 'triage',
  model: MODEL,
  task: 'Triage {{input.ip}}.',
  limits: { maxSteps: 3 },
  tools: {
    calculator: { type: 'calculator' },
    lookup: createHttpTool(`${service.url}/lookup`, { auth }),
    logs: createHttpTool(`${service.url}/logs`, { auth }),
    broken: createHttpTool(`${service.url}/broken`, { auth, onError: 'fail' }),
    block: createHttpTool(`${service.url}/block`, { auth, method: 'POST' }),
    double: {
      type: 'code',
      file: './double.mjs',
      effect: 'read',
      parameters: { type: 'object', properties: { n: { type: 'number' } } },
      env: { KEY: { secret: 'service-key' } },
    },
  },
};
const judgeAgent = { model: MODEL, task: 'Judge: {{input}}', output: { fields: { verdict: 'string' } } };
const createCalculatorStep = (id, expression) => ({ id, tool: { type: 'calculator' }, input: { expression } });
const workflowDefinition = {
  steps: [
    { id: 'triage', agent: 'judge' },
    {
      switch: '{{steps.triage.output.verdict}}',
      cases: { benign: [createCalculatorStep('archive', '0')] },
      default: [{ forEach: '{{input.counts}}', steps: [createCalculatorStep('tenfold', '{{item}} * 10')] }],
    },
  ],
  result: { verdict: '{{steps.triage.output.verdict}}', tenfold: '{{steps.tenfold}}' },
};

const cloud = useCloud(
  () => ({ ...files, 'triage.json': triageAgent, 'judge.json': judgeAgent, 'flow.json': workflowDefinition }),
  {
    'service-key': SECRET,
  },
);
const input = { ip: '198.51.100.7' };

const VOLATILE_KEYS = [
  'runId',
  'executionArn',
  'createdAt',
  'endedAt',
  'startedAt',
  'durationMs',
  'expiresAt',
  'at',
  'scripted',
];
/** The local harness does not read results through the API, which adds these fields. */
const API_ONLY_KEYS = ['lastEventId', 'timeline', 'failedCalls', 'outline'];
const OMITTED_KEYS = [...VOLATILE_KEYS, ...API_ONLY_KEYS];
/** Removes ids and times from `result`, and `scripted`, since a stack treats the scripted model as Bedrock. */
const omitVolatileFields = (result) =>
  JSON.parse(JSON.stringify(result, (key, value) => (OMITTED_KEYS.includes(key) ? undefined : value)));

const deployLocalAgent = (modelScript) =>
  deployAgent(triageAgent, { script: modelScript, files, env: { SERVICE_KEY: SECRET } });

/** Runs the agent on moto and on the local runtime, and asserts that the results are equal. */
async function runAgentOnBothRuntimes(modelScript, status) {
  await cloud.setModelScript(modelScript);
  const result = await cloud.runAgent('triage', { input }, status);
  expect(omitVolatileFields(result)).toEqual(
    omitVolatileFields(await (await deployLocalAgent(modelScript)).runUntilEndOrPause({ input })),
  );
  return { result, execution: await cloud.getExecution(`${result.runId}-1`) };
}

test('a tool loop with parallel calls and a code tool returns the same result as the local runtime', async () => {
  const calls = [
    { tool: 'calculator', input: { expression: '6 * 7' } },
    { tool: 'lookup', input: { id: 'a' } },
    { tool: 'double', input: { n: 21 } },
  ];
  const { result, execution } = await runAgentOnBothRuntimes(
    createReplyScript({ calls }, createToolCallReply('double', { n: -1 }), { text: 'Benign.' }),
  );
  expect(listToolCalls(result)).toMatchObject([
    { status: 'ok', output: 42 },
    { status: 'ok', output: { ok: true } },
    { status: 'ok', output: { doubled: 42, keyLength: SECRET.length } },
    { status: 'error', output: expect.stringContaining('Refused with') },
  ]);
  expect(execution.states.filter((name) => name === 'Parallel tool')).toHaveLength(3);
  expect(JSON.parse(execution.output)).toMatchObject({ status: 'succeeded', text: 'Benign.' });
});

test('a write is suspended on a task token until it is approved, and then runs once', async () => {
  const createReply = createReplyScript(createToolCallReply('block', { id: 'a' }), { text: 'Blocked.' });
  await cloud.setModelScript(createReply);
  const waitingResult = await cloud.runAgent('triage', { input }, 'waiting');
  expect((await cloud.getExecution(`${waitingResult.runId}-1`)).states.at(-1)).toBe('Wait for approval');
  expect(countWrites()).toBe(0);
  await cloud.approveCall(waitingResult);
  const result = await cloud.expectStatus(waitingResult.runId, 'succeeded');
  expect(countWrites()).toBe(1);

  const localDeployment = await deployLocalAgent(createReply);
  const localWaitingResult = await localDeployment.runUntilEndOrPause({ input });
  expect(omitVolatileFields(waitingResult)).toEqual(omitVolatileFields(localWaitingResult));
  const { by } = listToolCalls(result)[0].approval;
  await decideCall(localDeployment.runtime, localWaitingResult.runId, localWaitingResult.pending[0].id, {
    approved: true,
    by,
  });
  expect(omitVolatileFields(result)).toEqual(
    omitVolatileFields(await localDeployment.waitForRun(localWaitingResult.runId, (run) => run.closed)),
  );
});

test('a result over the 256 KB state payload limit is stored in the bucket, and can be queried', async () => {
  const createQueryReply = ({ text }) =>
    createToolCallReply('analyse_tool_result', { id: /id "(.+?)"/.exec(text)[1], query: 'length(@)' });
  const createReply = ({ step, results }) =>
    step === 2 ? createQueryReply(results[0]) : step === 1 ? createToolCallReply('logs') : { text: 'Noisy.' };
  const { result } = await runAgentOnBothRuntimes(createReply);
  expect(listToolCalls(result)[0].outputBytes).toBeGreaterThan(256 * 1024);
  expect(JSON.stringify(listToolCalls(result)[1].output)).toContain('8000');
});

test.each([
  ['an error in a tool with onError: fail', createToolCallReply('broken'), 'failed', 'Stepagent.Failed'],
  ['a model access error', { error: 'access' }, 'failed', 'Stepagent.Failed'],
  [
    'reaching maxSteps',
    createToolCallReply('calculator', { expression: '1' }),
    'incomplete',
    'Stepagent.Incomplete.MaxSteps',
  ],
])(
  '%s ends the run, and fails the execution with the matching Stepagent error code',
  async (_, reply, status, error) => {
    const createReply = ({ step }) =>
      status === 'incomplete' ? createToolCallReply('calculator', { expression: `${step}` }) : reply;
    const { result, execution } = await runAgentOnBothRuntimes(createReply, status);
    expect(execution).toMatchObject({ status: 'FAILED', error, cause: expect.stringContaining(result.runId) });
  },
);

test('the state machine retries a ModelThrottled error', async () => {
  const { execution } = await runAgentOnBothRuntimes({ replies: [{ error: 'throttled', times: 1, text: 'At last.' }] });
  const errorNames = execution.events.flatMap((event) => event.lambdaFunctionFailedEventDetails?.error ?? []);
  expect(errorNames).toEqual(['ModelThrottled']);
});

test('an execution started from the console with plain input creates a run', async () => {
  const createReply = createReplyScript(createToolCallReply('lookup', { id: 'a' }), { text: 'Benign.' });
  await cloud.setModelScript(createReply);
  const stateMachineArn = cloud.assembly.getMachine('triage').arn;
  await cloud.states.startExecution({ stateMachineArn, name: 'by-hand', input: JSON.stringify({ input }) });
  await cloud.waitUntilIdle();
  const output = JSON.parse((await cloud.getExecution('by-hand')).output);
  const result = await cloud.expectStatus(output.runId, 'succeeded');
  expect(output).toMatchObject({ text: 'Benign.', usage: result.usage });
  expect(omitVolatileFields(result)).toEqual(
    omitVolatileFields(await (await deployLocalAgent(createReply)).runUntilEndOrPause({ input })),
  );
});

test('an execution that is started directly preserves a 64-bit id from its input to its output', async () => {
  await cloud.setModelScript(({ prompt }) => ({ text: prompt.match(/\d{19}/)[0] }));
  const stateMachineArn = cloud.assembly.getMachine('triage').arn;
  await cloud.states.startExecution({ stateMachineArn, name: 'long-id', input: '{"ip":7615917337495251231}' });
  await cloud.waitUntilIdle();
  expect(JSON.parse((await cloud.getExecution('long-id')).output).text).toBe('7615917337495251231');
});

test('a workflow with an agent, a switch and a loop returns the same result as the local runtime', async () => {
  const createReply = createReplyScript({ json: { verdict: 'odd' } });
  const request = { input: { counts: [1, 2, 3] } };
  await cloud.setModelScript(createReply);
  const result = await cloud.expectStatus((await cloud.startRun('flow', request, 'workflows')).runId, 'succeeded');
  expect(result.output).toMatchObject({ verdict: 'odd', tenfold: expect.anything() });
  expect(result.timeline).toMatchObject([
    { type: 'switch', value: 'odd', case: null },
    { type: 'loop', itemCount: 3 },
  ]);
  const localDeployment = await deployWorkflow(workflowDefinition, {
    agents: { judge: { ...judgeAgent, script: createReply } },
  });
  expect(omitVolatileFields(result)).toEqual(omitVolatileFields(await localDeployment.runUntilEndOrPause(request)));
});

test('a secret that tools echo, log and throw is in no record, blob, log, history or prompt', async () => {
  const calls = [{ tool: 'lookup' }, { tool: 'logs' }, { tool: 'double', input: { n: -1 } }];
  await cloud.setModelScript(createReplyScript({ calls }, createToolCallReply('broken')));
  const result = await cloud.runAgent('triage', { input }, 'failed');
  expect(service.requests.at(-1).headers.authorization).toBe(`Bearer ${SECRET}`);

  const storedText = {
    ...(await cloud.readStoredText()),
    result: JSON.stringify(result),
    prompt: cloud.model.requests[1].prompt,
  };
  // Each location contains the text around the secret, which proves that the search covers the expected data.
  expect(storedText).toEqual({
    records: expect.stringContaining('Refused with'),
    blobs: expect.stringContaining('authorization'),
    logs: expect.stringContaining('Using'),
    histories: expect.stringContaining('Could not serve'),
    result: expect.stringContaining('Could not serve'),
    prompt: expect.stringContaining('Refused with'),
  });
  expect(Object.keys(storedText).filter((location) => storedText[location].includes(SECRET))).toEqual([]);
});
