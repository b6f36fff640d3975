import { describe, expect, test } from '@jest/globals';
import { ToolError } from '../../../../lib/tools/tool-runner.ts';
import { callTool, runAgent } from '../../../support/agent.ts';
import { createTextBlock, createTool, startMcpServer } from '../../../support/mock-mcp-server.ts';

const ID = 7615917337495251231n;
const createResult = (texts, structuredContent) => ({ content: texts.map(createTextBlock), structuredContent });
const getOutput = async (result, options) =>
  (await startMcpServer({ 'tools/call': { result } }, options)).callFirstTool();
const callWriteTool = ({ definition }) => callTool(definition, {}, { name: 'srv', tool: 'srv_act' });

describe.each([
  { era: 'legacy', isStreamed: false },
  { era: 'legacy', isStreamed: true },
  { era: 'modern', isStreamed: false },
  { era: 'modern', isStreamed: true },
])('a server with %j', (options) => {
  test('receives and returns 64-bit integers exactly', async () => {
    const result = createResult([`{"ids": [${ID}, -${ID}]}`], { ids: [ID, -ID] });
    const server = await startMcpServer({ 'tools/call': { result } }, options);
    expect(await server.callFirstTool({ filter: { ids: [ID] } })).toEqual({ ids: [ID, -ID] });
    expect(server.requests.at(-1).body).toContain(`"arguments":{"filter":{"ids":[${ID}]}}`);
  });

  test('may send null for any optional field of a result', async () => {
    const content = [{ ...createTextBlock('done'), annotations: null, _meta: null }, null];
    const result = { content, structuredContent: null, isError: null, resultType: null, _meta: null };
    expect(await getOutput(result, options)).toBe('done');
  });
});

test('preserves a 64-bit id from a fixed value to the server, and from the server to the model', async () => {
  const inputSchema = { type: 'object', properties: { id: { type: 'integer' } } };
  const server = await startMcpServer({
    'tools/list': { result: { tools: [createTool('act', { inputSchema, outputSchema: inputSchema })] } },
    'tools/call': ({ params }) => ({ result: { structuredContent: params.arguments } }),
  });
  const srv = { ...server.definition, effect: 'read', fixed: { id: '{{context.id}}' } };
  const script = { replies: [{ calls: [{ tool: 'srv_act', input: {} }] }, { text: 'Done.' }] };
  const { requests } = await runAgent({ tools: { srv } }, { script, context: { id: ID } });
  expect(requests[1].results).toMatchObject([{ text: `{"id":${ID}}` }]);
});

describe('a nonconforming result', () => {
  const file = { file: 'file_1', mediaType: 'application/octet-stream', bytes: 3 };
  test.each([
    [null, null],
    [{}, null],
    ['done', 'done'],
    [{ content: null }, null],
    [{ content: 'done', isError: 'false' }, 'done'],
    [{ content: createTextBlock('done') }, 'done'],
    [{ content: ['a', { text: 'b' }, createTextBlock(null)] }, 'a\nb'],
    [{ content: [createTextBlock({ id: 1 })] }, { id: 1 }],
    [{ structuredContent: { id: 1 } }, { id: 1 }],
    [{ id: 1, isError: false }, { id: 1 }],
    [{ content: [], toolResult: { id: 1 } }, { toolResult: { id: 1 } }],
    [{ content: [], structured_content: { is_error: 1 }, is_error: false }, { is_error: 1 }],
    [{ content: [{ type: 'image', data: 'data:image/png;base64,YWJj' }] }, { ...file, name: 'image-1' }],
    [{ content: [{ type: 'json', json: [1], annotations: {} }] }, { type: 'json', json: [1] }],
    [{ content: [{ type: 'image', url: 'a.png', data: null }] }, { type: 'image', url: 'a.png' }],
    [{ content: [{ type: 'image', data: 'YWJj', mimeType: null }] }, { ...file, name: 'image-1' }],
    [{ content: [{ type: 'resource', resource: { text: null, blob: 'YWJj' } }] }, { ...file, name: 'resource-1' }],
    [{ content: [{ type: 'resource_link', uri: 'a:b', name: null }] }, { uri: 'a:b' }],
  ])('%j returns %j', async (result, expected) => {
    expect(await getOutput(result)).toEqual(expected);
  });

  test.each([
    ['application/json', (text) => `[${text}]`],
    ['text/plain', (text) => text],
    ['application/json', (text) => `event: message\r\ndata: ${text}\r\n\r\n`],
    ['application/x-ndjson', (text) => `{"jsonrpc":"2.0","method":"notifications/progress"}\n${text}\n`],
    ['text/event-stream', (text) => text.replaceAll(',', ',\n')],
    ['text/event-stream', (text) => `data: ${text}`],
    ['text/event-stream', (text) => `data: ping\n\ndata: {"id":99,"result":{}}\r\n\r\ndata: ${text}\r\n\r\n`],
  ])('is parsed from a nonstandard body with content type %s', async (type, formatBody) => {
    const server = await startMcpServer({
      'tools/call': ({ id }, response) =>
        response
          .setHeader('content-type', type)
          .end(formatBody(JSON.stringify({ jsonrpc: '2.0', id, result: createResult(['done']) }))),
    });
    expect(await server.callFirstTool()).toBe('done');
  });

  test.each([{ error: {} }, { error: { code: 0, message: '', data: null } }, { method: 'tools/call' }])(
    'is accepted when the response also contains %j',
    async (fields) => {
      const server = await startMcpServer({ 'tools/call': { result: createResult(['done']), ...fields } });
      expect(await server.callFirstTool()).toBe('done');
    },
  );

  test.each([
    ['Disk full', { result: { content: 'Disk full', is_error: true } }],
    ['Disk full', { result: { content: 'Disk full', IsError: true } }],
    ['Disk full', { result: {}, error: { code: 0, message: 'Disk full' } }],
    ['returned no result', { result: null, error: {} }],
  ])('throws "%s" for %j', async (message, reply) => {
    await expect((await startMcpServer({ 'tools/call': reply })).callFirstTool()).rejects.toThrow(message);
  });

  test('results in status "ok" for a write', async () => {
    const result = { content: [{ type: 'video', id: 7 }], structuredContent: null, isError: null };
    expect(await callWriteTool(await startMcpServer({ 'tools/call': { result } }))).toMatchObject({
      status: 'ok',
      output: { type: 'video', id: 7 },
    });
  });
});

