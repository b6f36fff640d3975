import { describe, expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';
import { compileTools, createObjectSchema, resolveToLoopback } from '../../support/network-tools.ts';
import { startHttpServer } from '../../support/server.ts';

const stringSchema = { type: 'string' };

/** Calls an http tool against a server that echoes the request. */
async function callEchoServer({ path = '/', ...definition }, args = {}, options = {}) {
  const server = await startHttpServer((request) => request);
  const tool = { type: 'http', url: server.url + path, allowPrivate: true, ...definition };
  const call = await callTool(tool, args, options);
  return { ...call, request: server.requests[0] };
}

describe('argument locations', () => {
  test('a GET sends arguments in its path and query', async () => {
    const { request } = await callEchoServer(
      {
        path: '/check/{ip}',
        parameters: createObjectSchema({ ip: stringSchema, tag: { type: 'array' } }),
        fixed: { maxAgeInDays: 90 },
      },
      { ip: '192.0.2.0/24', tag: ['a', 'b&admin=1'], maxAgeInDays: 1 },
    );
    expect(request.url).toBe('/check/192.0.2.0%2F24?tag=a&tag=b%26admin%3D1&maxAgeInDays=90');
  });

  test('a POST sends the remaining arguments in its body, and values keep their type and position', async () => {
    const { request } = await callEchoServer(
      {
        method: 'post',
        path: '/issues?notify={notify}&v=2',
        parameters: createObjectSchema({
          title: stringSchema,
          points: {},
          notify: {},
          trace: stringSchema,
          note: stringSchema,
          size: { default: 1 },
        }),
        headers: { 'X-Trace': 'run-{trace}' },
        body: { fields: { summary: '{{input.host}}: {title}', points: '{points}', note: '{note}', q: '{id}' } },
      },
      { title: '", "admin": {{input.host}} {points}', points: 3, trace: '7' },
      { input: { host: 'web-1' } },
    );
    expect(request.url).toBe('/issues?v=2');
    expect(request.headers).toMatchObject({ 'x-trace': 'run-7', 'content-type': 'application/json' });
    expect(JSON.parse(request.body)).toEqual({
      fields: { summary: 'web-1: ", "admin": {{input.host}} {points}', points: 3, q: '{id}' },
      size: 1,
    });
  });

  test('Content-Type selects form encoding', async () => {
    const headers = { 'Content-Type': 'application/x-www-form-urlencoded' };
    const { request } = await callEchoServer(
      { method: 'POST', headers, parameters: createObjectSchema({ a: stringSchema }) },
      { a: 'é&b=2' },
    );
    expect(request.body).toBe('a=%C3%A9%26b%3D2');
  });

  test('references in the URL are percent-encoded', async () => {
    const { request } = await callEchoServer(
      { path: '/t/{{input.id}}?q={{input.id}}' },
      {},
      { input: { id: 'a/b?c#d&e' } },
    );
    expect(request.url).toBe('/t/a%2Fb%3Fc%23d%26e?q=a%2Fb%3Fc%23d%26e');
  });

  test.each(['..', '.', '', '/', '../admin', 'a\\..\\b', [], null, undefined])(
    '%j is rejected in a path',
    async (id) => {
      const call = await callEchoServer(
        { method: 'DELETE', path: '/users/{id}', parameters: createObjectSchema({ id: {} }) },
        { id },
      );
      expect(call).toMatchObject({ status: 'error', request: undefined });
      expect(call.output).toContain("id is part of the URL's path");
    },
  );

  test('a line break is rejected in a header', async () => {
    const call = await callEchoServer(
      { headers: { 'X-A': '{a}' }, parameters: createObjectSchema({ a: stringSchema }) },
      { a: '1\r\nX-B: 2' },
    );
    expect(call).toMatchObject({ status: 'error', request: undefined, output: expect.stringContaining('one line') });
  });
});

describe('secrets', () => {
  const key = { secret: 'key' };
  const basicCredentials = Buffer.from('me:s3cret/value+1').toString('base64');

  test.each([
    [{ auth: { bearer: key } }, 'Bearer s3cret/value+1'],
    [{ auth: { basic: { username: 'me', password: key } } }, `Basic ${basicCredentials}`],
    [{ auth: { header: { name: 'Authorization', prefix: 'GenieKey ', value: key } } }, 'GenieKey s3cret/value+1'],
    [{ query: { key } }, '?key=s3cret%2Fvalue%2B1'],
    [{ method: 'POST', body: { routing_key: key } }, 's3cret/value+1'],
  ])('%j is sent, and masked when echoed', async (definition, expectedText) => {
    const { request, status, output } = await callEchoServer(definition, {}, { env: { KEY: 's3cret/value+1\n' } });
    expect(JSON.stringify(request)).toContain(expectedText);
    expect(status).toBe('ok');
    expect(JSON.stringify(output)).not.toMatch(new RegExp(`s3cret|${basicCredentials}`));
  });

  test('a secret URL is used unchanged, and its segments are masked', async () => {
    const server = await startHttpServer((request, response) =>
      response.writeHead(404).end(`No ${request.url.split('/')[2]}`),
    );
    const tool = { type: 'http', method: 'POST', url: { secret: 'hook' }, allowPrivate: true };
    const { output } = await callTool(tool, {}, { env: { HOOK: `${server.url}/services/Xy7Kq2Lm9P?sig=Zz81Hh72` } });
    expect(server.requests[0].url).toBe('/services/Xy7Kq2Lm9P?sig=Zz81Hh72');
    expect(output).toContain('HTTP 404');
    expect(output).not.toMatch(/Xy7K|Zz81/);
  });

  test('a secret URL in plain http is rejected', async () => {
    const options = { env: { HOOK: 'http://hooks.test/Xy7Kq2Lm9P' }, lookup: resolveToLoopback };
    expect((await callTool({ type: 'http', url: { secret: 'hook' } }, {}, options)).output).toContain('plain http');
  });

  test('a write whose secret is not set has status "error" and is not sent', async () => {
    expect(await callEchoServer({ method: 'POST', auth: { bearer: key } })).toMatchObject({
      status: 'error',
      request: undefined,
    });
  });
});

test('a host name that resolves to a private address is rejected', async () => {
  const server = await startHttpServer(() => ({}));
  const tool = { type: 'http', method: 'POST', url: `http://api.test:${server.port}/` };
  const call = await callTool(tool, {}, { lookup: resolveToLoopback });
  expect(call).toMatchObject({ status: 'error', output: expect.stringContaining('allowPrivate') });
  expect(server.requests).toEqual([]);
});

describe('definitions', () => {
  const compileHttpTool = (definition) => compileTools({ type: 'http', url: 'https://api.test/', ...definition });
  const parameters = createObjectSchema({ id: stringSchema });

  test('the method determines the effect, and each secret is a resource requirement', () => {
    expect(compileHttpTool({})[0].effect).toBe('read');
    expect(
      compileHttpTool({ method: 'PUT', auth: { bearer: { secret: 'a' } }, query: { k: { secret: 'b' } } })[0],
    ).toMatchObject({
      effect: 'write',
      needs: ['a', 'b'].map((name) => ({ kind: 'secret', name })),
    });
  });

  test.each([
    [{ url: 'https://{id}.api.test/', parameters }, /host and port/],
    [{ url: 'https://api.test{{input.path}}' }, /host and port/],
    [{ url: '{{input.url}}' }, /host and port/],
    [{ url: 'api.test/v1' }, /absolute http/],
    [{ url: 'https://api.test/{idd}', parameters }, /\{idd\} is not a parameter/],
    [{ url: 'http://api.test/', auth: { bearer: { secret: 'a' } } }, /unencrypted/],
    [{ auth: { bearer: 'hunter2' } }, /must name a secret\. Write/],
    [{ auth: { basic: { username: 'me', password: 'hunter2' } } }, /must name a secret\. Write/],
    [{ method: 'FETCH' }, /not an HTTP method/],
    [{ body: { a: 1 } }, /GET request has no body/],
    [{ method: 'POST', body: '{"id": "{id}"}', parameters }, /as a mapping/],
    [{ method: 'POST', body: '<a>{id}</a>', headers: { 'Content-Type': 'text/xml' }, parameters }, /structure/],
    [{ method: 'POST', body: { a: { id: null } }, parameters }, /Without quotes/],
    [{ query: { id: 1 }, parameters }, /is also set in the query/],
    [{ headers: { Host: 'other.test' } }, /invalid or reserved header name/],
    [{ select: 'a[' }, /JMESPath/],
  ])('%j is a compile error', (definition, message) => {
    expect(() => compileHttpTool(definition)).toThrow(message);
  });

  test.each([
    { headers: { Authorization: 'Bearer hunter2' } },
    { headers: { 'X-Api-Key': 'hunter2' } },
    { url: 'https://api.test/?api_key=hunter2' },
    { url: 'https://me:hunter2@api.test/' },
    { url: 'https://hooks.slack.com/services/T0/B0/hunter2' },
  ])('the error for the credential in %j suggests a secret, and omits the value', (definition) => {
    expect(() => compileHttpTool(definition)).toThrow(/secret: /);
    expect(() => compileHttpTool(definition)).not.toThrow(/hunter2/);
  });
});
