import { expect, test } from '@jest/globals';
import { runAgent } from '../../support/agent.ts';
import { createReplyScript, createToolCallReply } from '../../support/scripts.ts';

const schema = { type: 'object', required: ['total'], properties: { total: { type: 'integer', minimum: 0 } } };
const agent = { tools: { calculator: { type: 'calculator' } }, output: { schema } };
const calculatorReply = createToolCallReply('calculator', { expression: '1200+34' });

test('the system prompt includes the output schema, and valid JSON in a code fence causes no format call', async () => {
  const { result, requests } = await runAgent(agent, {
    script: createReplyScript({ text: 'Here:\n```json\n{"total": 3}\n```' }),
  });
  expect(result).toMatchObject({ status: 'succeeded', output: { total: 3 } });
  expect(requests).toHaveLength(1);
  expect(requests[0].system).toContain('"total"');
});

test.each([
  'bedrock/us.anthropic.claude-sonnet-5',
  { id: 'bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0', reasoning: 2000 },
  'bedrock/us.amazon.nova-2-lite-v1:0',
  'bedrock/us.anthropic.claude-fable-5-1',
  'anthropic/claude-sonnet-5',
  'openai/gpt-5',
  'ollama/llama3.2',
])(
  'on %j, a prose answer causes a format call that includes the tool results, and then one repair call',
  async (model) => {
    const script = createReplyScript(
      { reasoning: 'Add.', ...calculatorReply },
      { text: 'About a thousand.' },
      { json: { total: -1 } },
      { json: { total: 1234 } },
    );
    const { result, requests } = await runAgent({ ...agent, model }, { script });
    expect(result).toMatchObject({
      status: 'succeeded',
      output: { total: 1234 },
      text: 'About a thousand.',
      iterations: 2,
    });
    expect(result.usage.modelCalls).toBe(4);
    expect(requests[2].results).toMatchObject([{ value: 1234 }]);
    expect(requests[3].prompt).toMatch(/total.*>= 0|total.*at least 0/);
  },
);

test('the run fails with code "invalid_output" and the validation errors if the repair call returns invalid output', async () => {
  const { result } = await runAgent(agent, { script: createReplyScript({ json: { total: 'many' } }) });
  expect(result).toMatchObject({ status: 'failed', output: null, usage: { modelCalls: 3 } });
  expect(result.error).toEqual({ code: 'invalid_output', message: expect.stringMatching(/total.*integer/) });
});

test('a run that reaches maxSteps on a tool call has status "incomplete" and structured output', async () => {
  const script = createReplyScript(calculatorReply, createToolCallReply('calculator', { expression: '2' }), {
    json: { total: 1234 },
  });
  const { result } = await runAgent({ ...agent, limits: { maxSteps: 1 } }, { script });
  expect(result).toMatchObject({ status: 'incomplete', stopReason: 'max_steps', output: { total: 1234 } });
});

test('output.fields with list: true returns an array', async () => {
  const output = { fields: { name: 'string' }, list: true };
  const { result } = await runAgent(
    { output },
    { script: createReplyScript({ text: 'Two.' }, { json: [{ name: 'a' }, { name: 'b' }] }) },
  );
  expect(result.output).toEqual([{ name: 'a' }, { name: 'b' }]);
});

test('output.format returns the answer text as the output', async () => {
  const { result, requests } = await runAgent(
    { output: { format: 'A Markdown report' } },
    { script: createReplyScript({ text: '# Report' }) },
  );
  expect(result).toMatchObject({ status: 'succeeded', output: '# Report' });
  expect(requests).toMatchObject([{ system: expect.stringContaining('A Markdown report') }]);
});

test('an empty answer is retried once, and then fails a run that made no tool calls', async () => {
  const retriedRun = await runAgent({}, { script: createReplyScript({ text: '' }, { text: 'Hello.' }) });
  expect(retriedRun.result).toMatchObject({ status: 'succeeded', text: 'Hello.' });
  const emptyAnswerRun = await runAgent({}, { script: createReplyScript({ text: '' }) });
  expect(emptyAnswerRun.result).toMatchObject({ status: 'failed', error: { code: 'invalid_output' } });
});
