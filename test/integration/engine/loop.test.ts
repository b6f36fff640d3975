import { describe, expect, test } from '@jest/globals';
import { deployAgent, runAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const tools = { calculator: { type: 'calculator' } };
const createCalculatorReply = (expression) => createToolCallReply('calculator', { expression });

describe.each(['bedrock/us.anthropic.claude-sonnet-5', 'anthropic/claude-sonnet-5', 'openai/gpt-5', 'ollama/llama3.2'])(
  'on %s',
  (model) => {
    test('executes a tool call, and includes its result in the next model request', async () => {
      const script = createReplyScript(
        { reasoning: 'Work it out.', ...createCalculatorReply('6*7') },
        { text: 'It is 42.' },
      );
      const { result, requests } = await runAgent({ model, tools }, { script });
      expect(result).toMatchObject({
        status: 'succeeded',
        stopReason: 'done',
        text: 'It is 42.',
        output: null,
        iterations: 2,
      });
      expect(result).toMatchObject({ toolsUsed: ['calculator'], usage: { modelCalls: 2 }, pending: [], error: null });
      expect(listToolCalls(result)).toMatchObject([
        { id: 'c1', input: { expression: '6*7' }, output: 42, status: 'ok' },
      ]);
      expect(requests[1].results).toMatchObject([{ value: 42 }]);
    });

    test('returns error results for an unknown tool and invalid arguments, in a valid message history', async () => {
      const calls = [
        { tool: 'web.search now', input: {} },
        { tool: 'calculator', input: { expr: '1' } },
        { tool: 'calculator', input: { expression: '1/0' } },
      ];
      const { result, requests } = await runAgent(
        { model, tools },
        { script: createReplyScript({ calls }, { text: 'Sorry.' }) },
      );
      expect(result.status).toBe('succeeded');
      expect(listToolCalls(result).map((call) => call.status)).toEqual(['error', 'error', 'error']);
      expect(requests[1].results.map(({ text }) => text)).toEqual([
        expect.stringContaining('The tools are: calculator'),
        expect.stringMatching(/Invalid arguments.*expression/),
        expect.stringMatching(/zero/i),
      ]);
    });
  },
);

test('an agent without tools makes exactly one model call', async () => {
  const { result, requests } = await runAgent({}, { script: createReplyScript({ text: 'Hello.' }) });
  expect(result).toMatchObject({ status: 'succeeded', text: 'Hello.', iterations: 1 });
  expect(requests).toMatchObject([{ tools: [] }]);
});

test('calls run in parallel, and their results are returned in call order', async () => {
  const pendingResponses = [];
  const server = await startHttpServer(({ url }, response) => {
    pendingResponses.push(() => response.end(url));
    // Responses are sent in reverse order, after all three requests have arrived.
    if (pendingResponses.length === 3) for (const sendResponse of pendingResponses.reverse()) sendResponse();
  });
  const calls = ['a', 'b', 'c'].map((id) => ({ tool: 'get', input: { id } }));
  const { requests } = await runAgent(
    { tools: { get: createHttpTool(`${server.url}/{id}`) } },
    { script: createReplyScript({ calls }, { text: 'Done.' }) },
  );
  expect(requests[1].results.map(({ text }) => text)).toEqual(['/a', '/b', '/c']);
});

test('a failing tool ends the run when its onError is fail', async () => {
  const definition = { tools: { calculator: { type: 'calculator', onError: 'fail' } } };
  const { result, requests } = await runAgent(definition, {
    script: createReplyScript(createCalculatorReply('1/0'), { text: 'Fine.' }),
  });
  expect(result).toMatchObject({ status: 'failed', error: { code: 'tool_failed' }, usage: { modelCalls: 1 } });
  expect(requests).toHaveLength(1);
});

test('fixed values are hidden from the model and cannot be overridden', async () => {
  const server = await startHttpServer(() => ({}));
  const httpTool = createHttpTool(server.url, { fixed: { tenant: '{{context.tenant}}' } });
  const script = createReplyScript(createToolCallReply('get', { id: '7', tenant: 'other' }), { text: 'Done.' });
  const { requests } = await runAgent({ tools: { get: httpTool } }, { script, context: { tenant: 'acme' } });
  expect(server.requests.map(({ url }) => url)).toEqual(['/?id=7&tenant=acme']);
  expect(JSON.stringify(requests[0].body)).not.toMatch(/tenant|acme/);
});

test('a call in a truncated reply has status "error", and the model can retry it', async () => {
  const script = createReplyScript(
    { ...createCalculatorReply('1+1'), stop: 'truncated' },
    createCalculatorReply('2+2'),
    { text: '4' },
  );
  const { result } = await runAgent({ tools }, { script });
  expect(listToolCalls(result)).toMatchObject([
    { status: 'error', output: expect.stringContaining('output limit') },
    { output: 4 },
  ]);
  expect(result.status).toBe('succeeded');
});

test('a model refusal fails the run', async () => {
  const { result } = await runAgent({}, { script: createReplyScript({ text: 'I cannot.', stop: 'refused' }) });
  expect(result).toMatchObject({ status: 'failed', error: { code: 'refused' } });
});

test('throttling is retried by the state machine, and counted as one model call', async () => {
  const script = { replies: [createCalculatorReply('1+1'), { error: 'throttled', times: 3, text: 'Two.' }] };
  const { result, requests } = await runAgent({ tools }, { script });
  expect(result).toMatchObject({ status: 'succeeded', usage: { modelCalls: 2 } });
  expect(requests).toHaveLength(5);
});

test.each(['auth', 'access', 'quota'])('a model error of kind %s fails the run without a retry', async (error) => {
  const { result, requests } = await runAgent({ model: 'openai/gpt-5' }, { script: { replies: [{ error }] } });
  expect(result).toMatchObject({ status: 'failed', error: { code: `model_${error}` } });
  expect(requests).toHaveLength(1);
});

test('input that violates the schema or omits a referenced value is rejected before any model call', async () => {
  const definition = { task: '{{input.detail.id}}', input: { type: 'object', required: ['detail'] } };
  const agent = await deployAgent(definition, { script: createReplyScript({ text: 'Hm.' }) });
  await expect(agent.submitRun({ input: {} })).rejects.toThrow(/input schema.*detail/);
  await expect(agent.submitRun({ input: { detail: {} } })).rejects.toThrow(/detail\.id/);
  expect(agent.requests).toEqual([]);
});

test('a 50-step run with 1 MB results succeeds, with state payloads under 32 KiB', async () => {
  const server = await startHttpServer(({ url }) =>
    Array.from({ length: 10_000 }, (_, row) => ({ row, url, text: 'x'.repeat(80) })),
  );
  const createReply = ({ step }) => (step <= 50 ? createToolCallReply('get', { id: `${step}` }) : { text: 'Done.' });
  const definition = { tools: { get: createHttpTool(`${server.url}/{id}`) }, limits: { maxSteps: 50 } };
  const { result, events, runtime } = await runAgent(definition, { script: createReply });

  expect(result).toMatchObject({ status: 'succeeded', iterations: 51 });
  expect(Math.min(...listToolCalls(result).map((call) => call.outputBytes))).toBeGreaterThan(1_000_000);
  const payloadSizes = events.filter(({ event }) => event === 'state ended').map(({ bytes }) => bytes);
  expect(payloadSizes.length).toBeGreaterThan(100);
  expect(Math.max(...payloadSizes)).toBeLessThan(32 * 1024);
  const lastResult = (await runtime.runs.read(result.runId)).calls.get('c50').result;
  expect(await runtime.runs.readFullOutput(lastResult)).toHaveLength(10_000);
}, 120_000);

test('a 300 KB answer is omitted from the state payloads, and is complete in result.text', async () => {
  const text = 'word '.repeat(60_000);
  const { result, events, runtime } = await runAgent({}, { script: createReplyScript({ text }) });
  await runtime.executions.stop();
  expect(result.text).toBe(text);
  expect(events.findLast(({ state }) => state === 'Think').bytes).toBeLessThan(32 * 1024);
});
