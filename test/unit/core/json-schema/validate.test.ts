import { describe, expect, test } from '@jest/globals';
import { lintSchema, listSchemaViolations } from '../../../../lib/core/json-schema/validate.ts';

const createObjectSchema = (properties, otherKeywords = {}) => ({ type: 'object', properties, ...otherKeywords });
const stringSchema = { type: 'string' };

describe('schema validation', () => {
  test.each([
    ['a draft-04 exclusive bound', { minimum: 0, exclusiveMinimum: true }, 1, 0],
    ['a draft-04 inclusive bound', { maximum: 5, exclusiveMaximum: false }, 5, 6],
    ['a draft-06 bound', { $schema: 'https://json-schema.org/draft-06/schema', exclusiveMaximum: 5 }, 4, 5],
    ['a draft-07 tuple', { items: [stringSchema], additionalItems: false }, ['a'], ['a', 'b']],
    [
      'a draft 2020-12 tuple',
      { $schema: 'http://json-schema.org/draft/2020-12/schema#', prefixItems: [stringSchema] },
      ['a', 1],
      [1],
    ],
    ['dependencies', { dependencies: { a: ['b'], c: { required: ['d'] } } }, { a: 1, b: 1 }, { c: 1 }],
    [
      'unevaluated properties',
      { allOf: [createObjectSchema({ a: stringSchema })], unevaluatedProperties: false },
      { a: '' },
      { b: 1 },
    ],
    ['a nullable enum', { ...stringSchema, enum: ['a'], nullable: true }, null, 'b'],
    ['a nullable reference', { $ref: '#/components/a', nullable: true, components: { a: stringSchema } }, null, 1],
    ['an anchor', { items: { $ref: '#a' }, definitions: { x: { id: '#a', ...stringSchema } } }, ['a'], [1]],
    ['an embedded id', { $id: 'https://a.test/a', $ref: 'b', $defs: { x: { $id: 'b', ...stringSchema } } }, 'a', 1],
    ['an escaped pointer', { $ref: '#/$defs/a~1b%20c', $defs: { 'a/b c': stringSchema } }, 'a', 1],
    ['recursion', createObjectSchema({ next: { $ref: '#' } }), { next: { next: {} } }, { next: { next: 1 } }],
    ['a format', { format: 'ipv4', example: '10.0.0.1' }, '10.0.0.1', '10.0.0'],
    ['an unknown format', { ...stringSchema, format: 'arn' }, 'a', 1],
    ['a decimal multiple', { multipleOf: 0.01 }, 19.99, 19.995],
    ['a pattern that is invalid as Unicode', { pattern: '^[\\w-.]+\\_\\@$' }, 'a-._@', 'a b_@'],
    ['a Unicode pattern', { pattern: '^\\p{L}.$' }, 'é😀', '1😀'],
    ['a lookahead', { pattern: '^(?!x)' }, 'a', 'x'],
    ['two patterns', { prefixItems: [{ pattern: 'a' }, { pattern: 'b' }] }, ['a', 'b'], ['a', 'a']],
    ['a property name of Object.prototype', { required: ['constructor'] }, { constructor: 1 }, {}],
    [
      'fields named like keywords',
      createObjectSchema({ id: stringSchema, nullable: stringSchema, $ref: stringSchema }),
      { id: '' },
      { nullable: 1 },
    ],
  ])('supports %s', (_, schema, validValue, invalidValue) => {
    expect(lintSchema(schema)).toEqual([]);
    expect(listSchemaViolations(schema, validValue)).toEqual([]);
    expect(listSchemaViolations(schema, invalidValue)).not.toEqual([]);
  });

  test('two schemas with the same $id are validated independently', () => {
    expect(listSchemaViolations({ $id: 'https://a.test/a', ...stringSchema }, 'a')).toEqual([]);
    expect(listSchemaViolations({ $id: 'https://a.test/a', type: 'number' }, 1)).toEqual([]);
  });

  test('validation neither coerces types nor applies defaults', () => {
    const value = { a: '1' };
    const schema = createObjectSchema({ a: { type: 'integer' }, b: { default: 1 } });
    expect(listSchemaViolations(schema, value)).toEqual(['a: must be integer, not string']);
    expect(value).toEqual({ a: '1' });
  });

  test('a malformed third-party schema is still validated by its well-formed keywords', () => {
    const schema = createObjectSchema({ a: { ...stringSchema, required: true, pattern: '(' }, b: { type: 'str' } });
    expect(listSchemaViolations(schema, { a: 'x', b: 'y' })).toEqual([]);
    expect(listSchemaViolations(schema, { a: 1 })).toHaveLength(1);
  });

  test('every value fails validation against a remote reference', () => {
    expect(listSchemaViolations({ $ref: 'https://a.test/b' }, 1)).toEqual([
      expect.stringContaining('https://a.test/b'),
    ]);
  });

  test('a pattern with catastrophic backtracking runs in RE2 if possible, and otherwise times out', () => {
    const value = `${'a'.repeat(100)}!`;
    expect(listSchemaViolations({ pattern: '^(a+)+$' }, value)).toEqual([
      expect.stringContaining('must match pattern'),
    ]);
    const schema = { pattern: '^(?=a)(a+)+$' };
    expect(listSchemaViolations(schema, value)).toEqual([expect.stringContaining('timed out')]);
    expect(listSchemaViolations(schema, 'aa')).toEqual([]);
  });
});

