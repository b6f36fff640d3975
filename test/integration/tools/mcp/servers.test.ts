import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describe, expect, test } from '@jest/globals';
import { cancelRun } from '../../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { toUniqueToolName } from '../../../../lib/tools/names.ts';
import { callTool, deployAgent, runAgent } from '../../../support/agent.ts';
import { startHttpServer } from '../../../support/server.ts';
import { waitUntil } from '../../../support/wait-until.ts';

const createTool = (name, properties = {}, overrides = {}) => ({
  name,
  inputSchema: { type: 'object', properties },
  ...overrides,
});
const createTextResponse = (text) => ({ result: { content: [{ type: 'text', text }] } });
const startEventStream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
const matchFailure = (status, pattern) => ({ status, output: expect.stringMatching(pattern) });

/**
 * Starts a server that lists one tool per page. `onCall` returns a JSON-RPC response, or writes the response
 * itself. `onGet` handles the session's event stream, and the resumption of a stream. Each request awaits
 * `beforeRequest`.
 */
async function startPagedServer(
  onCall,
  tools = [createTool('act')],
  onGet = (_request, response) => response.writeHead(405).end(),
  beforeRequest = (): unknown => undefined,
) {
  const { url, port, requests } = await startHttpServer(async (request, response) => {
    await beforeRequest();
    const message = JSON.parse(request.body || '{}');
    if (request.method === 'GET') return onGet(request, response);
    if (message.id === undefined) return response.writeHead(202).end();
    response.setHeader('mcp-session-id', 'one');
    const page = Number(message.params?.cursor ?? 0);
    const replies = {
      initialize: () => ({
        result: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'x', version: '1' } },
      }),
      'tools/list': () => ({
        result: { tools: tools.slice(page, page + 1), nextCursor: tools[page + 1] && String(page + 1) },
      }),
      'tools/call': () => onCall(message, response),
    };
    const reply = await (replies[message.method] ?? (() => ({ error: { code: -32601, message: 'No' } })))();
    return reply?.result || reply?.error ? { jsonrpc: '2.0', id: message.id, ...reply } : undefined;
  });
  const listReceivedMessages = (method) =>
    requests.map(({ body }) => JSON.parse(body || '{}')).filter((message) => message.method === method);
  return { definition: { type: 'mcp', url, allowPrivate: true }, port, requests, listReceivedMessages };
}

const callActTool = (server, definition = {}, options = {}) =>
  callTool({ ...server.definition, ...definition }, {}, { name: 'srv', tool: 'srv_act', ...options });

function runAgentWithTools(tools, calls = [], options = {}) {
  const replies = [...(calls.length > 0 ? [{ calls }] : []), { text: 'Done.' }];
  return runAgent({ tools }, { script: { replies }, ...options });
}

