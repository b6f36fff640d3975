import { expect, test } from '@jest/globals';
import { runAgent } from '../../support/agent.ts';

const model = 'anthropic/claude-sonnet-5-6';
const TRUNCATED_REASONING = { reasoning: 'Hm.', stop: 'truncated' };

test.each([
  [
    'is retried with twice the output limit',
    model,
    [TRUNCATED_REASONING, { text: 'Done.' }],
    'succeeded',
    [16_384, 32_768],
  ],
  ['is retried only once', model, [{ ...TRUNCATED_REASONING, repeat: 3 }], 'incomplete', [16_384, 32_768]],
  [
    'is not retried if maxOutputTokens is set',
    { id: model, maxOutputTokens: 2000 },
    [TRUNCATED_REASONING],
    'incomplete',
    [2000],
  ],
])('a reply that is truncated in its reasoning %s', async (_, model, replies, status, limits) => {
  const { result, requests } = await runAgent({ model }, { script: { replies } });
  expect([result.status, requests.map(({ body }) => body.max_tokens)]).toEqual([status, limits]);
});

test('a prompt within the context window but over the input limit is not sent', async () => {
  const definition = { model: 'openai/gpt-5.2', task: 'word '.repeat(200_000) };
  const { result, requests } = await runAgent(definition, { script: { replies: [{ text: 'Done.' }] } });
  expect([result.error?.code, requests.length]).toEqual(['context_full', 0]);
  expect(result.error.message).toContain('the input limit of 272000 tokens');
});

test.each([
  ['a', 'succeeded', 1],
  ['漢', 'failed', 0],
])('a task of 20,000 %j characters with contextWindow 16,000 has status %s', async (char, status, requestCount) => {
  const definition = { model: { id: model, contextWindow: 16_000 }, task: char.repeat(20_000) };
  const { result, requests } = await runAgent(definition, { script: { replies: [{ text: 'Done.' }] } });
  expect([result.status, requests.length]).toEqual([status, requestCount]);
});

test('an llm tool retries with twice the output limit after a reply that is truncated in its reasoning', async () => {
  const createReply = ({ tool, step, body }) => {
    if (tool) return body.max_tokens === 32_768 ? { text: 'Answer.' } : TRUNCATED_REASONING;
    return step === 1 ? { calls: [{ tool: 'consult', input: { prompt: 'Hi' } }] } : { text: 'Done.' };
  };
  const { result } = await runAgent({ tools: { consult: { type: 'llm', model } } }, { script: createReply });
  expect(result.steps[0].toolCalls).toMatchObject([{ status: 'ok', output: 'Answer.' }]);
});
