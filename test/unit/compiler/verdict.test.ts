import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { compileAgent, compileFile } from '../../../lib/compiler/index.ts';
import { createTempDirectory } from '../../support/files.ts';

const AGENT = { model: 'bedrock/us.anthropic.claude-sonnet-5', task: 'Triage.' };
const VALUES = ['benign', 'malicious'];
const createOutput = (properties, keywords) => ({ schema: { type: 'object', properties, ...keywords } });
const compileManifest = (definition) =>
  compileAgent({ ...AGENT, ...definition }, { directory: '.', name: 'triage' }).manifest;

test.each([
  ['no output', {}, undefined],
  [
    'a free-form verdict',
    { verdict: 'output.verdict', output: createOutput({ verdict: { type: 'string' } }) },
    undefined,
  ],
  ['an enum', { output: createOutput({ verdict: { enum: VALUES } }) }, { values: VALUES }],
  [
    'a nullable $ref',
    {
      output: createOutput(
        { verdict: { anyOf: [{ $ref: '#/$defs/V' }, { type: 'null' }] } },
        { $defs: { V: { enum: VALUES } } },
      ),
    },
    { values: VALUES },
  ],
  [
    'an enum with a free-form alternative',
    { output: createOutput({ verdict: { anyOf: [{ enum: VALUES }, { type: 'string' }] } }) },
    undefined,
  ],
  [
    'a nested boolean',
    {
      verdict: 'output.a.isThreat',
      output: createOutput({ a: createOutput({ isThreat: { type: 'boolean' } }).schema }),
    },
    { query: 'output.a.isThreat', values: ['true', 'false'] },
  ],
  ['a function of the text', { verdict: 'lower(text)' }, { query: 'lower(text)' }],
])('compiles the verdict of an agent with %s', (_name, definition, expected) => {
  expect(compileManifest(definition).verdict).toEqual(expected);
});

test.each([
  [{ verdict: '{{output.verdict}}' }, /not valid JMESPath/],
  [{ verdict: 'decision' }, /reads "decision", which is not in scope/],
  [{ verdict: 'output.decision' }, /has no "output"/],
  [{ verdict: 'output.decison', output: createOutput({ decision: { enum: VALUES } }) }, /Did you mean "decision"/],
  [{ feedback: { examples: 21 } }, /20/],
  [{ feedback: { reuse: {} } }, /reuse/],
])('rejects %j', (definition, messagePattern) => {
  expect(() => compileManifest(definition)).toThrow(messagePattern);
});

const TRIAGE_STEP = { id: 'triage', agent: 'triage' };
const TOOL_STEP = { id: 'sum', tool: { type: 'calculator' }, input: { expression: '1 + 1' } };

test.each([
  [{ steps: [TOOL_STEP, TRIAGE_STEP] }, { values: VALUES }],
  [{ steps: [TRIAGE_STEP, TOOL_STEP] }, undefined],
  [{ steps: [TRIAGE_STEP, TOOL_STEP], result: '{{steps.triage.output}}' }, { values: VALUES }],
  [
    { steps: [TRIAGE_STEP], result: { decision: '{{steps.triage.output.verdict}}' }, verdict: 'output.decision' },
    { query: 'output.decision', values: VALUES },
  ],
])("takes a workflow's verdicts from the agent that supplies its result: %j", (workflow, expected) => {
  const directory = createTempDirectory({
    'flow.yaml': JSON.stringify(workflow),
    'triage.yaml': JSON.stringify({ ...AGENT, output: createOutput({ verdict: { enum: VALUES } }) }),
  });
  expect(compileFile(join(directory, 'flow.yaml')).manifest.verdict).toEqual(expected);
});
