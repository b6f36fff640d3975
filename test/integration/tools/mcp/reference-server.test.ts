import { randomUUID } from 'node:crypto';
import { afterAll, expect, test } from '@jest/globals';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { callTool, runAgent } from '../../../support/agent.ts';
import { startHttpServer } from '../../../support/server.ts';
import { waitUntil } from '../../../support/wait-until.ts';

const sessions = new Map();
const cleanups = [];

// The package's own launcher listens on every interface, so its server is mounted on loopback here.
const { url } = await startHttpServer(async ({ headers, body }, response) => {
  let transport = sessions.get(headers['mcp-session-id']);
  if (!transport) {
    const { server, cleanup } = createServer();
    cleanups.push(cleanup);
    server.registerTool('await-client', {}, async () => {
      await server.server.ping();
      const { code } = await server.server.listRoots().catch((error) => error);
      return { content: [{ type: 'text', text: `roots/list: ${code}` }] };
    });
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id),
    });
    await server.connect(transport);
  }
  await transport.handleRequest(response.req, response, body ? JSON.parse(body) : undefined);
});
const serverDefinition = { type: 'mcp', url, allowPrivate: true };

afterAll(() => {
  for (const cleanup of cleanups) cleanup();
});

const callReferenceTool = (tool, args, definition) =>
  callTool({ ...serverDefinition, allow: [tool], ...definition }, args, { name: 'ref', tool: `ref_${tool}` });

test('records calls in the trace, and closes every session', async () => {
  const calls = [
    { tool: 'ref_echo', input: { message: 'héllo' } },
    { tool: 'ref_get-sum', input: { a: 2, b: 3 } },
  ];
  const { result } = await runAgent(
    { tools: { ref: serverDefinition } },
    { script: { replies: [{ calls }, { text: 'Done.' }] } },
  );
  expect(result.status).toBe('succeeded');
  expect(result.steps[0].toolCalls).toMatchObject([
    { ...calls[0], status: 'ok', output: 'Echo: héllo' },
    { ...calls[1], status: 'ok', output: expect.stringContaining('is 5') },
  ]);
  expect(sessions.size).toBe(0);
});

test('responds to a ping during a call, and rejects an unsupported request', async () => {
  expect(await callReferenceTool('await-client', {})).toMatchObject({ status: 'ok', output: 'roots/list: -32601' });
});

test('returns structured content once', async () => {
  const { output } = await callReferenceTool('get-structured-content', { location: 'Chicago' });
  expect(Object.keys(output).sort()).toEqual(['conditions', 'humidity', 'temperature']);
});

test('saves an image as a file, between the adjacent text blocks', async () => {
  const file = { file: expect.any(String), mediaType: 'image/png', name: 'image-2.png' };
  expect((await callReferenceTool('get-tiny-image', {})).output).toMatchObject([
    expect.any(String),
    file,
    expect.any(String),
  ]);
});

test.each([
  ['get-resource-reference', { resourceType: 'Text' }, { text: expect.stringContaining('Resource 1') }],
  ['get-resource-reference', { resourceType: 'Blob' }, { file: expect.any(String) }],
  ['get-resource-links', { count: 1 }, { name: expect.any(String) }],
])('returns the resource of %s %j', async (tool, args, part) => {
  expect((await callReferenceTool(tool, args)).output[1]).toMatchObject({
    uri: expect.stringMatching(/^demo:/),
    ...part,
  });
});

test('returns status "error" and the message for a result with isError', async () => {
  const result = await callReferenceTool('get-resource-reference', { resourceId: -1 });
  expect(result).toMatchObject({ status: 'error', output: expect.stringContaining('Invalid resourceId') });
});

test('aborts a long operation at the timeout', async () => {
  const result = await callReferenceTool(
    'trigger-long-running-operation',
    { duration: 1.5, steps: 1 },
    { timeout: '1s' },
  );
  expect(result.status).toBe('error');
  await waitUntil(() => expect(sessions.size).toBe(0));
});
