import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { createUserMessage, getMessageText } from '../../../lib/core/messages/messages.ts';
import { createModel } from '../../../lib/models/create-model.ts';
import { embedTexts } from '../../../lib/models/embeddings/embed.ts';
import { toModelError } from '../../../lib/models/errors.ts';
import { computeIdleTimeoutMs } from '../../../lib/models/idle-timeout.ts';
import { describeRetirement } from '../../../lib/models/retirements.ts';
import { parseRetryAfterMs } from '../../../lib/models/retry-after.ts';
import { runAgent } from '../../support/agent.ts';
import {
  captureRejection,
  compileModelConfig,
  encodeEventFrame,
  encodeServerSentEvents,
  generateReply,
  lookupTool,
  TEST_API_KEY,
} from '../../support/models.ts';
import { startHttpServer } from '../../support/server.ts';

const CLAUDE = 'bedrock/us.anthropic.claude-sonnet-5-6';
const MODELS = [CLAUDE, 'anthropic/claude-sonnet-5-6', 'openai/gpt-6-luna', 'compatible/any'];
const CHAT_REPLY = { choices: [{ message: { content: 'Fine.' }, finish_reason: 'stop' }] };
const CONVERSE_REPLY = { output: { message: { content: [{ text: 'Fine.' }] } }, stopReason: 'end_turn', usage: {} };

