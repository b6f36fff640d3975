import { expect, test } from '@jest/globals';
import { MODEL, runAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const tools = { calculator: { type: 'calculator' } };
const createCalculatorReply = (expression) => createToolCallReply('calculator', { expression });
const createNonFinalReply = ({ step }) => ({ text: `At step ${step}.`, ...createCalculatorReply(`${step}+1`) });
const listCallStatuses = (result) => listToolCalls(result).map((call) => call.status);
const withClosingReply = (script) => (request) =>
  request.prompt.includes('No more tools can run. Give') ? { text: 'So far.' } : script(request);

test('a run has status "succeeded" if the model answers after exactly maxSteps tool steps', async () => {
  const { result } = await runAgent(
    { tools, limits: { maxSteps: 1 } },
    { script: createReplyScript(createCalculatorReply('1'), { text: 'One.' }) },
  );
  expect(result).toMatchObject({ status: 'succeeded', text: 'One.' });
});

test('requesting tool calls after maxSteps ends the run as incomplete, and those calls do not run', async () => {
  const { result } = await runAgent({ tools, limits: { maxSteps: 2 } }, { script: createNonFinalReply });
  expect(result).toMatchObject({
    status: 'incomplete',
    stopReason: 'max_steps',
    text: 'At step 3.',
    usage: { modelCalls: 3 },
  });
  expect(listCallStatuses(result)).toEqual(['ok', 'ok', 'cancelled']);
});

test('calls that exceed maxToolCalls do not run, and a closing call requests a final answer', async () => {
  const calls = [1, 2, 3].map((index) => ({ tool: 'calculator', input: { expression: `${index}` } }));
  const { result, requests } = await runAgent(
    { tools, limits: { maxToolCalls: 2 } },
    { script: withClosingReply(() => ({ calls })) },
  );
  expect(result).toMatchObject({ status: 'incomplete', stopReason: 'max_tool_calls', text: 'So far.' });
  expect(listCallStatuses(result)).toEqual(['ok', 'ok', 'cancelled']);
  expect(requests[1].tools).toEqual(requests[0].tools);
});

test('at most 40 calls run in a step', async () => {
  const calls = Array.from({ length: 42 }, (_, index) => ({ tool: 'calculator', input: { expression: `${index}` } }));
  const { result } = await runAgent({ tools }, { script: createReplyScript({ calls }, { text: 'Done.' }) });
  expect(listCallStatuses(result)).toEqual([...Array(40).fill('ok'), 'error', 'error']);
});

test('a third identical call is cancelled, and a fourth ends the run with stopReason "repeated_calls"', async () => {
  const { result, requests } = await runAgent(
    { tools },
    { script: withClosingReply(() => createCalculatorReply('1+1')) },
  );
  expect(result).toMatchObject({ status: 'incomplete', stopReason: 'repeated_calls', text: 'So far.' });
  expect(listCallStatuses(result)).toEqual(['ok', 'ok', 'cancelled', 'cancelled']);
  expect(requests[3].results.at(-1).text).toContain('already made this exact call');
});

test('polling with changing results does not count as repetition', async () => {
  const server = await startHttpServer(() => ({ progress: server.requests.length }));
  const createReply = ({ step }) => (step <= 6 ? createToolCallReply('poll') : { text: 'Done.' });
  const { result } = await runAgent({ tools: { poll: createHttpTool(server.url) } }, { script: createReply });
  expect(result.status).toBe('succeeded');
  expect(server.requests).toHaveLength(6);
});

test('no model call is made that would exceed maxCostUsd', async () => {
  const model = { id: 'ollama/priced', price: { input: 1000, output: 0 } };
  const { result } = await runAgent(
    { model, tools, limits: { maxCostUsd: 0.5, maxSteps: 50 } },
    { script: createNonFinalReply },
  );
  expect(result).toMatchObject({ status: 'incomplete', stopReason: 'budget' });
  expect(result.usage.modelCalls).toBeGreaterThan(1);
  expect(result.usage.costUsd).toBeLessThanOrEqual(0.5);
});

test('the timeout aborts a slow model call', async () => {
  const script = createReplyScript(
    { text: 'Looking.', ...createCalculatorReply('1') },
    { delayMs: 30_000, text: 'Late.' },
  );
  const { result } = await runAgent({ tools, limits: { timeout: '3s' } }, { script });
  expect(result).toMatchObject({ status: 'incomplete', stopReason: 'timeout', text: 'Looking.' });
});

test('a truncated answer ends the run as incomplete', async () => {
  const { result } = await runAgent({}, { script: createReplyScript({ text: 'It was the', stop: 'truncated' }) });
  expect(result).toMatchObject({ status: 'incomplete', stopReason: 'truncated', text: 'It was the' });
});

test('a prompt that exceeds the context window fails before any model call', async () => {
  const definition = { model: { id: MODEL, contextWindow: 8000, maxOutputTokens: 500 }, task: '{{input}}' };
  const { result, requests } = await runAgent(definition, {
    script: createReplyScript({ text: 'Hm.' }),
    input: 'x'.repeat(50_000),
  });
  expect(result).toMatchObject({ status: 'failed', error: { code: 'context_full' } });
  expect(requests).toEqual([]);
});
