import { describe, expect, test } from '@jest/globals';
import { listSchemaViolations } from '../../../lib/core/json-schema/validate.ts';
import { callTool } from '../../support/agent.ts';
import { compileTools, createObjectSchema } from '../../support/network-tools.ts';
import { startHttpServer } from '../../support/server.ts';

const stringSchema = { type: 'string' };
const createRef = (name) => ({ $ref: `#/components/schemas/${name}` });
const createRequestBody = (schema, type = 'application/json') => ({ requestBody: { content: { [type]: { schema } } } });
const createSpec = (paths, schemas = {}) => ({
  openapi: '3.0.3',
  servers: [{ url: 'https://{site}.test/v1/', variables: { site: { default: 'api' } } }],
  paths,
  components: { schemas },
});
const compileSpec = (spec, operations, overrides = {}) =>
  compileTools({ type: 'openapi', spec: 'api.json', operations, ...overrides }, { 'api.json': spec });

async function callOperation(spec, operations, args, overrides = {}) {
  const server = await startHttpServer(() => ({}));
  const tool = { type: 'openapi', spec: 'api.json', operations, baseUrl: `${server.url}/v1/`, allowPrivate: true };
  const options = { name: 'api', tool: 'api_op', files: { 'api.json': spec }, env: { KEY: 's3cret-value' } };
  const call = await callTool({ ...tool, ...overrides }, args, options);
  return { ...call, ...server.requests[0] };
}

describe('parameter styles', () => {
  const list = ['a', 'b,c'];
  const object = { x: 1, y: 2 };

  test.each([
    [{ in: 'query' }, list, '/v1/r?p=a&p=b%2Cc'],
    [{ in: 'query', explode: false }, list, '/v1/r?p=a,b%2Cc'],
    [{ in: 'query' }, object, '/v1/r?x=1&y=2'],
    [{ in: 'query', style: 'pipeDelimited' }, list, '/v1/r?p=a%7Cb%2Cc'],
    [{ in: 'query', style: 'deepObject' }, object, '/v1/r?p%5Bx%5D=1&p%5By%5D=2'],
    [{ in: 'query', content: { 'application/json': {} } }, [1], '/v1/r?p=%5B1%5D'],
    [{ in: 'path' }, list, '/v1/r/a,b%2Cc'],
    [{ in: 'path', style: 'label', explode: true }, object, '/v1/r/.x=1.y=2'],
    [{ in: 'path', style: 'matrix', explode: true }, list, '/v1/r/;p=a;p=b%2Cc'],
  ])('%j serializes %j', async (parameter, value, url) => {
    const operationDefinition = { operationId: 'op', parameters: [{ name: 'p', schema: {}, ...parameter }] };
    const spec = createSpec({ [parameter.in === 'path' ? '/r/{p}' : '/r']: { get: operationDefinition } });
    expect((await callOperation(spec, ['op'], { p: value })).url).toBe(url);
  });

  test('an object cannot supply another parameter', async () => {
    const parameters = ['filter', 'tenant'].map((name) => ({ name, in: 'query', schema: {} }));
    const spec = createSpec({ '/r': { get: { operationId: 'op', parameters } } });
    const call = await callOperation(spec, ['op'], { filter: { tenant: 'b' } }, { fixed: { tenant: 'a' } });
    expect(call).toMatchObject({ status: 'error', output: expect.stringContaining('cannot have the key') });
  });
});

test("colliding and invalid names are renamed only in the model's schema", async () => {
  const parameters = [
    ...['path', 'query', 'header', 'cookie'].map((location) => ({ name: 'id', in: location, schema: stringSchema })),
    { name: '$top', in: 'query', schema: stringSchema },
  ];
  const spec = createSpec({
    '/r/{id}': {
      parameters,
      put: { operationId: 'op', ...createRequestBody(createObjectSchema({ id: stringSchema })) },
    },
  });
  const args = { id: '1', query_id: '2', header_id: '3', cookie_id: '4; a=b', body_id: '5', _top: '6' };
  expect(await callOperation(spec, ['op'], args)).toMatchObject({
    url: '/v1/r/1?id=2&%24top=6',
    headers: { id: '3', cookie: 'id=4%3B%20a%3Db' },
    body: '{"id":"5"}',
  });
});

test('a multipart body has its fields and files', async () => {
  const schema = createObjectSchema({ note: stringSchema, file: { type: 'string', format: 'binary' } });
  const spec = createSpec({
    '/r': { post: { operationId: 'op', ...createRequestBody(schema, 'multipart/form-data') } },
  });
  const { body, headers } = await callOperation(spec, ['op'], { note: 'hi', file: 'a,b' });
  const form = await new Response(body, { headers }).formData();
  expect([form.get('note'), await form.get('file').text()]).toEqual(['hi', 'a,b']);
});