describe('discovery', () => {
  test("reads every page, and maps long, invalid and colliding names to the server's names", async () => {
    const names = ['a.b', 'a/b', `${'long'.repeat(20)}_one`, `${'long'.repeat(20)}_two`];
    const server = await startPagedServer(
      ({ params }) => createTextResponse(params.name),
      names.map((name) => createTool(name)),
    );
    const usedNames = new Set();
    for (const name of names) usedNames.add(toUniqueToolName(`srv_${name}`, usedNames));
    const calls = [...usedNames].map((tool) => ({ tool, input: {} }));
    const { result } = await runAgentWithTools({ srv: { ...server.definition, approval: 'never' } }, calls);
    expect(result.steps[0].toolCalls.map((call) => call.output)).toEqual(names);
  });

  test('offers only the allowed tools', async () => {
    const server = await startPagedServer(() => createTextResponse('ok'), [createTool('act'), createTool('other')]);
    const { result, requests } = await runAgentWithTools({ srv: { ...server.definition, allow: ['other'] } }, [
      { tool: 'srv_act', input: {} },
    ]);
    expect(JSON.stringify(requests[0])).toContain('srv_other');
    expect(JSON.stringify(requests[0])).not.toContain('srv_act');
    expect(result.steps[0].toolCalls[0].status).toBe('error');
    expect(server.listReceivedMessages('tools/call')).toEqual([]);
  });

  test.each([
    [undefined, undefined, 'waiting'],
    [{ readOnlyHint: true }, undefined, 'succeeded'],
    [{ readOnlyHint: true }, 'write', 'waiting'],
    [undefined, 'read', 'succeeded'],
  ])('with annotations %j and effect %s, results in run status %s', async (annotations, effect, status) => {
    const server = await startPagedServer(() => createTextResponse('ok'), [createTool('act', {}, { annotations })]);
    const { result } = await runAgentWithTools({ srv: { ...server.definition, ...(effect && { effect }) } }, [
      { tool: 'srv_act', input: {} },
    ]);
    expect(result.status).toBe(status);
  });

  test.each([
    [{ allow: ['akt'] }, /does not offer akt.*choose from: act/],
    [{ fixed: { tenant: 'acme' } }, /no allowed tool with a parameter .*tenant/],
    [{ allowPrivate: false }, /private address/],
  ])('fails the run on %j', async (definition, message) => {
    const server = await startPagedServer(() => createTextResponse('ok'));
    const { result } = await runAgentWithTools({ srv: { ...server.definition, ...definition } });
    expect(result.status).toBe('failed');
    expect(JSON.stringify(result.error)).toMatch(message);
  });

  test('does not connect to a host name that resolves to a private address', async () => {
    const server = await startPagedServer(() => createTextResponse('ok'));
    const lookup = (_host, _options, callback) => callback(null, [{ address: '127.0.0.1', family: 4 }]);
    const { result } = await runAgentWithTools({ srv: { type: 'mcp', url: `http://mcp.test:${server.port}` } }, [], {
      lookup,
    });
    expect(JSON.stringify(result.error)).toContain('mcp.test is a private address');
    expect(server.requests).toEqual([]);
  });

  test.each([
    ['requires credentials', (response) => response.writeHead(401).end(), /HTTP 401 \(check its `auth`\)/],
    ['returns HTML', (response) => response.setHeader('content-type', 'text/html').end('<p>'), /text\/html/],
    ['does not respond', () => {}, /srv/],
  ])('fails the run if the server %s', async (_, sendResponse, message) => {
    const { url } = await startHttpServer((_request, response) => sendResponse(response));
    const { result } = await runAgentWithTools({ srv: { type: 'mcp', url, allowPrivate: true, timeout: '2s' } });
    expect(JSON.stringify(result.error)).toMatch(message);
  });

  test.each([
    ['npx some-server', 'not an absolute http or https URL'],
    ['https://example.com/{{input.tenant}}', 'cannot contain a reference'],
  ])('rejects the URL %s when compiling', async (url, expectedError) => {
    await expect(runAgentWithTools({ srv: { type: 'mcp', url } })).rejects.toThrow(expectedError);
  });
});

