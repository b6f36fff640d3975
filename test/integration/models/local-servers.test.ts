/** Reproduces the behaviour of llama.cpp and Ollama on loopback servers. `npm run test:model` uses the real ones. */
import { describe, expect, test } from '@jest/globals';
import { createUserMessage, getMessageText } from '../../../lib/core/messages/messages.ts';
import { MODEL_MESSAGES } from '../../../lib/engine/model-messages.ts';
import { embedTexts } from '../../../lib/models/embeddings/embed.ts';
import { runAgent } from '../../support/agent.ts';
import { captureRejection, compileModelConfig, generateReply } from '../../support/models.ts';
import { createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const createReply = (message, promptTokenCount = 0, fields = {}) => ({
  choices: [{ message, finish_reason: 'stop' }],
  usage: { prompt_tokens: promptTokenCount, completion_tokens: 10 },
  ...fields,
});
const sendError = (response, status, message) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error: { message } }));
const parseBodies = (requests) => requests.filter(({ body }) => body).map(({ body }) => JSON.parse(body));

describe('native schema', () => {
  const properties = { title: { type: 'string', maxLength: 80 }, body: { type: 'string', maxLength: 5000 } };
  const answer = { schema: { type: 'object', required: ['title', 'body'], properties } };
  const content = '{"title":"a","body":"b"}';

  test('compatible/ sends the schema, with the length limits that a grammar supports', async () => {
    const { url, requests } = await startHttpServer(() => createReply({ content }));
    await generateReply({ id: 'compatible/local', baseUrl: url }, { answer });
    const { title, body } = parseBodies(requests)[0].response_format.json_schema.schema.properties;
    expect([title.maxLength, body.maxLength]).toEqual([80, undefined]);
  });

  test.each([400, 404, 500, 501, 502])(
    'a schema that is rejected with status %i is omitted from a second request',
    async (status) => {
      const { url, requests } = await startHttpServer(({ body }, response) =>
        JSON.parse(body).response_format ? sendError(response, status, 'Not supported') : createReply({ content }),
      );
      const { message } = await generateReply({ id: 'compatible/local', baseUrl: url }, { answer });
      expect(getMessageText(message)).toBe(content);
      expect(requests).toHaveLength(2);
    },
  );

  test.each([
    { status: 400, kind: 'invalid_request', requestCount: 2 },
    { status: 429, kind: 'throttled', requestCount: 1 },
  ])('a persistent status $status fails after $requestCount request(s)', async ({ status, kind, requestCount }) => {
    const { url, requests } = await startHttpServer((_, response) => sendError(response, status, 'No'));
    expect(await captureRejection(generateReply({ id: 'compatible/local', baseUrl: url }, { answer }))).toMatchObject({
      kind,
    });
    expect(requests).toHaveLength(requestCount);
  });

  test('an empty reply is retried without the schema, and usage includes both calls', async () => {
    const { url } = await startHttpServer(({ body }) =>
      createReply(JSON.parse(body).response_format ? { content: '', reasoning_content: content } : { content }, 50),
    );
    const { message, usage } = await generateReply({ id: 'compatible/local', baseUrl: url }, { answer });
    expect([getMessageText(message), usage.modelCalls, usage.inputTokens]).toEqual([content, 2, 100]);
  });

  test.each([
    ['^[0-9]{3}$', true],
    ['^\\d{3}$', false],
    ['i-[0-9a-f]+', false],
  ])('the request includes the pattern %s: %s', async (pattern, isSent) => {
    const { url, requests } = await startHttpServer(() => createReply({ content: '{"id":"123"}' }));
    const schema = { type: 'object', required: ['id'], properties: { id: { type: 'string', pattern } } };
    await generateReply({ id: 'compatible/local', baseUrl: url }, { answer: { schema } });
    expect('pattern' in parseBodies(requests)[0].response_format.json_schema.schema.properties.id).toBe(isSent);
  });

  test('a truncated structured output is omitted from the repair request', async () => {
    const responses = [
      createReply({ content: 'Prose.' }),
      { choices: [{ message: { content: '{"title":"again again' }, finish_reason: 'length' }] },
      createReply({ content }),
    ];
    const { url, requests } = await startHttpServer(() => responses.shift());
    const { result } = await runAgent({ model: { id: 'compatible/local', baseUrl: url }, output: answer });
    expect(result.output).toEqual(JSON.parse(content));
    expect(requests[2].body).not.toContain('again again');
  });
});

