import { expect, test } from '@jest/globals';
import { buildRequest } from '../../../lib/tools/http/request.ts';
import { toStandaloneSchema } from '../../../lib/tools/openapi/schema.ts';
import { compileTools, createObjectSchema } from '../../support/network-tools.ts';

const ID_DIGITS = '7615917337495251231';
const ID = BigInt(ID_DIGITS);
const FORM_HEADERS = { 'Content-Type': 'application/x-www-form-urlencoded' };

async function formatRequest([{ config }], args) {
  const { url, headers, body = '' } = await buildRequest(config, args, { scope: { input: { id: ID } } });
  return [url.pathname + url.search, headers['x-id'], Buffer.from(body).toString()].join('\n');
}

test.each([
  ['the path', { url: 'https://a.test/m/{id}' }, ID, `/m/${ID_DIGITS}`],
  ['an OData key', { url: 'https://a.test/Users({id})' }, ID, `/Users(${ID_DIGITS})`],
  ['the query', { method: 'GET' }, [ID, -ID], `?id=${ID_DIGITS}&id=-${ID_DIGITS}`],
  ['an object in the query', { method: 'GET' }, { of: ID }, `%22of%22%3A${ID_DIGITS}%7D`],
  ['a filter', { query: { filter: 'id eq {id}' } }, ID, `filter=id%20eq%20${ID_DIGITS}`],
  ['a header', { headers: { 'X-Id': '{id}' } }, ID, `\n${ID_DIGITS}\n`],
  ['a JSON body', {}, { of: [ID] }, `{"id":{"of":[${ID_DIGITS}]}}`],
  ['a GraphQL query', { body: { query: 'query { user(id: {id}) { name } }' } }, ID, `user(id: ${ID_DIGITS})`],
  ['a reference', { body: { owner: '{{input.id}}' } }, undefined, `{"owner":${ID_DIGITS}}`],
  ['a form', { headers: FORM_HEADERS }, ID, `id=${ID_DIGITS}`],
  ['a multipart form', { headers: { 'Content-Type': 'multipart/form-data' } }, ID, `\r\n\r\n${ID_DIGITS}\r\n`],
])('buildRequest serializes a 64-bit integer exactly in %s', async (_name, definition, id, expected) => {
  const tool = {
    type: 'http',
    method: 'POST',
    url: 'https://a.test/',
    parameters: createObjectSchema({ id: {} }),
    ...definition,
  };
  expect(await formatRequest(compileTools(tool), { id })).toContain(expected);
});

test('an OpenAPI operation serializes a 64-bit integer exactly in each parameter style', async () => {
  const schema = { type: 'integer', format: 'int64' };
  const parameters = [
    { name: 'id', in: 'path', style: 'matrix', schema },
    { name: 'ids', in: 'query', explode: false, schema: { type: 'array', items: schema } },
    { name: 'where', in: 'query', style: 'deepObject', schema: createObjectSchema({ id: schema }) },
  ];
  const spec = {
    openapi: '3.1.0',
    servers: [{ url: 'https://a.test' }],
    paths: { '/m/{id}': { delete: { parameters } } },
  };
  const tools = compileTools(
    { type: 'openapi', spec: 'api.json', operations: ['DELETE /m/{id}'] },
    { 'api.json': spec },
  );
  expect(await formatRequest(tools, { id: ID, ids: [ID, 1], where: { id: ID } })).toContain(
    `/m/;id=${ID_DIGITS}?ids=${ID_DIGITS},1&where%5Bid%5D=${ID_DIGITS}`,
  );
});

test('toStandaloneSchema preserves 64-bit maximum and enum values', () => {
  const id = { type: 'integer', maximum: 2n ** 63n - 1n, enum: [ID] };
  expect(toStandaloneSchema({}, { properties: { id } }).properties).toEqual({ id });
});