describe('a value in both text blocks and structuredContent', () => {
  test.each([
    [['a long answer'], { result: 'a long answer' }, 'a long answer'],
    [['42'], { result: '42' }, '42'],
    [['42'], { result: 42 }, 42],
    [['1.0'], { result: 1 }, 1],
    [['false'], { result: false }, false],
    [[''], { result: '' }, ''],
    [[], { result: null }, null],
    [[], { result: [] }, []],
    [['["a","b"]'], { result: ['a', 'b'] }, ['a', 'b']],
    [['a', '{\n  "y": 2, "x": 1\n}'], { result: ['a', null, [{ x: 1, y: 2 }]] }, ['a', null, [{ x: 1, y: 2 }]]],
    [['{"result": 5}'], { result: 5 }, { result: 5 }],
    [['text'], { content: 'text' }, { content: 'text' }],
    [['text'], { stdout: 'text', exitCode: 0 }, { stdout: 'text', exitCode: 0 }],
    [['text'], 'text', 'text'],
    [['0'], 0, 0],
    [['text'], {}, 'text'],
    [['text'], '', 'text'],
    [['{}'], {}, {}],
    [['[1]'], [1], [1]],
    [['text'], { result: [{ type: 'text', text: 'text', annotations: null }] }, 'text'],
    [['5', 'Cached.'], { result: 5 }, [5, 'Cached.']],
    [['Found one.'], { result: 5 }, [{ result: 5 }, 'Found one.']],
  ])('text blocks %j with structuredContent %j return %j', async (texts, structuredContent, expected) => {
    expect(await getOutput(createResult(texts, structuredContent))).toEqual(expected);
  });

  test('an image that is duplicated in structuredContent is returned once, as a file', async () => {
    const content = [{ type: 'image', data: 'YWJj', mimeType: 'image/png' }];
    expect(await getOutput({ content, structuredContent: { content } })).toMatchObject({ name: 'image-1.png' });
  });
});

test('an x-mcp-header integer beyond 2^53 is copied to its header', async () => {
  const createHeaderSchema = (header) => ({ type: 'integer', 'x-mcp-header': header });
  const properties = {
    small: createHeaderSchema('Small'),
    nested: { type: 'object', properties: { id: createHeaderSchema('Id') } },
  };
  const tools = [createTool('act', { inputSchema: { type: 'object', properties } })];
  const server = await startMcpServer({ 'tools/list': { result: { tools } } }, { era: 'modern' });
  await server.callFirstTool({ small: 7, nested: { id: ID } });
  expect(server.requests.at(-1).headers).toMatchObject({ 'mcp-param-small': '7', 'mcp-param-id': String(ID) });
});

test.each([
  ['application/json', (json) => json],
  ['text/event-stream', (json) => `data: ${json}\n\n`],
])("Python's NaN and Infinity in %s are parsed as strings", async (contentType, formatBody) => {
  const result = String.raw`{"structuredContent":{"a":NaN,"b":[-Infinity],"c":"\" NaN"}}`;
  const server = await startMcpServer({
    'tools/call': ({ id }, response) =>
      response.setHeader('content-type', contentType).end(formatBody(`{"id":${id},"result":${result}}`)),
  });
  expect(await server.callFirstTool()).toEqual({ a: 'NaN', b: ['-Infinity'], c: '" NaN' });
});

test("a legacy server's nonstandard resultType is ignored", async () => {
  expect(await getOutput({ ...createResult(['done']), resultType: 'success' })).toBe('done');
});

