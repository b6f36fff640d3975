import { expect, test } from '@jest/globals';
import { runAgent } from '../../support/agent.ts';
import { generateReply } from '../../support/models.ts';
import { startHttpServer } from '../../support/server.ts';

const env = { ANTHROPIC_API_KEY: 'test-key' };
const price = { input: 1_000_000, output: 0 };
const REFUSAL_RESPONSE = {
  content: [],
  stop_reason: 'refusal',
  stop_details: { type: 'refusal', category: 'cyber', explanation: 'The request concerns an exploit.' },
  usage: { input_tokens: 3, output_tokens: 0 },
};
const ANSWER_RESPONSE = {
  choices: [{ message: { content: 'Fine.' }, finish_reason: 'stop' }],
  usage: { prompt_tokens: 4, completion_tokens: 1 },
};

Object.assign(process.env, { AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret' });

async function createRefusingModel(handleFallback, settings) {
  const [primaryServer, secondaryServer] = await Promise.all([
    startHttpServer(() => REFUSAL_RESPONSE),
    startHttpServer(handleFallback),
  ]);
  const fallback = [{ id: 'compatible/b', baseUrl: secondaryServer.url, price }];
  return {
    model: { id: 'anthropic/claude-sonnet-5-6', baseUrl: primaryServer.url, price, fallback, ...settings },
    secondaryServer,
  };
}

test('a run reports the reason for a refusal, and by default calls no fallback', async () => {
  const { model, secondaryServer } = await createRefusingModel(() => ANSWER_RESPONSE);
  const { result } = await runAgent({ model }, { env });
  expect(result.error).toMatchObject({ code: 'refused', message: expect.stringMatching(/cyber.*concerns an exploit/) });
  expect(secondaryServer.requests).toEqual([]);
});

test('with fallbackOnRefusal, the fallback replies and usage includes both calls', async () => {
  const { model } = await createRefusingModel(() => ANSWER_RESPONSE, { fallbackOnRefusal: true });
  const { result } = await runAgent({ model }, { env });
  expect(result).toMatchObject({ status: 'succeeded', usage: { modelCalls: 2, costUsd: 7 } });
});

test('HTTP 400 with the code content_filter has the stop reason refused', async () => {
  const error = { code: 'content_filter', message: 'The prompt was filtered.' };
  const { url } = await startHttpServer((_, response) => response.writeHead(400).end(JSON.stringify({ error })));
  expect(await generateReply({ id: 'compatible/a', baseUrl: url })).toMatchObject({
    stop: 'refused',
    refusal: { source: 'model', reason: expect.stringMatching(/content_filter.*was filtered/) },
  });
});

test('the refusal is returned if the fallback fails', async () => {
  const { model } = await createRefusingModel((_, response) => response.writeHead(401).end(), {
    fallbackOnRefusal: true,
  });
  expect(await generateReply(model)).toMatchObject({
    stop: 'refused',
    refusal: { source: 'model', reason: expect.stringContaining('no valid credentials') },
    usage: { costUsd: 3 },
  });
});

test('throws a retryable error with the usage of the refusal if the fallback is throttled', async () => {
  const { model } = await createRefusingModel((_, response) => response.writeHead(429).end(), {
    fallbackOnRefusal: true,
  });
  await expect(generateReply(model)).rejects.toMatchObject({
    kind: 'throttled',
    retryable: true,
    usage: { costUsd: 3 },
  });
});

test.each([
  ['guardrail_intervened', 1],
  ['content_filtered', 2],
])('with fallbackOnRefusal, the stop reason %s results in %d requests', async (stopReason, expected) => {
  const { url, requests } = await startHttpServer(() => ({
    output: { message: { content: [] } },
    stopReason,
    usage: {},
  }));
  const fallback = [{ id: 'bedrock/us.amazon.nova-2-lite-v1:0', baseUrl: url }];
  const model = { id: 'bedrock/us.anthropic.claude-sonnet-5-6', baseUrl: url, fallback, fallbackOnRefusal: true };
  expect([(await generateReply(model)).stop, requests.length]).toEqual(['refused', expected]);
});
