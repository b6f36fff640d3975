import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { buildOutputConstraint, toToolParameters } from '../../../../lib/core/json-schema/dialects.ts';
import { listSchemaViolations } from '../../../../lib/core/json-schema/validate.ts';
import { checkToolSchema, nativeSchemaCheckers } from '../../../support/provider-rules.ts';

const createObjectSchema = (properties, required = []) => ({ type: 'object', properties, required });
const stringSchema = { type: 'string' };
const treeSchema = createObjectSchema({ children: { type: 'array', items: { $ref: '#' } } });

test('buildOutputConstraint moves unsupported keywords into `description`', () => {
  const schema = createObjectSchema({ n: { type: 'integer', description: 'Score.', maximum: 9 } }, ['n']);
  expect(buildOutputConstraint(schema, 'bedrock').schema.properties.n).toEqual({
    type: 'integer',
    description: 'Score. (maximum: 9)',
  });
  expect(buildOutputConstraint(schema, 'openai').schema.properties.n).toEqual(schema.properties.n);
});

test('only the nulls that represent absent properties are removed', () => {
  const { restoreOutput } = buildOutputConstraint(
    createObjectSchema({ a: stringSchema, b: { ...stringSchema, nullable: true }, c: stringSchema }, ['c']),
    'openai',
  );
  expect(restoreOutput({ a: null, b: null, c: null })).toEqual({ b: null, c: null });
});

test('nulls are interpreted by the union branch that the reply matches', () => {
  const createBranch = (name, note) => createObjectSchema({ kind: { const: name }, note }, ['kind']);
  const items = { oneOf: [createBranch('a', stringSchema), createBranch('b', { type: ['string', 'null'] })] };
  const answer = ['a', 'b'].map((kind) => ({ kind, note: null }));
  expect(buildOutputConstraint({ type: 'array', items }, 'openai').restoreOutput({ answer })).toEqual([
    { kind: 'a' },
    answer[1],
  ]);
});

test('allOf and references are merged', () => {
  const schema = {
    allOf: [{ $ref: '#/$defs/a' }, createObjectSchema({ b: stringSchema })],
    $defs: { a: createObjectSchema({ a: stringSchema }, ['a']) },
  };
  expect(buildOutputConstraint(schema, 'anthropic').schema).toEqual({
    ...createObjectSchema({ a: stringSchema, b: stringSchema }, ['a']),
    additionalProperties: false,
  });
});

test.each([
  ['a free-form object', createObjectSchema({ a: { type: 'object' } })],
  ['a map', { type: 'object', additionalProperties: stringSchema }],
  ['any value', createObjectSchema({ a: {} })],
  ['a tuple', { type: 'array', items: [stringSchema, stringSchema] }],
  ['recursion', treeSchema],
  ['a required key that is not listed', createObjectSchema({ a: stringSchema }, ['b'])],
  [
    'a conditional property',
    { ...createObjectSchema({ a: stringSchema }), dependencies: { a: createObjectSchema({ b: stringSchema }) } },
  ],
])('%s falls back to a forced tool', (_, schema) => {
  for (const provider of Object.keys(nativeSchemaCheckers)) {
    expect(buildOutputConstraint(schema, provider)).toBeUndefined();
    expect(checkToolSchema(toToolParameters(buildOutputConstraint(schema, 'tool').schema, provider), provider)).toEqual(
      [],
    );
  }
});

test("a schema over Claude's limit on optional properties falls back to a forced tool", () => {
  const createWideSchema = (length) =>
    createObjectSchema(Object.fromEntries(Array.from({ length }, (_, i) => [`p${i}`, stringSchema])));
  expect(buildOutputConstraint(createWideSchema(10), 'bedrock')).toBeDefined();
  expect(buildOutputConstraint(createWideSchema(11), 'bedrock')).toBeUndefined();
});

test('`$ref: "#"` in a wrapped schema resolves to the original root', () => {
  const { schema } = buildOutputConstraint({ type: 'array', items: { $ref: '#' } }, 'tool');
  expect(listSchemaViolations(schema, { answer: [[[]]] })).toEqual([]);
  expect(listSchemaViolations(schema, { answer: [{ answer: [] }] })).not.toEqual([]);
});

test('the tool dialect wraps a schema whose property names Claude rejects as parameter names', () => {
  const { schema, restoreOutput } = buildOutputConstraint(createObjectSchema({ 'Risk score': stringSchema }), 'tool');
  expect(schema.required).toEqual(['answer']);
  expect(restoreOutput({ answer: { 'Risk score': 'a' } })).toEqual({ 'Risk score': 'a' });
});

