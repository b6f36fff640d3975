import { expect, test } from '@jest/globals';
import { applyDefaults } from '../../../lib/core/json-schema/declared.ts';
import { isConditionMet } from '../../../lib/core/templates/condition.ts';
import { callTool } from '../../support/agent.ts';
import { createHttpTool } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const createSchema = (properties, keywords) => ({ type: 'object', properties, ...keywords });
const purgeSchema = { type: 'boolean', default: true };

test.each([
  ['a nested object', createSchema({ a: createSchema({ purge: purgeSchema }) }), { a: {} }, { a: { purge: true } }],
  ['an absent object', createSchema({ a: createSchema({ purge: purgeSchema }) }), {}, {}],
  [
    'items',
    createSchema({ a: { items: createSchema({ purge: purgeSchema }) } }),
    { a: [{}] },
    { a: [{ purge: true }] },
  ],
  ['a reference', createSchema({ a: { $ref: '#/$defs/purge' } }, { $defs: { purge: purgeSchema } }), {}, { a: true }],
  ['an explicit false', createSchema({ purge: purgeSchema }), { purge: false }, { purge: false }],
  ['a null that the type excludes', createSchema({ a: { type: 'string', default: null } }), {}, {}],
  [
    'the matching oneOf branch',
    {
      oneOf: [
        createSchema({ kind: { const: 1 }, purge: purgeSchema }),
        createSchema({ kind: { const: 2 }, keep: purgeSchema }),
      ],
    },
    { kind: 2 },
    { kind: 2, keep: true },
  ],
])('applyDefaults returns the expected arguments for %s', (_, schema, value, expected) => {
  expect(applyDefaults(schema, value)).toEqual(expected);
});

test.each([
  ["args.absent != 'prod'", false],
  ["args.empty != 'prod'", false],
  ['args.absent == context.absent', false],
  ["!contains(['prod'], args.absent)", false],
  ['contains(args.env, context.absent) == `false`', false],
  ["args.absent == 'a' || args.env == 'test'", true],
  ["!(args.absent == 'a' && args.env == 'prod')", true],
  ['!(args.absent)', true],
  ['args.absent != `true`', true],
  ['args.absent == `null`', true],
  ["not_null(args.absent, 'test') != 'prod'", true],
])('isConditionMet for the expression %s returns %s', (expression, expected) => {
  expect(isConditionMet(expression, { args: { env: 'test', empty: null }, context: {} })).toBe(expected);
});

test('an http tool rejects an argument that it would not send, even with additionalProperties: true', async () => {
  const { url, requests } = await startHttpServer(() => ({}));
  const parameters = createSchema({ purge: purgeSchema }, { additionalProperties: true });
  const call = await callTool(createHttpTool(url, { method: 'DELETE', parameters }), { orderId: '42', dryRun: true });
  expect([call.output, requests]).toEqual([
    'Invalid arguments: this tool has no parameter "orderId", "dryRun". It accepts "purge".',
    [],
  ]);
});

test.each([
  ['lists no properties', undefined],
  ['allows additionalProperties', createSchema({ id: {} }, { additionalProperties: true })],
  ['has matching patternProperties', createSchema({ id: {} }, { patternProperties: { '^ex': {} } })],
])('a code tool whose schema %s receives an unlisted argument', async (_, parameters) => {
  const files = { 'echo.mjs': 'export const handler = (args) => args;' };
  const definition = { type: 'code', file: 'echo.mjs', ...(parameters && { parameters }) };
  expect((await callTool(definition, { extra: 1 }, { files })).output).toEqual({ extra: 1 });
});

test("an OpenAPI write sends its parameters' defaults, and none that could overwrite a stored field", async () => {
  const { url, requests } = await startHttpServer(() => ({}));
  const operation = {
    operationId: 'update',
    parameters: [{ name: 'purge', in: 'query', schema: purgeSchema }],
    requestBody: { content: { 'application/json': { schema: createSchema({ name: {}, isPublic: purgeSchema }) } } },
  };
  const files = { 'api.json': { openapi: '3.0.0', servers: [{ url }], paths: { '/repo': { patch: operation } } } };
  const definition = { type: 'openapi', spec: 'api.json', operations: ['update'], allowPrivate: true };
  const call = await callTool(definition, { name: 'a' }, { files, tool: 'subject_update' });
  expect(call.input).toEqual({ name: 'a', purge: true });
  expect(requests).toMatchObject([{ url: '/repo?purge=true', body: '{"name":"a"}' }]);
});
