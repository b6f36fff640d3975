/** Tests the parsing of tool calls, 64-bit integers, usage and refusals in each wire protocol. */
import { describe, expect, test } from '@jest/globals';
import { createUserMessage, getMessageCalls, getMessageText } from '../../../lib/core/messages/messages.ts';
import { stringifyJson } from '../../../lib/core/util/json.ts';
import { computeCostUsd, NO_TOKENS } from '../../../lib/models/cost.ts';
import { deployAgent, runAgent } from '../../support/agent.ts';
import { encodeEventFrame, encodeServerSentEvents, generateReply } from '../../support/models.ts';
import { createHttpTool, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { PROTOCOLS } from '../properties/protocols.ts';

const [BEDROCK, ANTHROPIC, OPENAI, CHAT] = Object.keys(PROTOCOLS);
const LARGE_ID = 7615917337495251231n;

const sendJson = (response, body) => response.setHeader('content-type', 'application/json').end(stringifyJson(body));

async function generateUnstreamedReply(model, body, request) {
  const { url } = await startHttpServer((_, response) => sendJson(response, body));
  return generateReply(model, { scriptedUrl: url, ...request });
}

async function generateStreamedReply(model, body) {
  const { url } = await startHttpServer((_, response) => response.end(body));
  return generateReply(model, { scriptedUrl: url, onDelta: () => {} });
}

const listInputs = ({ message }) => getMessageCalls(message).map(({ input }) => input);
const toChunks = (deltas) => [
  ...deltas.map(([index, id, name, text]) => ({
    choices: [{ delta: { tool_calls: [{ index, id, function: { name, arguments: text } }] } }],
  })),
  { choices: [{ delta: {}, finish_reason: 'tool_calls' }] },
];

const [ARGUMENTS_A, ARGUMENTS_B] = ['{"ip":"a"}', '{"ip":"b"}'];
const TOOL_NAME = 'lookup';

describe('Chat Completions deltas', () => {
  test.each([
    ['a duplicate with a new index', [0, 'x', TOOL_NAME, ARGUMENTS_A], [1, 'x', TOOL_NAME, ARGUMENTS_A]],
    ['a duplicate with the same index', [0, 'x', TOOL_NAME, ARGUMENTS_A], [0, 'x', TOOL_NAME, ARGUMENTS_A]],
    ['a duplicate with no id', [0, 'x', TOOL_NAME, ARGUMENTS_A], [0, null, TOOL_NAME, ARGUMENTS_A]],
    ['a placeholder with another index', [0, 'x', TOOL_NAME, ''], [1, 'x', TOOL_NAME, ARGUMENTS_A]],
    ['a placeholder and a repeated name', [0, 'x', TOOL_NAME, '{}'], [0, null, TOOL_NAME, ARGUMENTS_A]],
    ['a name repeated in the last delta', [0, 'x', TOOL_NAME, ARGUMENTS_A], [0, null, TOOL_NAME, '']],
    ['an id for each fragment', [0, 'x', TOOL_NAME, '{"ip"'], [0, 'y', null, ':"a"'], [0, 'z', TOOL_NAME, '}']],
    ['an index for each fragment', [0, 'x', TOOL_NAME, '{"ip"'], [1, null, null, ':"a"'], [2, 'x', TOOL_NAME, '}']],
    ['an id in a later delta', [0, null, TOOL_NAME, '{"ip"'], [0, 'x', null, ':"a"}']],
    ['a name in fragments', [0, 'x', 'look', ''], [0, null, 'up', ARGUMENTS_A]],
    ['a name in a later delta', [0, 'x', null, ARGUMENTS_A], [0, null, TOOL_NAME, '']],
    ['arguments that are encoded twice', [0, 'x', TOOL_NAME, JSON.stringify(ARGUMENTS_A)]],
  ])('with %s are assembled into one call', async (_name, ...deltas) => {
    const { message } = await generateStreamedReply(CHAT, encodeServerSentEvents(toChunks(deltas)));
    expect(getMessageCalls(message)).toMatchObject([{ id: 'x', name: TOOL_NAME, input: { ip: 'a' } }]);
  });

  test.each([
    [
      'one id and two indexes',
      [0, 'x', TOOL_NAME, ''],
      [1, 'x', TOOL_NAME, ''],
      [0, null, null, ARGUMENTS_A],
      [1, null, null, ARGUMENTS_B],
    ],
    ['one id and one index', [0, 'x', TOOL_NAME, ARGUMENTS_A], [0, 'x', TOOL_NAME, ARGUMENTS_B]],
    [
      'two ids and no index',
      [null, 'x', TOOL_NAME, '{"ip"'],
      [null, 'x', null, ':"a"}'],
      [null, 'y', TOOL_NAME, ARGUMENTS_B],
    ],
    [
      'two ids and no index, interleaved',
      [null, 'x', TOOL_NAME, ''],
      [null, 'y', TOOL_NAME, ''],
      [null, 'x', null, ARGUMENTS_A],
      [null, 'y', null, ARGUMENTS_B],
    ],
    [
      'two ids and one index, interleaved',
      [0, 'x', TOOL_NAME, '{"ip"'],
      [0, 'y', TOOL_NAME, '{"ip"'],
      [0, 'x', null, ':"a"}'],
      [0, 'y', null, ':"b"}'],
    ],
    ['no id and one index', [0, null, TOOL_NAME, ARGUMENTS_A], [0, null, TOOL_NAME, ''], [0, null, null, ARGUMENTS_B]],
  ])('with %s are assembled into two calls', async (_name, ...deltas) => {
    expect(listInputs(await generateStreamedReply(CHAT, encodeServerSentEvents(toChunks(deltas))))).toEqual([
      { ip: 'a' },
      { ip: 'b' },
    ]);
  });

  test('a last chunk that contains the full message does not duplicate the text', async () => {
    const lastChunk = { choices: [{ message: { content: 'Hello.' }, finish_reason: 'stop' }] };
    const { message } = await generateStreamedReply(
      CHAT,
      encodeServerSentEvents([{ choices: [{ delta: { content: 'Hel' } }] }, lastChunk]),
    );
    expect(getMessageText(message)).toBe('Hello.');
  });
});

describe.each([BEDROCK, ANTHROPIC, CHAT])('argument fragments of %s', (model) => {
  const readInputs = async (fragments) =>
    listInputs(
      await generateStreamedReply(
        model,
        PROTOCOLS[model].buildStream([{ type: 'call', fragments }], (lists) => lists.flat()),
      ),
    );

  test.each([
    [['{}', ARGUMENTS_A]],
    [[ARGUMENTS_A, '{}']],
    [['{}', '{"ip"', ':"a"}']],
    [['{"ip"', ':"a"}', ARGUMENTS_A]],
    [['{"i', '{"ip":"', ARGUMENTS_A]],
    [[ARGUMENTS_A + ARGUMENTS_A]],
  ])('%j are parsed as one object', async (fragments) => {
    expect(await readInputs(fragments)).toEqual([{ ip: 'a' }]);
  });

  test.each([[['{}', '{"ip":"a']], [[ARGUMENTS_A, '{"ip":"a","n']], [[ARGUMENTS_A, ARGUMENTS_B]]])(
    '%j are returned as an unparsed string',
    async (fragments) => {
      expect(await readInputs(fragments)).toEqual([expect.any(String)]);
    },
  );
});

describe('a 64-bit integer in arguments', () => {
  const input = { ids: [LARGE_ID, -LARGE_ID] };
  const tool_calls = [{ index: 0, id: 'x', function: { name: TOOL_NAME, arguments: input } }];
  const toolUse = { type: 'tool_use', id: 'x', name: TOOL_NAME, input };
  const toEvents = (...events) => events.map((event) => `data: ${stringifyJson(event)}\n\n`).join('');

  test.each([
    [BEDROCK, { output: { message: { content: [{ toolUse: { name: TOOL_NAME, input } }] } }, stopReason: 'tool_use' }],
    [ANTHROPIC, { content: [toolUse], stop_reason: 'tool_use' }],
    [
      OPENAI,
      { status: 'completed', output: [{ type: 'function_call', name: TOOL_NAME, arguments: stringifyJson(input) }] },
    ],
    [CHAT, { choices: [{ message: { tool_calls } }] }],
  ])('is exact in a non-streamed reply of %s', async (model, body) => {
    expect(listInputs(await generateUnstreamedReply(model, body))).toEqual([input]);
  });

  test.each(Object.entries(PROTOCOLS))('is exact in a stream of %s', async (model, protocol) => {
    const fragments = stringifyJson(input).match(/.{1,9}/g);
    const body = protocol.buildStream([{ type: 'call', fragments }], (lists) => lists.flat());
    expect(listInputs(await generateStreamedReply(model, body))).toEqual([input]);
  });

  test.each([
    [CHAT, toEvents({ choices: [{ delta: { tool_calls }, finish_reason: 'stop' }] })],
    [
      ANTHROPIC,
      toEvents(
        { type: 'content_block_start', index: 0, content_block: toolUse },
        { type: 'message_delta', delta: { stop_reason: 'tool_use' } },
      ),
    ],
  ])('is exact when %s streams an object', async (model, body) => {
    expect(listInputs(await generateStreamedReply(model, body))).toEqual([input]);
  });
});

describe('usage', () => {
  const blocks = [{ type: 'text', fragments: ['word '.repeat(70)] }];
  const messages = [createUserMessage('word '.repeat(700))];

  describe.each([undefined, null, {}])('that is %j', (usage) => {
    test.each(Object.entries(PROTOCOLS))('is estimated for %s', async (id, protocol) => {
      const model = { id, price: { input: 50, output: 100 } };
      const reply = await generateUnstreamedReply(
        model,
        { ...protocol.buildResponseBody(blocks), usage },
        { messages },
      );
      expect(reply.usage.inputTokens).toBeGreaterThan(1000);
      expect(reply.usage.outputTokens).toBe(100);
      expect(reply.usage.costUsd).toBeGreaterThan(0.06);
    });
  });

  test('a reported token count is kept, and a count of 0 is estimated', async () => {
    const body = { ...PROTOCOLS[CHAT].buildResponseBody(blocks), usage: { prompt_tokens: 7, completion_tokens: 0 } };
    expect((await generateUnstreamedReply(CHAT, body)).usage).toMatchObject({ inputTokens: 7, outputTokens: 100 });
  });

  test('a cost below 1e-9 USD is not rounded to 0', () => {
    expect(
      computeCostUsd({ ...NO_TOKENS, inputTokens: 1 }, { input: 1e-4, output: 0, cacheRead: 0, cacheWrite: 0 }),
    ).toBe(1e-9);
  });
});

describe('stop reasons', () => {
  const stop_details = { category: 'cyber', explanation: 'Exploit code.' };
  const createModelRefusal = (reason) => ({ source: 'model', reason });
  const createChatResponse = (finish_reason, message = {}) => ({ choices: [{ message, finish_reason }] });

  test.each([
    [ANTHROPIC, { content: [], stop_reason: 'refusal', stop_details }, createModelRefusal('cyber: Exploit code.')],
    [ANTHROPIC, { content: [], stop_reason: 'refusal', stop_details: null }, { source: 'model' }],
    [BEDROCK, { stopReason: 'content_filtered' }, createModelRefusal('content_filtered')],
    [BEDROCK, { stopReason: 'guardrail_intervened' }, { source: 'guardrail' }],
    [
      OPENAI,
      { output: [{ type: 'message', content: [{ type: 'refusal', refusal: 'No.' }] }] },
      createModelRefusal('No.'),
    ],
    [
      OPENAI,
      { status: 'incomplete', incomplete_details: { reason: 'content_filter' }, output: [] },
      createModelRefusal('content_filter'),
    ],
    [CHAT, createChatResponse('stop', { refusal: 'No.' }), createModelRefusal('No.')],
    [
      CHAT,
      createChatResponse('content_filter: PROHIBITED_CONTENT'),
      createModelRefusal('content_filter: PROHIBITED_CONTENT'),
    ],
    [CHAT, createChatResponse('SAFETY'), createModelRefusal('SAFETY')],
  ])('%s: %j has the stop reason refused', async (model, body, refusal) => {
    expect(await generateUnstreamedReply(model, body)).toMatchObject({ stop: 'refused', refusal });
  });

  test.each([
    [ANTHROPIC, encodeServerSentEvents([{ type: 'message_delta', delta: { stop_reason: 'refusal', stop_details } }])],
    [
      BEDROCK,
      encodeEventFrame('event', 'messageStop', {
        stopReason: 'content_filtered',
        additionalModelResponseFields: { stop_details },
      }),
    ],
  ])('%s: a streamed refusal includes stop_details in its reason', async (model, body) => {
    expect((await generateStreamedReply(model, body)).refusal).toEqual(createModelRefusal('cyber: Exploit code.'));
  });

  test.each([
    encodeEventFrame('event', 'messageStop', { stopReason: 'schema_enforcement_failed' }),
    encodeEventFrame('exception', 'modelStreamErrorException', { message: 'schema_enforcement_failed' }),
  ])('a schema enforcement failure on Bedrock has the stop reason malformed (%#)', async (body) => {
    expect((await generateStreamedReply(BEDROCK, body)).stop).toBe('malformed');
  });

  test.each([
    [CHAT, createChatResponse('MAX_TOKENS')],
    [OPENAI, { status: 'completed', output: [{ type: 'function_call', name: TOOL_NAME, status: 'incomplete' }] }],
  ])('%s: %j has the stop reason truncated', async (model, body) => {
    expect((await generateUnstreamedReply(model, body)).stop).toBe('truncated');
  });
});

describe('in an agent run', () => {
  const properties = {
    id: { type: 'integer' },
    days: { type: 'integer', default: 7 },
    tags: { type: 'array', items: { type: 'string' } },
    note: { type: 'string' },
  };
  const parameters = { type: 'object', required: ['id'], properties };

  /** Each of `messages` is the model's next reply, and the last one is repeated. */
  async function serveModel(...messages) {
    const { url } = await startHttpServer((_, response) =>
      sendJson(response, { choices: [{ message: messages.length > 1 ? messages.shift() : messages[0] }] }),
    );
    return { id: 'compatible/m', baseUrl: url };
  }

  test('null and JSON-encoded arguments of a call in reply text are conformed to the schema', async () => {
    const { url, requests } = await startHttpServer(() => ({}));
    const content = `<tool_call>{"name":"t","arguments":{"id":"5","days":null,"note":null,"tags":"[\\"x\\",\\"y\\"]"}}</tool_call>`;
    const model = await serveModel({ content }, { content: '<think>a</think>Done.' });
    const { result } = await runAgent({ model, tools: { t: createHttpTool(`${url}/m/{id}`, { parameters }) } });
    const { pathname, searchParams } = new URL(requests[0].url, url);
    searchParams.sort();
    expect([result.text, pathname, `${searchParams}`]).toEqual(['Done.', '/m/5', 'days=7&tags=x&tags=y']);
  });

  test.each([{}, { redact: ['password'] }])('an approval shows the conformed arguments, with %j', async (settings) => {
    const call = { id: 'a', function: { name: 't', arguments: '{"id":"5","days":null,"tags":"[\\"x\\"]"}' } };
    const model = await serveModel({ tool_calls: [call] });
    const { url } = await startHttpServer(() => ({}));
    const tools = { t: createHttpTool(url, { method: 'POST', parameters }) };
    const { result } = await runAgent({ model, tools, ...settings }, { input: { password: 'hunter2-hunter2' } });
    expect(result.pending[0].input).toEqual({ id: 5, days: 7, tags: ['x'] });
  });

  test('a streamed write that is sent twice is executed once', async () => {
    const { url, requests } = await startHttpServer(() => ({}));
    const streams = [
      toChunks([
        [0, 'a', 't', '{"id":1}'],
        [1, 'a', 't', '{"id":1}'],
      ]),
      [{ choices: [{ delta: { content: 'Done.' }, finish_reason: 'stop' }] }],
    ];
    const server = await startHttpServer((_, response) => response.end(encodeServerSentEvents(streams.shift())));
    const agent = await deployAgent({
      model: { id: 'compatible/m', baseUrl: server.url },
      tools: { t: createHttpTool(url, { method: 'POST', approval: 'never', parameters }) },
    });
    expect(listToolCalls(await agent.runUntilEndOrPause({ stream: true }))).toMatchObject([{ status: 'ok' }]);
    expect(requests).toHaveLength(1);
  });

  test('a valid answer that has the shape of a call is returned as the output', async () => {
    const output = { name: 'calculator', arguments: { expression: '1+1' } };
    const model = await serveModel({ content: JSON.stringify(output) });
    const fields = { name: 'string', arguments: 'object' };
    const { result } = await runAgent({ model, tools: { calculator: null }, output: { fields } });
    expect([result.output, listToolCalls(result)]).toEqual([output, []]);
  });

  test('an answer with an unescaped Windows path is requested again', async () => {
    const model = await serveModel(
      { content: '{"path":"C:\\temp\\new"}' },
      { content: '{"path":"C:\\temp\\new"}' },
      { content: '{"path":"C:\\\\temp\\\\new"}' },
    );
    const { result } = await runAgent({ model, output: { fields: { path: 'string' } } });
    expect(result.output).toEqual({ path: 'C:\\temp\\new' });
  });

  test('a write with an unescaped Windows path is sent only once it is corrected', async () => {
    const { url, requests } = await startHttpServer(() => ({}));
    const createCall = (note) => ({
      tool_calls: [{ id: 'a', function: { name: 't', arguments: `{"id":1,"note":"${note}"}` } }],
    });
    const model = await serveModel(createCall(String.raw`C:\temp\new`), createCall(String.raw`C:\\temp\\new`), {
      content: 'Done.',
    });
    const tools = { t: createHttpTool(url, { method: 'POST', approval: 'never', parameters }) };
    await runAgent({ model, tools });
    expect(requests.map(({ body }) => JSON.parse(body).note)).toEqual([String.raw`C:\temp\new`]);
  });

  test('a write with an unescaped Windows path in a JSON-encoded list is not sent', async () => {
    const { url, requests } = await startHttpServer(() => ({}));
    const createCall = (path) => ({
      content: `<tool_call><function=t><parameter=paths>["${path}"]</parameter></function></tool_call>`,
    });
    const model = await serveModel(createCall(String.raw`C:\temp`), createCall(String.raw`C:\\temp`), {
      content: 'Done.',
    });
    const parameters = { type: 'object', properties: { paths: { type: 'array', items: { type: 'string' } } } };
    await runAgent({ model, tools: { t: createHttpTool(url, { method: 'POST', approval: 'never', parameters }) } });
    expect(requests.map(({ body }) => JSON.parse(body).paths)).toEqual([[String.raw`C:\temp`]]);
  });

  test('the cost of a run is null if its model has no price', async () => {
    const { result } = await runAgent({ model: 'bedrock/zai.glm-4.7' }, { script: { replies: [{ text: 'Done.' }] } });
    expect(result.usage).toMatchObject({ modelCalls: 1, costUsd: null });
  });

  test('maxCostUsd stops a run whose server reports no usage', async () => {
    const calls = [1, 2, 3, 4, 5].map((callNumber) => ({
      tool_calls: [
        { id: `c${callNumber}`, function: { name: 'calculator', arguments: `{"expression":"${callNumber}"}` } },
      ],
    }));
    const model = { ...(await serveModel(...calls, { content: 'Done.' })), price: { input: 50, output: 100 } };
    const { result } = await runAgent({
      model,
      task: 'word '.repeat(2000),
      tools: { calculator: null },
      limits: { maxCostUsd: 0.3 },
    });
    expect(result).toMatchObject({ status: 'incomplete', stopReason: 'budget' });
  });
});
