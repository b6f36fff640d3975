import { gzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { MAX_RESULT_BYTES } from '../../../lib/tools/tool-runner.ts';
import { callTool } from '../../support/agent.ts';
import { createResponseHandler } from '../../support/network-tools.ts';
import { startHttpServer } from '../../support/server.ts';

const jsonHeaders = { 'content-type': 'application/json' };
const postDefinition = { method: 'POST', body: { a: 1 } };
const matchResult = (status, text) => ({ status, output: expect.stringContaining(text) });

async function callHttpTool(handler, definition = {}) {
  const { url, requests } = await startHttpServer(handler);
  const tool = { type: 'http', url, allowPrivate: true, ...definition };
  return { ...(await callTool(tool, {}, { env: { KEY: 's3cret-value' } })), requests };
}

test.each([
  ['JSON with a 64-bit id', jsonHeaders, '\ufeff{"id":1234567890123456789}', { id: 1234567890123456789n }],
  ['JSON with a binary content type', { 'content-type': 'binary/octet-stream' }, '{"score":7}', { score: 7 }],
  ['a scalar with a binary content type', { 'content-type': 'application/octet-stream' }, '1e5', '1e5'],
  ['CSV with an Excel content type', { 'content-type': 'application/vnd.ms-excel' }, 'a,b\n1,2', 'a,b\n1,2'],
  ['malformed JSON', jsonHeaders, '{"id":', '{"id":'],
  ['Latin-1', { 'content-type': 'text/plain; charset="ISO-8859-1"' }, Buffer.from('café', 'latin1'), 'café'],
  ['text without a content type', {}, 'ok', 'ok'],
  ['gzip', { ...jsonHeaders, 'content-encoding': 'gzip' }, gzipSync('[1]'), [1]],
  ['a line break', jsonHeaders, '\n', { status: 200, note: 'The response has no body.' }],
  ['JSON that starts with the signature of a PDF', jsonHeaders, '["%PDF-1.4"]', ['%PDF-1.4']],
  ['an empty body', jsonHeaders, '', { status: 200, note: 'The response has no body.' }],
  [
    'binary',
    { 'content-type': 'image/png', 'content-disposition': 'attachment; filename="chart.png"' },
    Buffer.from([137, 80, 0, 255]),
    { file: expect.any(String), name: 'chart.png', mediaType: 'image/png', bytes: 4 },
  ],
])('decodes a response body: %s', async (_name, headers, body, output) => {
  expect(await callHttpTool(createResponseHandler(200, headers, body))).toMatchObject({ status: 'ok', output });
});

test('select extracts values from the response', async () => {
  expect((await callHttpTool(() => ({ data: [{ n: 1 }, { n: 2 }] }), { select: 'data[].n' })).output).toEqual([1, 2]);
});

test('select applies to JSON with a binary content type', async () => {
  const handler = createResponseHandler(200, { 'content-type': 'application/octet-stream' }, '{"score":7}');
  expect((await callHttpTool(handler, { select: 'score' })).output).toBe(7);
});

test("decodes an error's body by its charset", async () => {
  const handler = createResponseHandler(
    400,
    { 'content-type': 'text/plain; charset=latin1' },
    Buffer.from('refusé', 'latin1'),
  );
  expect(await callHttpTool(handler)).toMatchObject(matchResult('error', 'refusé'));
});

describe.each([
  [
    'is unbounded',
    (_request, response) => {
      const chunk = Buffer.alloc(1 << 20, 'a');
      response.on('drain', () => response.write(chunk)).write(chunk);
    },
    'larger than the limit',
  ],
  [
    'decompresses past the limit',
    createResponseHandler(200, { 'content-encoding': 'gzip' }, gzipSync(Buffer.alloc(MAX_RESULT_BYTES + 1))),
    'larger than the limit',
  ],
  [
    'is interrupted',
    (_request, response) => void response.write('{', () => response.destroy()),
    'The response was interrupted',
  ],
  ['does not match select', createResponseHandler(200, {}, 'created 7'), 'created 7'],
])('a 2xx whose body %s', (_name, handler, reason) => {
  test('fails a read', async () => {
    expect(await callHttpTool(handler, { select: 'id' })).toMatchObject(matchResult('error', reason));
  });

  test('does not fail a write', async () => {
    const output = { status: 200, note: expect.stringContaining(reason) };
    expect(await callHttpTool(handler, { ...postDefinition, select: 'id' })).toMatchObject({ status: 'ok', output });
  });
});

test('an explicit effect determines whether a call is a write', async () => {
  expect((await callHttpTool(createResponseHandler(200, {}, 'done'), { effect: 'write', select: 'id' })).status).toBe(
    'ok',
  );
});

test.each([
  [
    'a 422',
    createResponseHandler(422, {}, `title is missing ${'x '.repeat(9000)}`),
    matchResult('error', 'Entity: title is missing'),
  ],
  ['a 429', createResponseHandler(429, { 'retry-after': '30' }), matchResult('error', 'Retry-After: 30')],
  ['a 502', createResponseHandler(502, {}), { status: 'unknown' }],
  ['a 504', createResponseHandler(504, {}), { status: 'unknown' }],
  ['a 303', createResponseHandler(303, { location: '/done?sig=a&id=7' }), matchResult('unknown', 'to /done?id=7,')],
  ['a 307', createResponseHandler(307, { location: '/new' }), matchResult('error', 'redirects to /new')],
  ['a lost connection', (_request, response) => void response.destroy(), { status: 'unknown' }],
  ['no response', () => undefined, { status: 'unknown' }],
])('a write that receives %s is sent once and has the expected status', async (_name, handler, expected) => {
  const result = await callHttpTool(handler, { ...postDefinition, timeout: '1s' });
  expect(result).toMatchObject(expected);
  expect(result.output.length).toBeLessThan(1500);
  expect(result.requests).toHaveLength(1);
});

test("select reads JSON that has Python's NaN or an unescaped tab", async () => {
  const handler = createResponseHandler(200, { 'content-type': 'application/json' }, '{"a":NaN,"b":"x\tNaN"}');
  expect((await callHttpTool(handler, { select: '[a, b]' })).output).toEqual(['NaN', 'x\tNaN']);
});

describe('followRedirects', () => {
  const tool = { followRedirects: true, auth: { bearer: { secret: 'key' } }, headers: { 'X-Tenant': 'a' } };

  test('forwards credentials and the body on a same-origin redirect', async () => {
    const sendRedirect = createResponseHandler(307, { location: '/new' });
    const { requests } = await callHttpTool(
      (request, response) => (request.url === '/' ? sendRedirect(request, response) : {}),
      {
        ...tool,
        ...postDefinition,
      },
    );
    expect(requests[1]).toMatchObject({ body: '{"a":1}', headers: { authorization: 'Bearer s3cret-value' } });
  });

  test('sends no configured header to another origin', async () => {
    const otherServer = await startHttpServer(() => 'there');
    expect((await callHttpTool(createResponseHandler(302, { location: otherServer.url }), tool)).output).toBe('there');
    expect(JSON.stringify(otherServer.requests)).not.toMatch(/s3cret|x-tenant/);
  });

  test('sends neither a body nor an echoed credential to another origin', async () => {
    const otherServer = await startHttpServer(() => ({}));
    const redirectWithCredential = createResponseHandler(302, { location: `${otherServer.url}/?key=s3cret-value` });
    expect(
      await callHttpTool(createResponseHandler(307, { location: otherServer.url }), { ...tool, ...postDefinition }),
    ).toMatchObject(matchResult('error', 'body'));
    expect(await callHttpTool(redirectWithCredential, tool)).toMatchObject(matchResult('error', 'credential'));
    expect(otherServer.requests).toEqual([]);
  });

  test('stops a redirect loop after 5 redirects', async () => {
    expect(await callHttpTool(createResponseHandler(301, { location: '/' }), tool)).toMatchObject(
      matchResult('error', '5 redirects'),
    );
  });
});

test.each([
  ['ok', {}, { status: 201, location: '/tickets/1', note: expect.stringContaining('No response within 1 s') }],
  ['unknown', { successIf: 'ok' }, expect.stringContaining('successIf could not be checked')],
])('a write whose 201 body times out has status %s with %j', async (status, toolOptions, output) => {
  const stallResponse = (_request, response) => void response.writeHead(201, { location: '/tickets/1' }).write('{');
  const trace = await callHttpTool(stallResponse, { ...postDefinition, timeout: '1s', ...toolOptions });
  expect(trace).toMatchObject({ status, output, requests: [{ method: 'POST' }] });
});
