import { expect, test } from '@jest/globals';
import { lintSchema } from '../../../../lib/core/json-schema/validate.ts';
import { compileOutput } from '../../../../lib/models/structured-output/define.ts';
import {
  buildFormatPrompt,
  buildOutputInstructions,
  buildRepairPrompt,
} from '../../../../lib/models/structured-output/instructions.ts';

function compileDefinition(definition) {
  const diagnostics = [];
  const createContext = (path) => ({
    getChild: (...steps) => createContext([...path, ...steps]),
    reportDiagnostic: (message, suggestion) => diagnostics.push(`${path.join('.')}: ${message} ${suggestion}`),
    compileSchema: (schema) => schema,
  });
  return { output: compileOutput(definition, createContext([])), diagnostics };
}

const createClosedSchema = (properties, required) => ({
  type: 'object',
  properties,
  required,
  additionalProperties: false,
});

test('fields compile to a closed object, and are required by default', () => {
  const fields = {
    seen: 'date',
    hosts: 'string[]',
    level: { options: [1, 2.5], description: 'How bad.', required: false },
    tags: { type: 'list', enum: ['a'] },
    steps: { type: 'array', fields: { done: 'Boolean' } },
  };
  const properties = {
    seen: { type: 'string', format: 'date' },
    hosts: { type: 'array', items: { type: 'string' } },
    level: { type: 'number', enum: [1, 2.5], description: 'How bad.' },
    tags: { type: 'array', items: { type: 'string', enum: ['a'] } },
    steps: { type: 'array', items: createClosedSchema({ done: { type: 'boolean' } }, ['done']) },
  };
  const schema = createClosedSchema(properties, ['seen', 'hosts', 'tags', 'steps']);
  expect(compileDefinition({ fields })).toEqual({ output: { schema }, diagnostics: [] });
  expect(compileDefinition({ fields, list: true }).output).toEqual({ schema: { type: 'array', items: schema } });
  expect(lintSchema(schema)).toEqual([]);
});

test.each([
  [{}, /^: The output is empty/],
  [{ schema: {}, format: 'Text' }, /schema and format/],
  [{ schema: {}, list: true }, /^list:/],
  [{ format: ' JSON ' }, /^format:.*`fields` or `schema`/],
  [{ fields: {} }, /^fields: `fields` is empty/],
  [{ fields: { a: 'strng' } }, /^fields.a: "strng" is not a field type/],
  [{ fields: { a: ['x', 'y'] } }, /^fields.a:.*enum/],
  [{ fields: { a: { requried: false } } }, /^fields.a.requried:.*`required`/],
  [{ fields: { a: { required: 'no' } } }, /^fields.a.required:/],
  [{ fields: { a: { type: 'string', enum: [1] } } }, /^fields.a.enum:/],
  [{ fields: { a: { type: 'string', fields: { b: 'text' } } } }, /^fields.a.fields:/],
])('reports a diagnostic for %j', (definition, expectedMessage) => {
  expect(compileDefinition(definition).diagnostics).toEqual([expect.stringMatching(expectedMessage)]);
});

test('prompts include the output format and the validation errors', () => {
  const schema = { $schema: 'http://json-schema.org/draft-07/schema#', type: 'string' };
  for (const buildPrompt of [buildOutputInstructions, buildFormatPrompt]) {
    expect(buildPrompt(compileDefinition({ schema }).output)).toMatch(/\n\{"type":"string"\}$/);
    expect(buildPrompt(compileDefinition({ format: 'A Markdown report\n' }).output)).toMatch(/\nA Markdown report$/);
  }
  expect(buildRepairPrompt(['a: is required'])).toContain('\n- a: is required\n');
});
