import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { join } from 'node:path';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { createUserMessage, getMessageCalls, getMessageText } from '../../../lib/core/messages/messages.ts';
import { createTempDirectory } from '../../support/files.ts';
import {
  captureRejection,
  compileModelConfig,
  encodeEventFrame,
  encodeServerSentEvents,
  generateReply,
  TEST_API_KEY,
  toHistoryMessages,
} from '../../support/models.ts';
import { startHttpServer } from '../../support/server.ts';

const NOVA = 'bedrock/us.amazon.nova-2-lite-v1:0';
const CHAT_REPLY = { choices: [{ message: { content: 'Fine.' }, finish_reason: 'stop' }] };
const CONVERSE_REPLY = {
  output: { message: { role: 'assistant', content: [{ text: 'Fine.' }] } },
  stopReason: 'end_turn',
  usage: { inputTokens: 1, outputTokens: 1 },
};
const onDelta = () => {};

const originalEnv = { ...process.env };
afterEach(() => {
  for (const name of Object.keys(process.env)) if (!(name in originalEnv)) delete process.env[name];
  Object.assign(process.env, originalEnv);
});

const serveBody = (body, status = 200, type = 'text/event-stream') =>
  startHttpServer((_, response) => response.writeHead(status, { 'content-type': type }).end(body));
const createChunk = (delta, finish_reason = null) => ({ choices: [{ delta, finish_reason }] });

const firstFrame = encodeEventFrame('event', 'contentBlockDelta', { contentBlockIndex: 0, delta: { text: 'Half' } });

describe('API keys and base URLs', () => {
  test('OpenAI uses OPENAI_BASE_URL', async () => {
    const server = await startHttpServer(() => ({ status: 'completed', output: [] }));
    process.env.OPENAI_BASE_URL = `${server.url}/v1`;
    await generateReply('openai/gpt-4o', { getSecret: async (name) => `${name}-value\n` });
    expect(server.requests).toMatchObject([
      { url: '/v1/responses', headers: { authorization: 'Bearer openai-api-key-value' } },
    ]);
  });

  test.each(['ollama/qwen3', 'compatible/any', 'gemini/gemini-3.5-flash'])(
    '%s is sent no value from the OPENAI_* variables',
    async (id) => {
      const [server, otherServer] = await Promise.all([
        startHttpServer(() => CHAT_REPLY),
        startHttpServer(() => CHAT_REPLY),
      ]);
      for (const name of ['API_KEY', 'ADMIN_KEY', 'ORG_ID', 'PROJECT_ID']) process.env[`OPENAI_${name}`] = 'private';
      Object.assign(process.env, { OPENAI_CUSTOM_HEADERS: 'x-gateway: private', OPENAI_BASE_URL: otherServer.url });
      await generateReply({ id, baseUrl: server.url });
      expect(JSON.stringify(server.requests)).not.toContain('private');
      expect(server.requests[0].headers.authorization).toBe(
        id.startsWith('gemini') ? `Bearer ${TEST_API_KEY}` : undefined,
      );
    },
  );

  test.each(['openai/gpt-4o', 'anthropic/claude-sonnet-5', 'gemini/gemini-3.5-flash'])(
    '%s masks an API key in an error message',
    async (id) => {
      const { url } = await serveBody(
        JSON.stringify({ error: { message: `Bad key ${TEST_API_KEY}` } }),
        401,
        'application/json',
      );
      const error = await captureRejection(generateReply({ id, baseUrl: url }));
      expect(error).toMatchObject({
        kind: 'auth',
        message: expect.stringContaining(`secret ${id.split('/')[0]}-api-key`),
      });
      expect(error.stack).not.toContain(TEST_API_KEY);
    },
  );

  test.each([
    [() => Promise.reject(new Error('Set OPENAI_API_KEY.')), /needs an API key. Set OPENAI_API_KEY/],
    [async () => 'two\nlines', /Store only the key/],
  ])('a missing or invalid secret fails with kind auth before any request', async (getSecret, message) => {
    const server = await startHttpServer(() => ({}));
    const error = await captureRejection(generateReply({ id: 'openai/gpt-4o', baseUrl: server.url }, { getSecret }));
    expect([error.kind, error.message, server.requests]).toEqual(['auth', expect.stringMatching(message), []]);
  });

  test('a refused connection to Ollama suggests ollama serve', async () => {
    const closedServer = createServer();
    await once(closedServer.listen(0, '127.0.0.1'), 'listening');
    const baseUrl = `http://127.0.0.1:${closedServer.address().port}`;
    await once(closedServer.close(), 'close');
    expect((await captureRejection(generateReply({ id: 'ollama/qwen3', baseUrl }))).message).toContain('ollama serve');
  });
});