test('a Swagger form is sent with auth and the default header, and the parameter schema omits both', async () => {
  const parameters = [
    { name: 'token', in: 'formData', type: 'string', required: true, description: 'Authentication token.' },
    { name: 'Version', in: 'header', type: 'string', default: '7' },
    { name: 'to', in: 'formData', type: 'array', items: stringSchema, required: true },
  ];
  const spec = { swagger: '2.0', host: 'api.test', paths: { '/r': { post: { operationId: 'op', parameters } } } };
  expect(Object.keys(compileSpec(spec, ['op'])[0].parameters.properties)).toEqual(['to']);
  expect(await callOperation(spec, ['op'], { to: ['a', 'b'] }, { auth: { bearer: { secret: 'key' } } })).toMatchObject({
    body: 'to=a,b',
    headers: { authorization: 'Bearer s3cret-value', version: '7' },
  });
});

test('a fixed value is sent only by the operations that have the parameter', async () => {
  const spec = createSpec({
    '/r': {
      get: { operationId: 'op' },
      post: { operationId: 'add', ...createRequestBody(createObjectSchema({ team: stringSchema })) },
    },
  });
  expect(await callOperation(spec, ['op', 'add'], {}, { fixed: { team: 'a' } })).toMatchObject({
    url: '/v1/r',
    body: '',
  });
  expect(() => compileSpec(spec, ['add'], { fixed: { teem: 'a' } })).toThrow(/Did you mean "team"/);
});

test('a fixed value that an operation does not send is not among the arguments of its call', async () => {
  const spec = createSpec({
    '/r': {
      delete: { operationId: 'op' },
      post: { operationId: 'add', ...createRequestBody(createObjectSchema({ team: stringSchema })) },
    },
  });
  expect((await callOperation(spec, ['op', 'add'], {}, { fixed: { team: 'a' } })).input).toEqual({});
});

test('a fixed name inside a body that the model supplies as one argument is a compile error', () => {
  const team = createObjectSchema({ team: stringSchema });
  const operationDefinition = {
    operationId: 'op',
    ...createRequestBody({ type: 'array', items: { oneOf: [createRef('Team')] } }),
  };
  const spec = createSpec(
    { '/r': { put: operationDefinition, post: { operationId: 'add', ...createRequestBody(team) } } },
    { Team: team },
  );
  expect(() => compileSpec(spec, ['op', 'add'], { fixed: { team: 'a' } })).toThrow(/could override the fixed "team"/);
});

test('converts circular schemas and OpenAPI-specific keywords to JSON Schema', () => {
  const Node = {
    ...createObjectSchema({
      id: { ...stringSchema, readOnly: true },
      size: { type: 'number', minimum: 0, exclusiveMinimum: true, nullable: true, example: 1 },
      children: { type: 'array', items: createRef('Node') },
    }),
    required: ['id', 'size'],
  };
  const spec = createSpec({ '/r/{id}': { post: createRequestBody({ allOf: [createRef('Node')] }) } }, { Node });
  const [{ name, parameters, effect, config }] = compileSpec(spec, ['post /r/{id}']);
  expect([name, effect, config.base]).toEqual(['api_post_r_id', 'write', 'https://api.test']);
  expect(listSchemaViolations(parameters, { id: 'a', size: null, children: [{ size: 1, children: [] }] })).toEqual([]);
  expect(listSchemaViolations(parameters, { id: 'a', size: 1, children: [{ size: 0 }] })).toHaveLength(1);
});

test('a schema with shared subschemas compiles to fewer than 4,000 characters', () => {
  const createNestedSchema = (depth) =>
    depth === 30 ? stringSchema : createObjectSchema({ a: createRef(`S${depth + 1}`), b: createRef(`S${depth + 1}`) });
  const schemas = Object.fromEntries(
    Array.from({ length: 31 }, (_, depth) => [`S${depth}`, createNestedSchema(depth)]),
  );
  const [tool] = compileSpec(createSpec({ '/r': { post: createRequestBody(createRef('S0')) } }, schemas), ['POST /r']);
  expect(JSON.stringify(tool.parameters).length).toBeLessThan(4000);
});

test.each([
  [createSpec({ '/r': { get: { operationId: 'listPets' } } }), /no operation "listPet".*Did you mean "listPets"/s],
  [{ title: 'other' }, /not a Swagger 2.0 or OpenAPI 3 file/],
  [{ openapi: '3.1.0', paths: { '/r': { get: { operationId: 'listPet' } } } }, /Add baseUrl/],
  [
    createSpec({ '/r': { post: { operationId: 'listPet', ...createRequestBody(createRef('Gone')) } } }),
    /cannot be resolved/,
  ],
  [
    createSpec({ '/r': { post: { operationId: 'listPet', ...createRequestBody({ $ref: 'pet.yaml' }) } } }),
    /in another file/,
  ],
])('invalid spec %# is a compile error', (spec, message) => {
  expect(() => compileSpec(spec, ['listPet'])).toThrow(message);
});
