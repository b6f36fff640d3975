import { expect, test } from '@jest/globals';
import { conformValue } from '../../../../lib/core/json-schema/conform.ts';

const LONG_ID = 7615917337495251231n;
const [string, integer, boolean] = ['string', 'integer', 'boolean'].map((type) => ({ type }));
const createListSchema = (items) => ({ type: 'array', items });
const createObjectSchema = (properties, keys) => ({ type: 'object', properties, ...keys });
const taggedUnionSchema = {
  oneOf: [
    createObjectSchema({ kind: { const: 'text' }, v: string }),
    createObjectSchema({ kind: { const: 'list' }, v: createListSchema(integer) }),
  ],
};
const branches = [
  createObjectSchema({ n: integer }, { required: ['a'] }),
  createObjectSchema({ n: integer }, { required: ['b'] }),
];

test.each([
  ['null for an optional integer', createObjectSchema({ n: integer }), { n: null }, {}],
  ['null for an optional enum', createObjectSchema({ n: { enum: ['a'] } }), { n: null }, {}],
  [
    'null in a list of objects',
    createListSchema(createObjectSchema({ n: integer })),
    [{ n: null }, { n: 1 }],
    [{}, { n: 1 }],
  ],
  [
    'null in a $ref target',
    createObjectSchema({ n: { $ref: '#/$defs/n' } }, { $defs: { n: integer } }),
    { n: null },
    {},
  ],
  [
    'null in allOf',
    { allOf: [createObjectSchema({ n: integer }), createObjectSchema({ s: string })] },
    { n: null, s: null },
    {},
  ],
  ['null in anyOf', { anyOf: branches }, { b: 1, n: null }, { b: 1 }],
  [
    'null with a nullable sibling property',
    createObjectSchema({ n: integer, s: { ...string, nullable: true } }),
    { n: null, s: null },
    { s: null },
  ],
  ['a JSON-encoded list', createObjectSchema({ v: createListSchema(string) }), { v: '["x","1"]' }, { v: ['x', '1'] }],
  [
    'a nested JSON-encoded value',
    createObjectSchema({ v: createObjectSchema({ w: createListSchema(integer), n: integer }) }),
    { v: '{"w":"[1]","n":null}' },
    { v: { w: [1] } },
  ],
  ['JSON-encoded scalars', createObjectSchema({ n: integer, b: boolean }), { n: '5', b: 'false' }, { n: 5, b: false }],
  ['a JSON-encoded nullable list', { anyOf: [createListSchema(integer), { type: 'null' }] }, '[1]', [1]],
  ['a tuple', { type: 'array', items: [string, integer] }, ['1', '2'], ['1', 2]],
  ['a map', { type: 'object', additionalProperties: integer }, { a: '1' }, { a: 1 }],
  [
    'patternProperties',
    { type: 'object', patternProperties: { '^n': integer } },
    { n1: '1', s: '1' },
    { n1: 1, s: '1' },
  ],
  [
    'each branch of a union',
    createListSchema(taggedUnionSchema),
    [
      { kind: 'text', v: '[1]' },
      { kind: 'list', v: '[1]' },
    ],
    [
      { kind: 'text', v: '[1]' },
      { kind: 'list', v: [1] },
    ],
  ],
  ['a digit string for an integer', createListSchema(integer), [`${LONG_ID}`], [LONG_ID]],
  [
    'a bigint for a string',
    createObjectSchema({ ids: createListSchema(string) }),
    { ids: [LONG_ID] },
    { ids: [`${LONG_ID}`] },
  ],
])('conformValue corrects %s', (_name, schema, value, expected) => {
  expect(conformValue(schema, value)).toEqual(expected);
});

test.each([
  ['JSON text where a string is allowed', { type: ['string', 'array'] }, '[1]'],
  ['JSON text where any type is allowed', {}, '[1]'],
  ['JSON text of another type', createListSchema(string), '{"a":1}'],
  ['a string that is not valid JSON', createListSchema(string), "['a']"],
  ['a leading zero', integer, '007'],
  ['a fraction for an integer', integer, '1.5'],
  ['a number that would be rounded', integer, `${LONG_ID}.5`],
  ['a small number for a string', string, 5],
  ['a bigint where a number is allowed', { type: ['string', 'integer'] }, LONG_ID],
  ['null for a required property', createObjectSchema({ n: integer }, { required: ['n'] }), { n: null }],
  ['null in a list', createListSchema(integer), [1, null]],
  ['JSON text that exceeds MAX_DEPTH', createListSchema({}), '['.repeat(200) + ']'.repeat(200)],
])('conformValue does not change %s', (_name, schema, value) => {
  // The null makes the whole value invalid, so that `value` is visited.
  expect(conformValue(createObjectSchema({ value: schema, n: integer }), { value, n: null })).toEqual({ value });
});

test('conformValue does not change a value that already matches a branch of an untagged union', () => {
  const schema = createListSchema({
    anyOf: [
      createObjectSchema({ v: createListSchema(integer) }),
      createObjectSchema({ v: string }, { required: ['s'] }),
    ],
  });
  expect(conformValue(schema, [{ v: '[1]', s: 1 }, { v: '[1]' }])).toEqual([{ v: '[1]', s: 1 }, { v: [1] }]);
});

test('a recursive union is conformed at every level', () => {
  const createBranch = (kind) => createObjectSchema({ kind: { const: kind }, child: { $ref: '#' }, n: integer });
  const nestValue = (leaf, depth) => (depth === 0 ? leaf : { kind: 'a', child: nestValue(leaf, depth - 1) });
  const schema = { anyOf: ['a', 'b'].map(createBranch) };
  expect(conformValue(schema, nestValue({ kind: 'a', n: null }, 8))).toEqual(nestValue({ kind: 'a' }, 8));
});