test("a reply that only repeats the loop's instruction is not accepted as the answer", async () => {
  const script = createReplyScript(
    createToolCallReply('calculator', { expression: '1+1' }),
    { text: MODEL_MESSAGES.lastRound },
    { text: 'Two.' },
  );
  const { result } = await runAgent({ tools: { calculator: null }, limits: { maxSteps: 1 } }, { script });
  expect(result).toMatchObject({ status: 'succeeded', text: 'Two.' });
});

test('a copy of the output schema is not accepted as the output', async () => {
  const schema = { type: 'object', properties: { city: { type: 'string' } } };
  const script = createReplyScript({ json: schema }, { json: { city: 'Paris' } });
  const { result } = await runAgent({ output: { schema } }, { script });
  expect(result.output).toEqual({ city: 'Paris' });
});

describe('Responses', () => {
  const output = [{ type: 'message', content: [{ type: 'output_text', text: 'Once upon' }] }];

  test('an earlier reply is sent with the type "message"', async () => {
    const { url, requests } = await startHttpServer(() => ({ status: 'completed', output }));
    const model = { id: 'openai/local', baseUrl: url };
    const { message } = await generateReply(model);
    await generateReply(model, { messages: [createUserMessage('Go.'), message, createUserMessage('And then?')] });
    expect(parseBodies(requests)[1].input[1]).toMatchObject({ type: 'message', role: 'assistant' });
  });

  test.each([
    { usage: { output_tokens: 16, total_tokens: 100 }, stop: 'truncated' },
    { usage: { output_tokens: 15, total_tokens: 1024 }, stop: 'truncated' },
    { usage: { output_tokens: 15, total_tokens: 100 }, stop: 'done' },
  ])('a completed response with usage $usage has the stop reason $stop', async ({ usage, stop }) => {
    const { url } = await startHttpServer(() => ({ status: 'completed', output, usage }));
    const model = { id: 'openai/local', baseUrl: url, maxOutputTokens: 16, contextWindow: 1024 };
    expect(await generateReply(model)).toMatchObject({ stop });
  });
});

