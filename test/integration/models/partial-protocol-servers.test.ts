/** Tests servers that implement only a subset of their protocol. Every call requests streaming. */
import { once } from 'node:events';
import { expect, test } from '@jest/globals';
import { getMessageText } from '../../../lib/core/messages/messages.ts';
import { resolveArguments } from '../../../lib/engine/policy/arguments.ts';
import { captureRejection, encodeServerSentEvents, generateReply, lookupTool } from '../../support/models.ts';
import { startHttpServer } from '../../support/server.ts';
import { PROTOCOLS } from '../properties/protocols.ts';

const [BEDROCK, ANTHROPIC, OPENAI, CHAT] = Object.keys(PROTOCOLS);
const BLOCKS = [{ type: 'text', fragments: ['Fine.'] }];
const JSON_HEADERS = { 'content-type': 'application/json' };
const PARTIAL_STREAM = encodeServerSentEvents([{ choices: [{ delta: { content: 'Half' } }] }]);

const createStream = (modelId) => PROTOCOLS[modelId].buildStream(BLOCKS, (lists) => lists.flat());
const generateStreamedReply = (modelId, { url }) => generateReply(modelId, { scriptedUrl: url, onDelta: () => {} });
const isStreamingRequest = ({ url, body }) => /converse-stream|"stream":true/.test(url + body);

test.each([ANTHROPIC, OPENAI, CHAT])(
  '%s parses an event stream with content-type application/json',
  async (modelId) => {
    const server = await startHttpServer((_, response) =>
      response.writeHead(200, JSON_HEADERS).end(createStream(modelId)),
    );
    expect(getMessageText((await generateStreamedReply(modelId, server)).message)).toBe('Fine.');
  },
);

test.each([ANTHROPIC, OPENAI, CHAT])('%s closes a connection that stays open after the last event', async (modelId) => {
  const lastEvent = modelId === CHAT ? 'data: [DONE]\n\n' : encodeServerSentEvents([{ type: 'message_stop' }]);
  let closePromise: Promise<unknown> | undefined;
  const server = await startHttpServer((_, response) => {
    closePromise = once(response, 'close');
    response.write(createStream(modelId) + lastEvent);
  });
  expect(getMessageText((await generateStreamedReply(modelId, server)).message)).toBe('Fine.');
  await closePromise;
});

test('parses a non-streamed reply that has a byte order mark and both `message` and an empty `delta`', async () => {
  const choices = [{ delta: { content: '' }, message: { content: 'Fine.' } }];
  const server = await startHttpServer((_, response) => response.end(`\ufeff${JSON.stringify({ choices })}`));
  expect([getMessageText((await generateStreamedReply(CHAT, server)).message), server.requests.length]).toEqual([
    'Fine.',
    1,
  ]);
});

test.each([
  [CHAT, 501, '{"error":{"message":"Streaming is not implemented"}}'],
  [CHAT, 200, `${PARTIAL_STREAM}data: [DONE]\n\n`],
  [BEDROCK, 404, 'Not found'],
])('%s is retried without streaming after %d %j', async (modelId, status, body) => {
  const server = await startHttpServer((request, response) =>
    isStreamingRequest(request) ? response.writeHead(status).end(body) : PROTOCOLS[modelId].buildResponseBody(BLOCKS),
  );
  const { message } = await generateStreamedReply(modelId, server);
  expect([getMessageText(message), server.requests.map(isStreamingRequest)]).toEqual(['Fine.', [true, false]]);
});

test.each(Object.keys(PROTOCOLS))('%s reports an HTML response as a non-retryable error', async (modelId) => {
  const server = await startHttpServer((_, response) => response.end('<!doctype html>'));
  const error = await captureRejection(generateStreamedReply(modelId, server));
  expect(error).toMatchObject({ retryable: false, message: expect.stringContaining('Check baseUrl') });
});

test('assembles the text of a Responses stream from deltas if `output` is empty', async () => {
  const events = [
    { type: 'response.output_text.delta', delta: 'Fine.' },
    { type: 'response.completed', response: { status: 'completed', output: [] } },
  ];
  const server = await startHttpServer((_, response) => response.end(encodeServerSentEvents(events)));
  expect(getMessageText((await generateStreamedReply(OPENAI, server)).message)).toBe('Fine.');
});

test('parses string token counts as numbers', async () => {
  const usage = { prompt_tokens: '100', completion_tokens: '5' };
  const server = await startHttpServer(() => ({ choices: [{ message: { content: 'Fine.' } }], usage }));
  expect((await generateStreamedReply(CHAT, server)).usage).toMatchObject({ inputTokens: 100, outputTokens: 5 });
});

test('reports an "Unexpected endpoint" error with status 200 as non-retryable', async () => {
  const server = await startHttpServer(() => ({ error: 'Unexpected endpoint or method. (POST /chat/completions)' }));
  expect((await captureRejection(generateStreamedReply(CHAT, server))).retryable).toBe(false);
});

test('classifies HTTP 400 as invalid_request when the tool name in its message contains rate_limit', async () => {
  const body = JSON.stringify({ error: { message: "Invalid schema for function 'get_rate_limit'" } });
  const server = await startHttpServer((_, response) => response.writeHead(400, JSON_HEADERS).end(body));
  expect((await captureRejection(generateStreamedReply(OPENAI, server))).kind).toBe('invalid_request');
});

test('reports usage and cost for a stream that ends prematurely', async () => {
  const { url } = await startHttpServer((_, response) => response.end(PARTIAL_STREAM));
  const error = await captureRejection(
    generateReply({ id: 'compatible/m', baseUrl: url, price: { input: 0, output: 1e6 } }),
  );
  expect(error).toMatchObject({ retryable: true, usage: { outputTokens: 2, costUsd: 2 } });
});

test('resolveArguments returns the backslash hint for an invalid JSON escape sequence', () => {
  expect(resolveArguments(lookupTool, '{"ip":"C:\\Users"}', {})).toEqual({
    validationErrors: [expect.stringContaining('Write each backslash')],
  });
});
