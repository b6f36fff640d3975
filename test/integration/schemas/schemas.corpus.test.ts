import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Ajv } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import Ajv04 from 'ajv-draft-04';
import addFormats from 'ajv-formats';
import * as fc from 'fast-check';
import { buildOutputConstraint, toToolParameters } from '../../../lib/core/json-schema/dialects.ts';
import { lintSchema, listSchemaViolations } from '../../../lib/core/json-schema/validate.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { checkToolSchema, nativeSchemaCheckers } from '../../support/provider-rules.ts';

const corpus = readFileSync(getCorpusPath('schemas', 'schemas.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

test('lintSchema reports no diagnostic for any schema', () => {
  const diagnostics = corpus.flatMap(({ id, schema }) =>
    lintSchema(schema).map(({ path, message }) => [`${id} ${path.join('.')}`, message]),
  );
  expect(corpus).toHaveLength(300);
  expect(diagnostics).toEqual([]);
});

/**
 * Generates a value that approximately matches `node`, so that it exercises nested keywords and is sometimes invalid.
 */
function generateSample(node, root, pickRandom, depth = 0) {
  if (typeof node !== 'object' || depth > 6 || pickRandom([...Array(25).keys()]) === 0)
    return pickRandom([null, 'a', 0, [], {}]);
  const generateChild = (child) => generateSample(child, root, pickRandom, depth + 1);
  if (node.$ref)
    return generateChild(
      node.$ref
        .split('/')
        .slice(1)
        .reduce((parent, key) => parent?.[decodeURIComponent(key)], root),
    );
  if (node.enum || 'const' in node) return pickRandom(node.enum ?? [node.const]);
  if (node.properties) {
    const selectedNames = Object.keys(node.properties).filter(
      (name) => node.required?.includes(name) || pickRandom([0, 0, 1]),
    );
    return Object.fromEntries(selectedNames.map((name) => [name, generateChild(node.properties[name])]));
  }
  if (node.items) return [node.items].flat().map(generateChild);
  const branches = node.anyOf ?? node.oneOf ?? node.allOf;
  if (branches) return generateChild(pickRandom(branches));
  const numbers = [0, 1, node.minimum ?? 2, node.maximum ?? 50];
  const values = { string: ['a', '1.0.0', 'https://a.test/'], number: numbers, integer: numbers, boolean: [true] };
  return pickRandom(values[pickRandom([node.type].flat())] ?? [{}, [], null]);
}

test("listSchemaViolations agrees with the Ajv validator for each schema's draft", () => {
  const randomIntegers = fc.sample(fc.nat(), { seed: 1, numRuns: 9973 });
  let drawCount = 0;
  const pickRandom = (values) => values[randomIntegers[drawCount++ % randomIntegers.length] % values.length];
  const resultCounts = { valid: 0, invalid: 0 };
  for (const { id, schema } of corpus) {
    const drafts = { '04': Ajv04, 2019: Ajv2019, 2020: Ajv2020 };
    const DraftValidator = drafts[/04|2019|2020/.exec(schema.$schema)?.[0]] ?? Ajv;
    const ajv = new DraftValidator({ strict: false, logger: false, validateSchema: false, unicodeRegExp: false });
    const referenceValidator = addFormats(ajv).compile(schema);
    for (let i = 0; i < 40; i++) {
      const value = generateSample(schema, schema, pickRandom);
      const isValid = listSchemaViolations(schema, value).length === 0;
      expect({ id, value, isValid }).toEqual({ id, value, isValid: referenceValidator(value) });
      resultCounts[isValid ? 'valid' : 'invalid']++;
    }
  }
  expect(Math.min(resultCounts.valid, resultCounts.invalid)).toBeGreaterThan(2000);
});

test.each([
  ['openai', 191],
  ['anthropic', 178],
  ['bedrock', 178],
  ['gemini', 191],
])('%s accepts every schema: %i natively, and the rest as a forced tool', (provider, expectedNativeCount) => {
  let nativeCount = 0;
  for (const { id, schema } of corpus) {
    const constraint = buildOutputConstraint(schema, provider);
    if (constraint) nativeCount++;
    const violations = [
      ...(constraint ? nativeSchemaCheckers[provider](constraint.schema) : []),
      ...checkToolSchema(toToolParameters(buildOutputConstraint(schema, 'tool').schema, provider), provider),
      ...checkToolSchema(toToolParameters(schema, provider), provider),
    ];
    expect({ id, violations }).toEqual({ id, violations: [] });
  }
  expect(nativeCount).toBe(expectedNativeCount);
});

test.each(Object.keys(nativeSchemaCheckers))(
  'the schema checker for %s rejects more than 100 unconverted schemas',
  (provider) => {
    const rejectedEntries = corpus.filter(
      ({ schema: { $schema, $id, id, ...otherKeywords } }) => nativeSchemaCheckers[provider](otherKeywords).length > 0,
    );
    expect(rejectedEntries.length).toBeGreaterThan(100);
  },
);