Object.assign(process.env, { AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret' });

const sendJson = (response, status, body, headers = {}) =>
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
const serveError = (status, body, headers) =>
  startHttpServer((_, response) => sendJson(response, status, body, headers));

function generateReplyWithTimeout(remainingMs, model) {
  const request = { system: '', messages: [createUserMessage('Go.')], tools: [lookupTool], cacheKey: 'agent' };
  const { generate } = createModel(compileModelConfig(model), { getSecret: async () => TEST_API_KEY });
  return generate(request, { signal: new AbortController().signal, remainingMs });
}

/** Starts a server that responds with 429 and `Retry-After` until `waitMs` after its first request. */
function serveOneThrottledResponse(waitMs, reply) {
  let throttledUntilMs = 0;
  return startHttpServer((_, response) => {
    throttledUntilMs ||= Date.now() + waitMs;
    return Date.now() >= throttledUntilMs
      ? reply
      : sendJson(response, 429, {}, { 'retry-after': String(waitMs / 1000) });
  });
}

describe('Retry-After', () => {
  const date = 'Fri, 08 Jan 2027 12:00:00 GMT';
  test.each([
    [{ 'retry-after': '30' }, 30_000],
    [{ 'retry-after': '1.5' }, 1500],
    [{ 'retry-after': '0' }, 0],
    [{ 'retry-after': '1', 'retry-after-ms': '250' }, 250],
    [{ 'retry-after': 'Fri, 08 Jan 2027 12:00:45 GMT', date }, 45_000],
    [{ 'retry-after': 'Friday, 08-Jan-27 12:00:45 GMT', date }, 45_000],
    [{ 'retry-after': 'Fri Jan  8 12:00:45 2027', date }, 45_000],
    [{ 'retry-after': 'Sun, 06 Nov 1994 08:49:37 GMT' }, 0],
    [{ 'retry-after': '-5' }, undefined],
    [{ 'retry-after': 'soon' }, undefined],
    [{ 'retry-after': '' }, undefined],
    [{}, undefined],
  ])('parseRetryAfterMs parses %j as %s ms', (headers, expected) => {
    expect(parseRetryAfterMs((name) => headers[name], [])).toBe(expected);
  });

  test.each(MODELS)('%s fails immediately if the delay exceeds remainingMs', async (id) => {
    const { url } = await serveError(429, { message: 'Slow down.' }, { 'retry-after': '90' });
    const error = await captureRejection(generateReplyWithTimeout(60_000, { id, baseUrl: url }));
    expect(error).toMatchObject({ kind: 'throttled', retryable: false, message: expect.stringContaining('of 90 s') });
  });

  test("Gemini's retryDelay is read from the body", async () => {
    const violations = [{ quotaId: 'GenerateRequestsPerMinutePerProjectPerModel' }];
    const details = [{ violations }, { retryDelay: '0.05s' }];
    const { url } = await serveError(429, [{ error: { message: 'Check your plan and billing details.', details } }]);
    const error = await captureRejection(
      generateReplyWithTimeout(60_000, { id: 'gemini/gemini-3.8-flash', baseUrl: url }),
    );
    expect(error).toMatchObject({ kind: 'throttled', retryable: true, retryAfterMs: 50 });
  });

  test('a fallback model is called without waiting for the retry delay', async () => {
    const primaryServer = await serveError(429, {}, { 'retry-after': '3600' });
    const fallback = [{ id: 'compatible/b', baseUrl: (await startHttpServer(() => CHAT_REPLY)).url }];
    const { message } = await generateReply({ id: 'compatible/a', baseUrl: primaryServer.url, fallback });
    expect(message.model).toBe('compatible/b');
  });

  test('a run sends no request before the delay has elapsed', async () => {
    const server = await serveOneThrottledResponse(800, CHAT_REPLY);
    const { result } = await runAgent({ model: { id: 'compatible/a', baseUrl: server.url } });
    expect([result.status, server.requests.length]).toEqual(['succeeded', 2]);
  });

  test('a run whose timeout is shorter than the delay fails after one request', async () => {
    const server = await serveError(429, {}, { 'retry-after': '3600' });
    const { result } = await runAgent({ model: { id: 'compatible/a', baseUrl: server.url } });
    expect([result.error.code, server.requests.length]).toEqual(['model_throttled', 1]);
  });

  test('embeddings send no request before the delay has elapsed', async () => {
    const server = await serveOneThrottledResponse(1200, { data: [{ embedding: [1, 0] }] });
    const embeddings = { model: compileModelConfig({ id: 'compatible/embed', baseUrl: server.url }) };
    const options = { signal: new AbortController().signal, recordUsage() {}, maxRetryCount: 3 };
    expect(await embedTexts(['car'], 'query', embeddings, options)).toEqual([[1, 0]]);
    expect(server.requests).toHaveLength(2);
  });
});

describe('non-retryable errors', () => {
  const dailyQuota = [{ violations: [{ quotaId: 'GenerateRequestsPerDayPerProjectPerModel-FreeTier' }] }];
  test.each([
    [429, { message: 'You exceeded your current quota.', details: dailyQuota }, 'quota'],
    [429, { message: 'Quota exceeded for metric: requests, limit: 0, model: gemini-4-argon' }, 'quota'],
    [429, { message: 'Rate limit reached on requests per day (RPD): Limit 200.' }, 'quota'],
    [429, { message: 'Rate limit exceeded: free-models-per-day.' }, 'quota'],
    [429, { message: 'Your project has exceeded its monthly spending cap.' }, 'quota'],
    [429, { message: 'Insufficient balance or no resource package.' }, 'quota'],
    [429, { message: 'No.', code: 'project_spend_limit_exceeded' }, 'quota'],
    [429, { message: 'Request too large for m in organization o on tokens per min (TPM): Limit 30000.' }, 'quota'],
    [400, { message: 'No.', code: 'billing_hard_limit_reached' }, 'quota'],
    [400, { message: 'No.', code: 'model_decommissioned' }, 'access'],
    [500, { message: 'tools param requires --jinja flag' }, 'unavailable'],
    [501, { message: 'Not implemented.' }, 'unavailable'],
  ])('status %d with %j is classified as %s', async (status, error, kind) => {
    const { url } = await serveError(status, { error });
    expect(await captureRejection(generateReply({ id: 'compatible/a', baseUrl: url }))).toMatchObject({
      kind,
      retryable: false,
    });
  });

  test.each([
    ['ENOTFOUND', false],
    ['CERT_HAS_EXPIRED', false],
    ['DEPTH_ZERO_SELF_SIGNED_CERT', false],
    ['SELF_SIGNED_CERT_IN_CHAIN', false],
    ['UNABLE_TO_GET_ISSUER_CERT_LOCALLY', false],
    ['ERR_TLS_CERT_ALTNAME_INVALID', false],
    ['EAI_AGAIN', true],
    ['ECONNRESET', true],
    ['ECONNREFUSED', true],
  ])('for the network error %s, retryable is %s', (code, expected) => {
    const thrownError = new Error('Connection error', { cause: Object.assign(new Error('Failed'), { code }) });
    expect(toModelError(thrownError, compileModelConfig(CLAUDE)).retryable).toBe(expected);
  });

  test.each(MODELS)('%s reports a TLS handshake failure as non-retryable, and calls its fallback', async (id) => {
    const { url } = await startHttpServer(() => CHAT_REPLY);
    const model = { id, baseUrl: url.replace('http:', 'https:') };
    expect(await captureRejection(generateReply(model))).toMatchObject({ retryable: false });
    const { message } = await generateReply({ ...model, fallback: [{ id: 'compatible/b', baseUrl: url }] });
    expect(message.model).toBe('compatible/b');
  });
});

describe('idle timeout', () => {
  test.each([
    [{ id: CLAUDE }, 900_000, false, 300_000],
    [{ id: CLAUDE }, 180_000, false, 90_000],
    [{ id: CLAUDE }, 30_000, false, 60_000],
    [{ id: CLAUDE }, 30_000, true, 15_000],
    [{ id: CLAUDE, reasoning: 'high' }, 180_000, true, 600_000],
    [{ id: 'ollama/qwen3' }, 3_600_000, false, 600_000],
    [{ id: CLAUDE, idleTimeout: '12m' }, 900_000, true, 720_000],
  ])('computeIdleTimeoutMs(%j, %d, %s) returns %d', (model, remainingMs, hasFallback, expected) => {
    expect(computeIdleTimeoutMs(compileModelConfig(model), remainingMs, hasFallback)).toBe(expected);
  });

  test.each([
    [60_000, 60_000, 30_000],
    [60_000, 29_000, 30_000],
    [4000, 4000, 5000],
    [900_000, 30_000, 60_000],
  ])(
    'totalTimeoutMs %d and remainingMs %d result in %d ms without a fallback',
    (totalTimeoutMs, remainingMs, expected) => {
      expect(computeIdleTimeoutMs(compileModelConfig(CLAUDE), remainingMs, false, totalTimeoutMs)).toBe(expected);
    },
  );

  test.each(MODELS)('%s times out while waiting for headers or for a stream chunk', async (id) => {
    const firstChunk = id === CLAUDE ? encodeEventFrame('event', 'messageStart', { role: 'assistant' }) : ': open\n\n';
    for (const server of [
      await startHttpServer(() => {}),
      await startHttpServer((_, response) => void response.write(firstChunk)),
    ]) {
      const error = await captureRejection(generateReply({ id, baseUrl: server.url, idleTimeout: '200ms' }));
      expect(error).toMatchObject({ kind: 'timeout', retryable: true, message: expect.stringContaining('no data') });
    }
  });

  test('keep-alive comments extend a call beyond the idle timeout', async () => {
    const { url } = await startHttpServer(async (_, response) => {
      for (let count = 0; count < 30; count++) await sleep(100, response.write(': processing\n\n'));
      return response.end(
        encodeServerSentEvents([{ choices: [{ delta: { content: 'Fine.' }, finish_reason: 'stop' }] }]),
      );
    });
    const { message } = await generateReply({ id: 'compatible/a', baseUrl: url, idleTimeout: '2s' });
    expect(getMessageText(message)).toBe('Fine.');
  });

  test('a run calls the fallback after an idle timeout, and retries after status 503', async () => {
    const primaryServer = await startHttpServer(() => {});
    const fallbackServer = await startHttpServer((_, response) =>
      fallbackServer.requests.length > 1 ? CHAT_REPLY : sendJson(response, 503, {}),
    );
    const fallback = [{ id: 'compatible/b', baseUrl: fallbackServer.url }];
    const model = { id: 'compatible/a', baseUrl: primaryServer.url, idleTimeout: '300ms', fallback };
    const { result } = await runAgent({ model });
    expect([result.status, fallbackServer.requests.length]).toEqual(['succeeded', 2]);
  });
});

describe('streaming without a listener', () => {
  const message = { type: 'message', content: [{ type: 'output_text', text: 'Fine.' }] };
  test.each([
    [CLAUDE, CONVERSE_REPLY],
    ['anthropic/claude-sonnet-5-6', { content: [{ type: 'text', text: 'Fine.' }], stop_reason: 'end_turn', usage: {} }],
    ['openai/gpt-6-luna', { status: 'completed', output: [message] }],
    ['compatible/any', CHAT_REPLY],
  ])('%s parses a non-streamed reply to a streaming request, without resending the request', async (id, body) => {
    const server = await startHttpServer((_, response) => response.end(`\n ${JSON.stringify(body)}`));
    expect(getMessageText((await generateReply({ id, baseUrl: server.url })).message)).toBe('Fine.');
    expect(server.requests.map(({ url, body }) => /converse-stream|"stream":true/.test(url + body))).toEqual([true]);
  });

  test('a non-streamed Converse reply to a streamed request keeps its redacted reasoning', async () => {
    const content = [{ reasoningContent: { redactedContent: 'AAEC' } }, { text: 'Fine.' }];
    const server = await startHttpServer(() => ({
      ...CONVERSE_REPLY,
      output: { message: { role: 'assistant', content } },
    }));
    const { message } = await generateReply({ id: CLAUDE, baseUrl: server.url });
    expect(message.parts[0]).toEqual({ type: 'reasoning', replay: { redacted: 'AAEC' } });
  });

  test.each([
    [403, 'AccessDeniedException', 'User is not authorized to perform: bedrock:InvokeModelWithResponseStream'],
    [400, 'ValidationException', "This model doesn't support tool use in streaming mode."],
  ])('a stream that is rejected with %d %s is resent without streaming', async (status, type, message) => {
    const server = await startHttpServer(({ url }, response) =>
      url.endsWith('-stream') ? sendJson(response, status, { message }, { 'x-amzn-errortype': type }) : CONVERSE_REPLY,
    );
    expect(getMessageText((await generateReply({ id: CLAUDE, baseUrl: server.url })).message)).toBe('Fine.');
  });

  test('Llama on Bedrock is sent a non-streaming request if it has tools', async () => {
    const server = await startHttpServer(() => CONVERSE_REPLY);
    await generateReply({ id: 'bedrock/us.meta.llama3-3-70b-instruct-v1:0', baseUrl: server.url });
    expect(server.requests).toMatchObject([{ url: expect.stringMatching(/\/converse$/) }]);
  });
});

test('a native schema that Bedrock cannot compile is omitted from a second request', async () => {
  const server = await startHttpServer(({ body }, response) =>
    JSON.parse(body).outputConfig
      ? sendJson(response, 400, { message: 'Schema is too complex.' }, { 'x-amzn-errortype': 'ValidationException' })
      : CONVERSE_REPLY,
  );
  const schema = { type: 'object', properties: { summary: { type: 'string' } } };
  await generateReply({ id: 'bedrock/us.anthropic.claude-sonnet-5-6', baseUrl: server.url }, { answer: { schema } });
  expect(server.requests.map(({ body }) => 'outputConfig' in JSON.parse(body))).toEqual([true, false]);
});

describe('retired models', () => {
  test.each([
    ['openai/gpt-5', 'was retired on 2026-12-11'],
    ['openai/o3-2025-04-16', 'was retired on 2026-12-11'],
    ['openai/gpt-4o-mini', 'will be retired on 2027-01-14'],
    ['anthropic/claude-sonnet-4-5-20250929', 'was retired on 2026-11-30'],
    ['anthropic/claude-3-5-haiku-latest', 'was retired on 2026-02-19'],
  ])('%s %s', (model, expected) => {
    expect(describeRetirement(compileModelConfig(model), new Date('2027-01-01'))).toContain(expected);
  });

  test.each([
    'openai/gpt-5.4',
    'anthropic/claude-sonnet-4-6',
    'bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0',
    { id: 'openai/gpt-5', baseUrl: 'http://127.0.0.1:1/v1' },
  ])('describeRetirement returns undefined for %j', (model) => {
    expect(describeRetirement(compileModelConfig(model))).toBeUndefined();
  });

  test('the error for a missing model includes its retirement date', async () => {
    const { url } = await serveError(404, { error: { code: 'model_not_found', message: 'No such model.' } });
    expect((await captureRejection(generateReply('openai/gpt-5', { scriptedUrl: url }))).message).toContain(
      '2026-12-11',
    );
  });
});