test.each([
  ['JSON text', createResult(['{"ok":true}']), 'ok'],
  ['structuredContent with plain text', createResult(['Created.'], { ok: true }), 'ok'],
  ['JSON text that FastMCP wraps', createResult(['{"ok":true}'], { result: '{"ok":true}' }), 'ok'],
  ['a rejection', createResult(['No such project.'], { ok: false, error: 'not_found' }), 'error'],
  ['a partial write', createResult([], { ok: false, created: [1] }), 'unknown'],
  ['only plain text', createResult(['Created.']), 'unknown'],
])('a write with successIf that returns %s has the expected status', async (_name, result, status) => {
  const { definition, listReceivedMessages } = await startMcpServer({ 'tools/call': { result } });
  expect((await callWriteTool({ definition: { ...definition, successIf: 'ok' } })).status).toBe(status);
  expect(listReceivedMessages('tools/call')).toHaveLength(1);
});

describe('outputSchema', () => {
  const outputSchema = {
    type: 'object',
    properties: { id: { type: 'integer' }, result: { type: 'string' }, at: { type: 'string', format: 'date-time' } },
  };
  const startServer = (result) =>
    startMcpServer({
      'tools/list': { result: { tools: [createTool('act', { outputSchema })] } },
      'tools/call': { result },
    });

  test.each([
    [createResult([], { id: 1 }), { id: 1 }],
    [createResult(['text'], { result: 'text' }), 'text'],
    [createResult(['text']), 'text'],
    [createResult(['5'], { result: 5 }), 5],
  ])('with %j returns %j', async (result, expected) => {
    expect(await (await startServer(result)).callFirstTool()).toEqual(expected);
  });

  test('a write whose result violates the schema has status "ok", its output and a warning', async () => {
    expect(await callWriteTool(await startServer(createResult([], { id: 'T-1' })))).toMatchObject({
      status: 'ok',
      output: { id: 'T-1' },
      responseMetadata: { warning: expect.stringMatching(/outputSchema: id: must be integer/) },
    });
  });

  test('the format keyword is not validated', async () => {
    const trace = await callWriteTool(await startServer(createResult([], { at: '2026-01-01T00:00:00' })));
    expect([trace.status, trace.responseMetadata]).toEqual(['ok', undefined]);
  });
});

describe('input_required', () => {
  const createInputRequiredResponse = (fields) => ({ result: { resultType: 'input_required', ...fields } });
  const startServer = (replies, era = 'modern') =>
    startMcpServer(
      { 'tools/call': (_message, _response, requestCount) => replies[requestCount - 1] ?? replies.at(-1) },
      { era },
    );
  const completeResponse = { result: createResult(['done']) };

  test('is continued with the latest requestState and the same arguments', async () => {
    const server = await startServer([
      createInputRequiredResponse({ requestState: 'a' }),
      createInputRequiredResponse({ requestState: '' }),
      completeResponse,
    ]);
    expect(await server.callFirstTool({ n: 1 })).toBe('done');
    expect(
      server.listReceivedMessages('tools/call').map(({ params }) => [params.arguments, params.requestState]),
    ).toEqual([
      [{ n: 1 }, undefined],
      [{ n: 1 }, 'a'],
      [{ n: 1 }, ''],
    ]);
  });

  test('is not assumed for a complete result that has a requestState', async () => {
    const server = await startServer([{ result: { ...completeResponse.result, requestState: 'a' } }]);
    expect(await server.callFirstTool()).toBe('done');
    expect(server.listReceivedMessages('tools/call')).toHaveLength(1);
  });

  const inputRequiredResponse = createInputRequiredResponse({ requestState: 'a' });
  test.each([
    ['after 10 rounds', 10, [inputRequiredResponse]],
    ['Expired', 2, [inputRequiredResponse, { error: { code: -32602, message: 'Expired' } }]],
    ['neither `requestState` nor', 1, [createInputRequiredResponse({ requestState: null })]],
    [
      'requires a response to roots/list',
      1,
      [createInputRequiredResponse({ requestState: 'a', inputRequests: { a: { method: 'roots/list' } } })],
    ],
    ['`resultType` "task"', 1, [{ result: { resultType: 'task' } }]],
    ['`resultType` "input_required"', 1, [inputRequiredResponse], 'legacy'],
  ])('fails with "%s" after %d requests, and not with a ToolError', async (message, requestCount, replies, ...era) => {
    const server = await startServer(replies, ...era);
    const error = await server.callFirstTool().catch((caughtError) => caughtError);
    expect(error.message).toContain(message);
    expect(error).not.toBeInstanceOf(ToolError);
    expect(server.listReceivedMessages('tools/call')).toHaveLength(requestCount);
  });

  test('cancels an elicitation, and the write has status "unknown"', async () => {
    const inputRequests = { confirm: { method: 'elicitation/create', params: { message: 'Delete all?' } } };
    const server = await startServer([
      createInputRequiredResponse({ inputRequests }),
      { result: createResult(['Aborted.']) },
    ]);
    expect(await callWriteTool(server)).toMatchObject({
      status: 'unknown',
      output: expect.stringMatching(/"Delete all\?".*Aborted/),
    });
    expect(server.listReceivedMessages('tools/call')[1].params.inputResponses).toEqual({
      confirm: { action: 'cancel' },
    });
  });
});