describe('silent input truncation', () => {
  const task = 'word '.repeat(1000);
  const OLLAMA_FIELDS = { system_fingerprint: 'fp_ollama' };
  const serveOllama = (responses, { name = 'local:latest', fitsContext = () => true } = {}) =>
    startHttpServer(({ url, body }, response) => {
      if (url === '/api/ps') return { models: [{ name, context_length: 2048 }] };
      if (url !== '/api/chat') return responses.shift();
      return fitsContext(JSON.parse(body))
        ? {}
        : sendError(response, 400, 'the input length exceeds the context length');
    });

  test('fails the run, discards the reply and counts its usage', async () => {
    const { url } = await startHttpServer(() => createReply({ content: 'Wrong.' }, 512));
    const { result } = await runAgent({ model: { id: 'compatible/local', baseUrl: url }, task });
    expect(result).toMatchObject({
      status: 'failed',
      text: '',
      error: { code: 'context_full', message: expect.stringContaining('counted 512 tokens') },
      usage: { inputTokens: 512, modelCalls: 1 },
    });
  });

  test.each([0, 1000])('accepts a reply with %i prompt tokens for 1,000 words', async (promptTokenCount) => {
    const { url } = await startHttpServer(() => createReply({ content: 'Right.' }, promptTokenCount));
    const { result } = await runAgent({ model: { id: 'compatible/local', baseUrl: url }, task });
    expect(result.status).toBe('succeeded');
  });

  test.each([
    { promptTokenCount: 2048, status: 'failed' },
    { promptTokenCount: 2039, status: 'failed' },
    { promptTokenCount: 2038, status: 'succeeded' },
  ])(
    'Ollama: $promptTokenCount prompt tokens and 10 output tokens in a 2,048-token context result in status $status',
    async ({ promptTokenCount, status }) => {
      const { url } = await serveOllama([createReply({ content: 'Maybe.' }, promptTokenCount, OLLAMA_FIELDS)]);
      const { result } = await runAgent({ model: { id: 'ollama/local', baseUrl: url }, task });
      expect(result.status).toBe(status);
    },
  );

  test.each(['local:latest', 'alias:latest'])(
    'Ollama, with %s loaded: a later prompt that exceeds the context length fails the run',
    async (name) => {
      const call = { id: 'a', function: { name: 'calculator', arguments: '{"expression":"1+1"}' } };
      const responses = [{ tool_calls: [call] }, { content: 'Wrong.' }].map((message) =>
        createReply(message, 1500, OLLAMA_FIELDS),
      );
      const fitsContext = ({ messages, truncate }) => truncate !== false || messages.at(-1).role !== 'tool';
      const { url } = await serveOllama(responses, { name, fitsContext });
      const { result } = await runAgent({
        model: { id: 'ollama/local', baseUrl: url },
        task,
        tools: { calculator: null },
      });
      expect(result).toMatchObject({
        status: 'failed',
        text: '',
        error: { code: 'context_full', message: expect.stringContaining('OLLAMA_CONTEXT_LENGTH') },
        usage: { modelCalls: 2 },
      });
    },
  );

  test('Ollama: no request is sent to /api/chat for a short prompt', async () => {
    const { url, requests } = await serveOllama([createReply({ content: 'Right.' }, 20, OLLAMA_FIELDS)]);
    await generateReply({ id: 'ollama/local', baseUrl: url });
    expect(requests.map((request) => request.url)).not.toContain('/api/chat');
  });

  test.each([
    [
      'omits earlier reasoning',
      { prompt_tokens: 30 },
      [
        createUserMessage('Go.'),
        { role: 'assistant', model: 'compatible/local', parts: [{ type: 'text', text: `<think>${task}</think>Hi.` }] },
        createUserMessage('More.'),
      ],
    ],
    [
      'counts cached tokens separately',
      { prompt_tokens: 12, prompt_tokens_details: { cached_tokens: 990 } },
      [createUserMessage(task)],
    ],
    ['estimates prompt_tokens from the text length', { prompt_tokens: 500 }, [createUserMessage('7'.repeat(2000))]],
  ])('accepts the reply of a server that %s', async (_name, usage, messages) => {
    const { url } = await startHttpServer(() => createReply({ content: 'Right.' }, 0, { usage }));
    expect((await generateReply({ id: 'compatible/local', baseUrl: url }, { messages })).stop).toBe('done');
  });

  test("usage includes a fallback's discarded reply", async () => {
    const { url } = await startHttpServer(({ body }, response) => {
      const promptTokenCount = { short: 300, long: 1000 }[JSON.parse(body).model];
      return promptTokenCount ? createReply({ content: 'Hi.' }, promptTokenCount) : sendError(response, 429, 'Busy');
    });
    const [primaryModel, ...fallback] = ['busy', 'short', 'long'].map((name) => ({
      id: `compatible/${name}`,
      baseUrl: url,
    }));
    const { usage } = await generateReply({ ...primaryModel, fallback }, { messages: [createUserMessage(task)] });
    expect(usage).toMatchObject({ modelCalls: 2, inputTokens: 1300 });
  });

  test("usage includes an llm tool's discarded reply", async () => {
    const call = { id: 'a', function: { name: 'ask', arguments: '{}' } };
    const responses = [
      createReply({ tool_calls: [call] }, 100),
      createReply({ content: 'Wrong.' }, 300),
      createReply({ content: 'Done.' }, 100),
    ];
    const { url } = await startHttpServer(() => responses.shift());
    const model = { id: 'compatible/local', baseUrl: url };
    const { result } = await runAgent({
      model,
      tools: { ask: { type: 'llm', model, prompt: task, parameters: { type: 'object' } } },
    });
    expect(result.usage).toMatchObject({ modelCalls: 3, inputTokens: 500 });
  });
});

describe('an embedding input that is too long', () => {
  const embedTextsWithLimit = async (texts, maxChars) => {
    const { url } = await startHttpServer(({ body }, response) => {
      const { input } = JSON.parse(body);
      return input.some((text) => text.length > maxChars)
        ? sendError(response, 500, 'input (600 tokens) is too large to process')
        : { data: input.map((text, index) => ({ index, embedding: [text.length] })) };
    });
    const model = compileModelConfig({ id: 'compatible/local', baseUrl: url });
    return embedTexts(texts, 'document', { model }, { signal: new AbortController().signal, recordUsage: () => {} });
  };

  test('is truncated, and the other texts in its batch are unchanged', async () => {
    expect(await embedTextsWithLimit(['a'.repeat(500), 'b'.repeat(1600), 'c'], 1000)).toEqual([[500], [900], [1]]);
  });

  test('fails if the server rejects every length', async () => {
    await expect(embedTextsWithLimit(['a'.repeat(500)], 0)).rejects.toThrow('too large to process');
  });
});