test('references that double at each step do not expand exponentially', () => {
  const createDoublingSchema = (i) =>
    createObjectSchema({ a: { $ref: `#/$defs/${i + 1}` }, b: { $ref: `#/$defs/${i + 1}` } });
  const $defs = { ...Array.from({ length: 40 }, (_, i) => createDoublingSchema(i)), 40: stringSchema };
  expect(buildOutputConstraint({ $ref: '#/$defs/0', $defs }, 'gemini')).toBeUndefined();
});

test('toToolParameters removes only metadata and unused definitions', () => {
  const expected = createObjectSchema({ a: { ...stringSchema, minLength: 1, default: 'x' } });
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    'x-a': 1,
    definitions: { b: stringSchema },
    ...expected,
  };
  expect(toToolParameters(schema, 'openai')).toEqual(expected);
  expect(toToolParameters({}, 'gemini')).toEqual({ type: 'object', properties: {} });
});

test('toToolParameters merges a root-level union into one object schema', () => {
  const oneOf = [
    createObjectSchema({ by: { const: 'id' }, id: stringSchema }, ['by', 'id']),
    createObjectSchema({ by: { const: 'all' } }, ['by']),
  ];
  expect(toToolParameters({ oneOf }, 'anthropic')).toEqual({
    ...createObjectSchema({ by: { anyOf: [{ const: 'id' }, { const: 'all' }] }, id: stringSchema }, ['by']),
    description: '(anyOf: [{"required":["by","id"]},{"required":["by"]}])',
  });
});

/** A schema, a valid value, and that value as OpenAI's strict mode would write it. */
const { example } = fc.letrec((tie) => ({
  example: fc.oneof({ maxDepth: 3 }, tie('scalar'), tie('list'), tie('record')),
  scalar: fc
    .oneof(
      fc.string().map((value) => [{ ...stringSchema, maxLength: 99 }, value]),
      fc.nat().map((value) => [{ type: 'integer', minimum: 0 }, value]),
      fc.constantFrom('a', 1, null).map((value) => [{ enum: ['a', 1, null] }, value]),
      fc.constantFrom(true, null).map((value) => [{ type: 'boolean', nullable: true }, value]),
    )
    .map(([schema, value]) => ({ schema, value, strict: value })),
  list: tie('example').map(({ schema, value, strict }) => ({
    schema: { oneOf: [{ type: 'array', items: schema }, stringSchema] },
    value: [value],
    strict: [strict],
  })),
  record: fc
    .dictionary(
      fc.constantFrom('a', 'answer', 'type', 'valueOf'),
      fc.tuple(tie('example'), fc.constantFrom('required', 'optional', 'absent')),
      { minKeys: 1 },
    )
    .map((fields) => {
      const entries = Object.entries(fields);
      const isAbsent = ([field, presence]) =>
        presence === 'absent' && listSchemaViolations(field.schema, null).length > 0;
      const mapEntries = (fieldEntries, getValue) =>
        Object.fromEntries(fieldEntries.map(([name, field]) => [name, getValue(field)]));
      const required = entries.filter(([, [, presence]]) => presence === 'required').map(([name]) => name);
      return {
        schema: createObjectSchema(
          mapEntries(entries, ([field]) => field.schema),
          required,
        ),
        value: mapEntries(
          entries.filter(([, field]) => !isAbsent(field)),
          ([field]) => field.value,
        ),
        strict: mapEntries(entries, (field) => (isAbsent(field) ? null : field[0].strict)),
      };
    }),
}));

test.each(['openai', 'anthropic', 'gemini', 'tool'])('%s accepts each valid value, and restores it', (dialect) => {
  const property = fc.property(example, ({ schema, value, strict }) => {
    const originalJson = JSON.stringify(schema);
    const constraint = buildOutputConstraint(schema, dialect);
    // Only Claude has limits that these schemas can exceed.
    fc.pre(constraint !== undefined || dialect !== 'anthropic');
    const modelValue = dialect === 'openai' ? strict : value;
    const reply = schema.type === 'object' ? modelValue : { answer: modelValue };
    expect((nativeSchemaCheckers[dialect] ?? checkToolSchema)(constraint.schema)).toEqual([]);
    expect(listSchemaViolations(constraint.schema, reply)).toEqual([]);
    expect(constraint.restoreOutput(reply)).toEqual(value);
    expect(JSON.stringify(schema)).toBe(originalJson);
  });
  fc.assert(property, { seed: 2, numRuns: 150 });
});

test('toToolParameters keeps only a title that adds to the name and the description', () => {
  const properties = {
    user_id: { type: 'string', title: 'User Id' },
    dob: { type: 'string', title: 'Date of birth' },
    title: { type: 'string', title: 'Heading', description: 'One line.' },
  };
  expect(toToolParameters({ type: 'object', title: 'Arguments', properties }, 'bedrock')).toEqual({
    type: 'object',
    properties: { user_id: stringSchema, dob: properties.dob, title: { type: 'string', description: 'One line.' } },
  });
});
