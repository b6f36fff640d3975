import { expect, test } from '@jest/globals';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { deployAgent, runAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const FINAL_REPLY = { text: 'Done.' };
const APPROVAL_DECISION = { approved: true, by: 'on-call' };
const CALCULATOR_TOOLS = { calculator: { type: 'calculator' } };
const SESSION_MEMORY = { memory: { session: true } };
const startFailingServer = (status, body) =>
  startHttpServer((_request, response) => response.writeHead(status).end(body));

test('session history contains earlier tool use as structured calls and results, not as text', async () => {
  const script = createReplyScript(createToolCallReply('calculator', { expression: '6*7' }), FINAL_REPLY);
  const { runUntilEndOrPause, requests } = await deployAgent(
    { ...SESSION_MEMORY, tools: CALCULATOR_TOOLS },
    { script },
  );
  await runUntilEndOrPause({ sessionId: 's' });
  await runUntilEndOrPause({ sessionId: 's' });
  expect(requests.at(-1).messages.slice(1, 4)).toMatchObject([
    { role: 'assistant', text: '', calls: [{ tool: 'calculator', input: { expression: '6*7' } }] },
    { role: 'user', text: '', results: [{ value: 42 }] },
    { role: 'assistant', text: 'Done.', calls: [] },
  ]);
});

test("a provider's output envelope is in neither the output nor the next session turn", async () => {
  const output = { schema: { type: 'array', items: { type: 'string' } } };
  const createReply = ({ body }) => (body.outputConfig ? { json: { answer: ['a'] } } : { text: 'One, called a.' });
  const { runUntilEndOrPause, requests } = await deployAgent({ ...SESSION_MEMORY, output }, { script: createReply });
  expect((await runUntilEndOrPause({ sessionId: 's' })).output).toEqual(['a']);
  expect((await runUntilEndOrPause({ sessionId: 's' })).output).toEqual(['a']);
  expect(requests).toHaveLength(4);
  expect(requests[2].prompt).not.toContain('"answer"');
});

test('an output nested in two "output" keys is unwrapped without another model call', async () => {
  const script = createReplyScript({ text: '{"output":{"output":{"total":3}}}' });
  const { result } = await runAgent({ output: { fields: { total: 'integer' } } }, { script });
  expect(result).toMatchObject({ status: 'succeeded', output: { total: 3 }, usage: { modelCalls: 1 } });
});

test('a tool\'s HTTP 500 is returned to the model, has status "error", and does not end the run', async () => {
  const tools = { get: createHttpTool((await startFailingServer(500, 'The index is being rebuilt')).url) };
  const { result, requests } = await runAgent(
    { tools },
    { script: createReplyScript(createToolCallReply('get'), FINAL_REPLY) },
  );
  expect([result.status, listToolCalls(result)[0].status]).toEqual(['succeeded', 'error']);
  expect(requests[1].results).toMatchObject([{ isError: true, text: expect.stringMatching(/500.*being rebuilt/) }]);
});

test('an approved tool that throws an empty message has a non-empty result, and its session continues', async () => {
  const tools = { act: { type: 'code', file: 'act.mjs', description: 'Acts.' } };
  const files = { 'act.mjs': `export function handler() { throw new Error(''); }` };
  const agent = await deployAgent(
    { ...SESSION_MEMORY, tools },
    { script: createReplyScript(createToolCallReply('act'), FINAL_REPLY), files },
  );
  const { runId } = await agent.runUntilEndOrPause({ sessionId: 's' });
  await decideCall(agent.runtime, runId, 'c1', APPROVAL_DECISION);
  const result = await agent.waitForRun(runId, (run) => run.closed);
  expect(listToolCalls(result)).toMatchObject([{ status: 'unknown', output: expect.stringMatching(/\w/) }]);
  expect((await agent.runUntilEndOrPause({ sessionId: 's' })).status).toBe('succeeded');
  expect(agent.requests.at(-1).results).toMatchObject([{ isError: true }]);
});

test('a large result is replaced by a preview, does not evict earlier results, and its full output can be queried', async () => {
  const server = await startHttpServer(({ url }) =>
    url === '/small' ? 'kept' : Array.from({ length: 200_000 }, (_, index) => ({ n: index })),
  );
  const script = createReplyScript(
    createToolCallReply('get', { id: 'small' }),
    createToolCallReply('get', { id: 'huge' }),
    createToolCallReply('analyse_tool_result', { id: 'c2', query: '[-1].n' }),
    FINAL_REPLY,
  );
  const { requests } = await runAgent({ tools: { get: createHttpTool(`${server.url}/{id}`) } }, { script });
  const { results, prompt } = requests.at(-1);
  expect(results.map(({ value }) => value)).toEqual(['kept', expect.stringMatching(/^Preview/), { result: 199_999 }]);
  expect(prompt.length).toBeLessThan(5000);
});

test("an approval in a workflow's agent does not repeat a completed step, tool call or model call", async () => {
  const server = await startHttpServer(() => ({}));
  const createPostTool = (path, approval) => createHttpTool(server.url + path, { method: 'POST', approval });
  const tools = { note: createPostTool('/note', 'never'), isolate: createPostTool('/isolate', 'required') };
  const workflow = await deployWorkflow(
    {
      steps: [
        { id: 'open', tool: createPostTool('/open') },
        { id: 'respond', agent: 'responder' },
      ],
    },
    {
      agents: {
        responder: {
          tools,
          script: createReplyScript(createToolCallReply('note'), createToolCallReply('isolate'), FINAL_REPLY),
        },
      },
    },
  );
  const { runId, pending } = await workflow.runUntilEndOrPause();
  await decideCall(workflow.runtime, runId, pending[0].id, APPROVAL_DECISION);
  expect((await workflow.waitForRun(runId, (run) => run.closed)).status).toBe('succeeded');
  expect(server.requests.map(({ url }) => url)).toEqual(['/open', '/note', '/isolate']);
  expect(workflow.models.responder.requests).toHaveLength(3);
});

test('a session of more than 400 KB is stored in items of less than 40 KB', async () => {
  const text = '語'.repeat(50_000);
  const { runUntilEndOrPause, runtime } = await deployAgent(SESSION_MEMORY, { script: createReplyScript({ text }) });
  const putItem = runtime.table.put.bind(runtime.table);
  const sizes = [];
  // The local table measures items in characters, whereas DynamoDB measures bytes.
  runtime.table.put = (item, ...rest) => {
    sizes.push(Buffer.byteLength(JSON.stringify(item)));
    return putItem(item, ...rest);
  };
  for (const _turn of [1, 2, 3, 4])
    expect(await runUntilEndOrPause({ sessionId: 's' })).toMatchObject({ status: 'succeeded', text });
  expect(sizes.length).toBeGreaterThan(12);
  expect(Math.max(...sizes)).toBeLessThan(40_000);
});

test('tokens, cache reads and cost are reported per step, and sum to the usage of the run', async () => {
  const createReply = ({ step }) =>
    step < 3 ? createToolCallReply('calculator', { expression: `${step}` }) : FINAL_REPLY;
  const { result } = await runAgent(
    { system: 'Follow the runbook. '.repeat(2000), tools: CALCULATOR_TOOLS },
    { script: createReply },
  );
  const [firstUsage, ...laterUsages] = result.steps.map(({ usage }) => usage);
  expect(firstUsage.cacheWriteTokens).toBeGreaterThan(5000);
  expect(laterUsages.map((usage) => usage.cacheReadTokens >= firstUsage.cacheWriteTokens)).toEqual([true, true]);
  expect(laterUsages[0].costUsd).toBeLessThan(firstUsage.costUsd / 4);
  for (const metricName of ['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheWriteTokens', 'costUsd']) {
    const sum = laterUsages.reduce((total, usage) => total + usage[metricName], firstUsage[metricName]);
    expect(result.usage[metricName]).toBeCloseTo(sum, 5);
  }
});

test.each([
  { url: 'http://127.0.0.1:9/{{context.tenant}}' },
  { headers: { 'x-tenant': '{{context.tenant}}' } },
  { query: { tenant: '{{context.tenant}}' } },
  { method: 'POST', body: { who: ['{{context.tenant}}'] } },
])('a missing value in %j rejects the run before any model call', async (toolOptions) => {
  const agent = await deployAgent(
    { tools: { call: createHttpTool('http://127.0.0.1:9', toolOptions) } },
    { script: createReplyScript(FINAL_REPLY) },
  );
  await expect(agent.submitRun()).rejects.toThrow('there is no context.tenant');
  expect(agent.requests).toEqual([]);
  expect((await agent.runUntilEndOrPause({ context: { tenant: 'acme' } })).status).toBe('succeeded');
});