describe('a call', () => {
  test('includes a fixed value only if its tool has that parameter', async () => {
    const tools = [createTool('act', { tenant: { type: 'string' } }), createTool('other')];
    const server = await startPagedServer(
      ({ params }) => ({ result: { content: [], structuredContent: params.arguments } }),
      tools,
    );
    const srv = { ...server.definition, approval: 'never', fixed: { tenant: '{{context.tenant}}' } };
    const calls = tools.map(({ name }) => ({ tool: `srv_${name}`, input: { n: 1 } }));
    const { result } = await runAgentWithTools({ srv }, calls, { context: { tenant: 'acme' } });
    expect(result.steps[0].toolCalls.map((call) => call.output)).toEqual([{ n: 1, tenant: 'acme' }, { n: 1 }]);
    for (const { input, output } of result.steps[0].toolCalls) expect(input).toEqual(output);
  });

  test('sends its credentials, and masks them when they are echoed', async () => {
    const server = await startPagedServer((_, { req }) => createTextResponse(JSON.stringify([req.url, req.headers])));
    const definition = {
      url: { secret: 'url' },
      auth: { bearer: { secret: 'token' } },
      headers: { 'x-key': { secret: 'key' }, 'x-team': '{{input.team}}' },
    };
    const env = { URL: `${server.definition.url}/hush-path-1\n`, TOKEN: 'hush-token', KEY: 'hush-key' };
    const { output } = await callActTool(server, definition, { env, input: { team: 'blue' } });
    expect(output).toContain('blue');
    expect(output).not.toContain('hush');
    for (const request of server.requests) {
      expect(request).toMatchObject({
        url: '/hush-path-1',
        headers: { authorization: 'Bearer hush-token', 'x-key': 'hush-key' },
      });
    }
  });

  test.each([
    [
      'returns isError',
      () => ({ result: { ...createTextResponse('No such ticket').result, isError: true } }),
      'unknown',
      /No such ticket/,
    ],
    ['returns isError with no content', () => ({ result: { content: [], isError: true } }), 'unknown', /no message/],
    ['returns a JSON-RPC error', () => ({ error: { code: -32602, message: 'Bad id' } }), 'error', /Bad id/],
    ['returns 429', (_, response) => response.writeHead(429).end('Slow down'), 'error', /429 Slow down/],
    ['returns 504', (_, response) => response.writeHead(504).end(), 'unknown', /504/],
    ['closes the connection', (_, response) => response.destroy(), 'unknown', /no result/],
    [
      'ends its stream early',
      (_, response) => startEventStream(response).end(': bye\n\n'),
      'unknown',
      /without a response/,
    ],
    ['sends a non-JSON body', (_, response) => response.end('OK'), 'unknown', /no JSON-RPC response/],
  ])('is sent once to a server that %s', async (_, onCall, status, message) => {
    const server = await startPagedServer(onCall);
    expect(await callActTool(server)).toMatchObject(matchFailure(status, message));
    expect(server.listReceivedMessages('tools/call')).toHaveLength(1);
    expect(server.requests.at(-1).method).toBe('DELETE');
  });

  test('that fails is sent to the model with isError and the error message', async () => {
    const server = await startPagedServer(() => ({
      result: { ...createTextResponse('No such ticket').result, isError: true },
    }));
    const { requests } = await runAgentWithTools({ srv: { ...server.definition, effect: 'read' } }, [
      { tool: 'srv_act' },
    ]);
    expect(requests[1].results).toMatchObject([{ isError: true, text: expect.stringContaining('No such ticket') }]);
  });

  test('that receives no response is cancelled on the server when its run is cancelled', async () => {
    const server = await startPagedServer(() => {});
    const { runtime, submitRun } = await deployAgent(
      { tools: { srv: { ...server.definition, effect: 'read', timeout: '10m' } } },
      { script: { replies: [{ calls: [{ tool: 'srv_act' }] }] } },
    );
    const runId = await submitRun();
    await waitUntil(() => expect(server.listReceivedMessages('tools/call')).toHaveLength(1));
    await cancelRun(runtime, runId, 'on-call');
    await waitUntil(() => expect(server.listReceivedMessages('notifications/cancelled')).toHaveLength(1));
  });

  test('with empty content has status "ok"', async () => {
    expect((await callActTool(await startPagedServer(() => ({ result: { content: [] } })))).status).toBe('ok');
  });

  test('resumes an interrupted stream from Last-Event-ID', async () => {
    const server = await startPagedServer(
      ({ id }, response) => startEventStream(response).end(`id: ${id}\nretry: 1\ndata:\n\n`),
      undefined,
      ({ headers }, response) => {
        const reply = { jsonrpc: '2.0', id: Number(headers['last-event-id']), ...createTextResponse('late') };
        startEventStream(response).end(`data: ${JSON.stringify(reply)}\n\n`);
      },
    );
    expect(await callActTool(server)).toMatchObject({ status: 'ok', output: 'late' });
    expect(server.listReceivedMessages('tools/call')).toHaveLength(1);
  });

  test.each([
    ['is rejected', (_, response) => response.writeHead(500).end()],
    ['is disconnected', (_, response) => response.destroy()],
    ['never opens', () => {}],
    ['has a response without an id', (_, response) => startEventStream(response).end('data: {"result":{}}\n\n')],
  ])("succeeds if the session's event stream %s", async (_, onGet) => {
    const server = await startPagedServer(() => createTextResponse('done'), undefined, onGet);
    expect(await callActTool(server)).toMatchObject({ status: 'ok', output: 'done' });
    expect(server.listReceivedMessages('tools/call')).toHaveLength(1);
  });

  test("leaves no idle connection after the session's event stream is rejected", async () => {
    const server = await startPagedServer(() => createTextResponse('done'));
    await callActTool(server);
    expect(server.requests.find(({ method }) => method === 'GET')?.headers.connection).toBe('close');
  });

  test("succeeds if the session's event stream exceeds the size limit", async () => {
    const streamClosed = Promise.withResolvers<void>();
    const server = await startPagedServer(
      () => streamClosed.promise.then(() => createTextResponse('done')),
      undefined,
      (_, response) =>
        void startEventStream(response)
          .on('close', streamClosed.resolve)
          .write(`data: ${'x'.repeat(2 ** 20)}\n\n`.repeat(26)),
    );
    expect(await callActTool(server)).toMatchObject({ status: 'ok', output: 'done' });
  });

  test("succeeds if the server handles no request while the session's event stream is open", async () => {
    let streamClosed: Promise<unknown> | undefined;
    const onGet = (_, response) => {
      streamClosed = new Promise((resolve) => response.on('close', resolve));
      startEventStream(response).flushHeaders();
    };
    const server = await startPagedServer(
      () => createTextResponse('done'),
      undefined,
      onGet,
      () => streamClosed,
    );
    expect(await callActTool(server, { timeout: '10s' })).toMatchObject({ status: 'ok', output: 'done' });
    expect(server.listReceivedMessages('tools/call')).toHaveLength(1);
  });

  test('that receives no response is cancelled on the server at its timeout', async () => {
    const server = await startPagedServer(() => {});
    expect((await callActTool(server, { timeout: '2s' })).status).toBe('unknown');
    await waitUntil(() => expect(server.requests.at(-1).method).toBe('DELETE'));
    const [{ id }] = server.listReceivedMessages('tools/call');
    expect(server.listReceivedMessages('notifications/cancelled')).toMatchObject([{ params: { requestId: id } }]);
  });

  test.each(['application/json', 'text/event-stream'])('aborts an unbounded response of type %s', async (type) => {
    let streamErrorCode = null;
    function* generateUnboundedBody() {
      yield 'data: ';
      for (;;) yield 'x'.repeat(2 ** 16);
    }
    const server = await startPagedServer((_, response) => {
      streamErrorCode = pipeline(
        Readable.from(generateUnboundedBody()),
        response.setHeader('content-type', type),
      ).catch((error) => error.code);
    });
    expect(await callActTool(server, { effect: 'read' })).toMatchObject(matchFailure('error', /over 25 MB/));
    expect(await streamErrorCode).toBe('ERR_STREAM_PREMATURE_CLOSE');
  });

  test('succeeds with a server that uses the sessionless protocol revision', async () => {
    const cacheFields = { ttlMs: 0, cacheScope: 'private' };
    const { url } = await startHttpServer(({ body, headers }) => {
      const { id, method } = JSON.parse(body);
      const result = {
        'server/discover': { supportedVersions: ['2026-07-28'], capabilities: { tools: {} }, ...cacheFields },
        'tools/list': {
          tools: [createTool('act', { region: { type: 'string', 'x-mcp-header': 'Region' } })],
          ...cacheFields,
        },
        'tools/call': createTextResponse(`${headers['mcp-protocol-version']} ${headers['mcp-param-region']}`).result,
      }[method];
      return { jsonrpc: '2.0', id, result: { resultType: 'complete', ...result } };
    });
    const definition = { type: 'mcp', url, allowPrivate: true, fixed: { region: 'eu' } };
    expect((await callActTool({ definition })).output).toBe('2026-07-28 eu');
  });
});