describe('Bedrock environment variables', () => {
  const credentialsEnv = { AWS_REGION: 'eu-west-1', AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret' };

  /** A client reads its environment variables once, so each case reloads the modules. */
  async function generateReplyWithEnv(env, model = NOVA) {
    Object.assign(process.env, env);
    jest.resetModules();
    const { createModel } = await import('../../../lib/models/create-model.ts');
    const request = { system: '', messages: [createUserMessage('Go.')], tools: [], cacheKey: '' };
    return createModel(compileModelConfig(model), {}).generate(request, { signal: new AbortController().signal });
  }

  test('uses AWS_PROFILE and an HTTP/1.1 endpoint', async () => {
    const server = await startHttpServer(() => CONVERSE_REPLY);
    const config = '[profile work]\nregion=ap-south-1\naws_access_key_id=work\naws_secret_access_key=secret';
    const AWS_CONFIG_FILE = join(createTempDirectory({ config }), 'config');
    await generateReplyWithEnv({ AWS_CONFIG_FILE, AWS_PROFILE: 'work', AWS_ENDPOINT_URL_BEDROCK_RUNTIME: server.url });
    expect(server.requests).toMatchObject([
      { headers: { authorization: expect.stringMatching(/work\/\d+\/ap-south-1/) } },
    ]);
  });

  test("uses an HTTP/2 endpoint and the region of the model's ARN", async () => {
    const arn = 'arn:aws:bedrock:us-west-2:111122223333:provisioned-model/abc';
    let receivedHeaders = {};
    const server = createHttp2Server((request, response) => {
      receivedHeaders = request.headers;
      request.resume().on('end', () => response.end(JSON.stringify(CONVERSE_REPLY)));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const endpoint = { AWS_ENDPOINT_URL_BEDROCK_RUNTIME: `http://127.0.0.1:${server.address().port}` };
    const reply = await generateReplyWithEnv({ ...credentialsEnv, ...endpoint }, `bedrock/${arn}`).finally(() =>
      server.close(),
    );
    expect(getMessageText(reply.message)).toBe('Fine.');
    expect(receivedHeaders).toMatchObject({
      ':path': `/model/${encodeURIComponent(arn)}/converse-stream`,
      authorization: expect.stringContaining('us-west-2'),
    });
  });

  test.each([
    [{ AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret' }, 'Set AWS_REGION'],
    [{ AWS_REGION: 'eu-west-1' }, 'aws sso login'],
  ])('with only %j, fails with a suggestion', async (env, suggestion) => {
    const { url } = await startHttpServer(() => CONVERSE_REPLY);
    const error = await captureRejection(generateReplyWithEnv({ ...env, AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url }));
    expect(error).toMatchObject({ kind: 'auth', message: expect.stringContaining(suggestion) });
  });
});

describe('invalid responses', () => {
  const messageStart = {
    type: 'message_start',
    message: { content: [], stop_reason: null, usage: { input_tokens: 1 } },
  };
  const firstChunks = [
    [NOVA, firstFrame],
    ['anthropic/claude-sonnet-5', encodeServerSentEvents([messageStart])],
    ['openai/gpt-4o', encodeServerSentEvents([{ type: 'response.output_text.delta', delta: 'Half' }])],
    ['ollama/qwen3', encodeServerSentEvents([createChunk({ content: 'Half' })])],
  ];

  test.each(firstChunks)(
    '%s fails with kind unavailable for an incomplete stream, a closed connection or an HTML response',
    async (model, firstChunk) => {
      const endedServer = await serveBody(firstChunk);
      const disconnectingServer = await startHttpServer(
        (_, response) => void response.write(firstChunk, () => response.destroy()),
      );
      const htmlServer = await serveBody('<html>Bad gateway</html>', 502, 'text/html');
      const emptyServer = await startHttpServer(() => ({}));
      for (const options of [
        { scriptedUrl: endedServer.url, onDelta },
        { scriptedUrl: disconnectingServer.url, onDelta },
        { scriptedUrl: htmlServer.url },
        { scriptedUrl: emptyServer.url },
      ]) {
        expect(await captureRejection(generateReply(model, options))).toMatchObject({
          name: 'ModelError',
          kind: 'unavailable',
        });
      }
    },
  );

  test.each(firstChunks)('%s times out when the signal aborts during an idle stream', async (model, firstChunk) => {
    const abortController = new AbortController();
    const { url } = await startHttpServer(
      (_, response) => void response.write(firstChunk, () => setTimeout(() => abortController.abort(), 50)),
    );
    expect(
      (await captureRejection(generateReply(model, { scriptedUrl: url, onDelta, signal: abortController.signal })))
        .kind,
    ).toBe('timeout');
  });

  const createExceptionStream = (name, message) =>
    Buffer.concat([firstFrame, encodeEventFrame('exception', name, { message })]);
  test.each([
    [NOVA, 'throttled', createExceptionStream('throttlingException', 'Too many tokens, please wait.')],
    [NOVA, 'quota', createExceptionStream('throttlingException', 'Too many tokens per day, please wait.')],
    [NOVA, 'unavailable', createExceptionStream('modelStreamErrorException', 'Broke.')],
    [NOVA, 'invalid_request', createExceptionStream('validationException', 'Wrong.')],
    [
      'anthropic/claude-sonnet-5',
      'unavailable',
      encodeServerSentEvents([messageStart, { type: 'error', error: { type: 'overloaded_error' } }]),
    ],
    [
      'openai/gpt-4o',
      'throttled',
      encodeServerSentEvents([{ type: 'response.failed', response: { error: { code: 'rate_limit_exceeded' } } }]),
    ],
    ...['bio_policy', 'misalignment_policy_violation', 'invalid_image', 'image_too_large'].map((code) => [
      'openai/gpt-4o',
      'invalid_request',
      encodeServerSentEvents([{ type: 'response.failed', response: { error: { code, message: 'No.' } } }]),
    ]),
    ['ollama/qwen3', 'throttled', encodeServerSentEvents([{ error: { code: 429, message: 'Slow down.' } }])],
  ])('%s classifies an error event in a stream as %s', async (model, kind, body) => {
    expect(
      (await captureRejection(generateReply(model, { scriptedUrl: (await serveBody(body)).url, onDelta }))).kind,
    ).toBe(kind);
  });

  test('a response with status in_progress fails with kind unavailable', async () => {
    const { url } = await startHttpServer(() => ({ status: 'in_progress', output: [] }));
    expect((await captureRejection(generateReply('openai/gpt-4o', { scriptedUrl: url }))).kind).toBe('unavailable');
  });

  const serveToolCall = (input) =>
    serveBody(
      `{"output":{"message":{"content":[{"toolUse":{"name":"lookup","input":${input}}}]}},"stopReason":"tool_use","usage":{}}`,
      200,
      'application/json',
    );

  test('parses a large integer in Converse call arguments as a bigint, and a long decimal as a number', async () => {
    const input = '{"id":12345678901234567890,"shares":[0.1234567890123456789012]}';
    const { message } = await generateReply(NOVA, { scriptedUrl: (await serveToolCall(input)).url });
    expect(getMessageCalls(message)[0].input).toEqual({ id: 12345678901234567890n, shares: [0.12345678901234568] });
  });

  test('a reply that is nested too deeply for the SDK to parse is not retryable', async () => {
    const { url } = await serveToolCall('['.repeat(1e5) + ']'.repeat(1e5));
    const error = await captureRejection(generateReply(NOVA, { scriptedUrl: url }));
    expect(error).toMatchObject({ retryable: false, message: expect.stringContaining('nested too deeply') });
  });

  test('the stop reason pause_turn is reported as truncated', async () => {
    const { url } = await startHttpServer(() => ({ content: [], stop_reason: 'pause_turn', usage: {} }));
    expect((await generateReply('anthropic/claude-sonnet-5', { scriptedUrl: url })).stop).toBe('truncated');
  });

  test('a streamed item that is truncated at the output limit is kept', async () => {
    const reasoningItem = { type: 'reasoning', id: 'r', summary: [], encrypted_content: 'signed' };
    const output = [reasoningItem, { type: 'message', content: [{ type: 'output_text', text: 'Half' }] }];
    const { url } = await serveBody(
      encodeServerSentEvents([
        { type: 'response.output_item.done', output_index: 0, item: reasoningItem },
        { type: 'response.incomplete', response: { status: 'incomplete', output } },
      ]),
    );
    const { stop, message } = await generateReply('openai/gpt-5', { scriptedUrl: url, onDelta });
    expect([stop, getMessageText(message)]).toEqual(['truncated', 'Half']);
  });

  test("a fallback's text is not appended to the deltas of a failed stream", async () => {
    const failingServer = await serveBody(encodeServerSentEvents([createChunk({ content: 'Half' })]));
    const fallbackServer = await serveBody(encodeServerSentEvents([createChunk({ content: 'Fine.' }, 'stop')]));
    const model = {
      id: 'ollama/a',
      baseUrl: failingServer.url,
      fallback: [{ id: 'ollama/b', baseUrl: fallbackServer.url }],
    };
    const deltas = [];
    const reply = await generateReply(model, { onDelta: (text) => deltas.push(text) });
    expect([getMessageText(reply.message), deltas]).toEqual(['Fine.', ['Half']]);
  });
});

describe('compatible servers', () => {
  const createCallChunk = (fields, ip) =>
    createChunk({ tool_calls: [{ ...fields, function: { name: 'lookup', arguments: ip ? `{"ip":"${ip}"}` : '' } }] });

  test.each([
    [
      'share an index',
      [createCallChunk({ index: 0, id: 'x' }, 'a'), createCallChunk({ index: 0, id: 'y' }, 'b')],
      [{ ip: 'a' }, { ip: 'b' }],
    ],
    [
      'have no index or id',
      [createCallChunk({ id: '' }, 'a'), createCallChunk({ id: '' }, 'b')],
      [{ ip: 'a' }, { ip: 'b' }],
    ],
    ['repeat their name', [createCallChunk({ index: 0, id: 'x' }), createCallChunk({ index: 0 }, 'a')], [{ ip: 'a' }]],
    ['have no arguments', [createCallChunk({ index: 0, id: 'x' })], [{}]],
  ])('assembles the arguments of call deltas that %s', async (_, chunks, inputs) => {
    const { url } = await serveBody(encodeServerSentEvents([...chunks, createChunk({}, 'stop')]));
    const reply = await generateReply('ollama/qwen3', { scriptedUrl: url, onDelta });
    expect([reply.stop, getMessageCalls(reply.message).map(({ input }) => input)]).toEqual(['tools', inputs]);
  });

  test("Gemini's signature is sent back only to the model that issued it", async () => {
    const extra_content = { google: { thought_signature: 'signed' } };
    const server = await serveBody(
      encodeServerSentEvents([createCallChunk({ id: '', extra_content }, 'a'), createChunk({}, 'stop')]),
    );
    const options = { scriptedUrl: server.url, onDelta };
    const messages = [
      createUserMessage('Go.'),
      ...toHistoryMessages(await generateReply('gemini/gemini-3.5-flash', options)),
    ];
    await generateReply('gemini/gemini-3.5-flash', { ...options, messages });
    await generateReply('gemini/gemini-3.8-flash', { ...options, messages });
    expect(JSON.parse(server.requests[1].body).messages[2].tool_calls[0].extra_content).toEqual(extra_content);
    expect(server.requests[2].body).toContain('"thought_signature":"skip_thought_signature_validator"');
  });

  test.each([
    [400, 'Please pass a valid API key', 'auth'],
    [429, 'You exceeded your current quota. Please retry in 20s', 'throttled'],
  ])("Gemini's error %s is parsed from a JSON array", async (code, message, kind) => {
    const { url } = await serveBody(JSON.stringify([{ error: { code, message } }]), code, 'application/json');
    const error = await captureRejection(generateReply('gemini/gemini-3.5-flash', { scriptedUrl: url }));
    expect(error).toMatchObject({ kind, message: expect.stringContaining(`: ${message}.`) });
  });
});