describe('violations', () => {
  test('include the instance path and the violated constraint', () => {
    const item = createObjectSchema(
      { 'a/b': { enum: ['x', 'y'] }, n: stringSchema },
      { required: ['n'], additionalProperties: false },
    );
    expect(
      listSchemaViolations(createObjectSchema({ list: { items: item } }), { list: [{ 'a/b': 'z', extra: 1 }] }),
    ).toEqual([
      'list[0].n: is required',
      'list[0].extra: is not allowed; the properties are a/b, n',
      'list[0]["a/b"]: must be one of "x","y"',
    ]);
  });

  test('are limited in count and length', () => {
    const lines = listSchemaViolations({ items: { enum: ['x'.repeat(5000)] } }, Array(1000).fill(1));
    expect(lines).toHaveLength(11);
    expect(lines.join('').length).toBeLessThan(3500);
  });
});

test.each([
  [createObjectSchema({ a: { type: 'str' } }), 'properties.a.type', /Write string/],
  [createObjectSchema({ a: { type: ['string', null] } }), 'properties.a.type', /in quotes/],
  [createObjectSchema({ a: { ...stringSchema, required: true } }), 'properties.a.required', /required: \[name\]/],
  [createObjectSchema({ a: 'int' }), 'properties.a', /type: integer/],
  [createObjectSchema({ a: stringSchema, required: ['a'] }), 'properties.required', /not a schema/],
  [{ type: 'object', propertes: { a: stringSchema } }, 'propertes', /`properties`/],
  [createObjectSchema({}, { requried: ['a'] }), 'requried', /`required`/],
  [{ ...stringSchema, max_length: 3 }, 'max_length', /`maxLength`/],
  [{ ...stringSchema, enums: ['a'] }, 'enums', /`enum`/],
  [{ ...stringSchema, enum: 'a, b' }, 'enum', /a list/],
  [{ ...stringSchema, pattern: '(' }, 'pattern', /regular expression/],
  [{ verdict: stringSchema, score: 'number' }, '', /verdict, score would be ignored/],
  [{ title: stringSchema, description: stringSchema }, 'title', /a string/],
  [{ name: 'answer', schema: createObjectSchema({}) }, '', /under `schema`/],
  [{ type: 'object', verdict: stringSchema }, 'verdict', /under `properties`/],
  [
    createObjectSchema({ a: stringSchema }, { required: ['b'], additionalProperties: false }),
    'required',
    /"b" is required/,
  ],
  [{ items: { $ref: 'https://a.test/b.json' } }, 'items.$ref', /a\.test\/b\.json is in another document/],
  [{ $ref: '#/$defs/a', $defs: { a: { verdict: stringSchema } } }, '$defs.a.verdict', /under `properties`/],
  [{ $ref: '#/$defs/missing' }, '$ref', /does not resolve to a schema/],
  [{ anyOf: [{ $ref: '#' }] }, 'anyOf.0.$ref', /circular reference/],
  [{ $schema: 'http://json-schema.org/draft-03/schema#' }, '$schema', /not a supported draft/],
])('lintSchema reports the error in %j', (schema, path, message) => {
  const [diagnostic] = lintSchema(schema);
  expect(diagnostic.path.join('.')).toBe(path);
  expect(`${diagnostic.message} ${diagnostic.suggestion}`).toMatch(message);
});
