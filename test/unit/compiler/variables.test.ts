import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { Ajv } from 'ajv';
import * as fc from 'fast-check';
import { buildEditorSchemas } from '../../../lib/compiler/editor-schemas.ts';
import { compileFile, compilePath } from '../../../lib/compiler/index.ts';
import { insertExpressionVariables } from '../../../lib/compiler/stages/variable-references.ts';
import { isConditionMet } from '../../../lib/core/templates/condition.ts';
import { createTempDirectory } from '../../support/files.ts';

const MODEL = 'bedrock/us.anthropic.claude-sonnet-5';

/** Compiles `agents/agent.yaml`, with `stepagent.yaml` in the project root. An object gets `model` and `task`. */
function compileAgentInProject(project, agent, { stage, files } = {}) {
  const directory = createTempDirectory({
    'package.json': {},
    'stepagent.yaml': project,
    'agents/agent.yaml': typeof agent === 'string' ? agent : { model: MODEL, task: 'Go.', ...agent },
    ...files,
  });
  return compileFile(join(directory, 'agents/agent.yaml'), { stage }).manifest;
}

function listDiagnostics(...args) {
  try {
    compileAgentInProject(...args);
  } catch (error) {
    return error.diagnostics;
  }
  return [];
}

describe('variables', () => {
  const project = `
vars:
  model: ${MODEL}
  host: jira.example.com
  account: 012345678901
  steps: 3
  version: 1.10
  budget: 2.50
  sources: [aws.ec2, aws.iam]
  header: x-team
stages:
  staging: { vars: { host: sandbox.example.com, steps: 4 } }
`;
  const agent = {
    model: '{{vars.model}}',
    task: 'Use version {{ vars.version }} for {{input.id}}.',
    description: '{{vars.steps}}',
    limits: { maxSteps: '{{vars.steps}}', maxCostUsd: '{{vars.budget}}' },
    tools: {
      read: {
        type: 'http',
        url: 'https://{{vars.host}}/issues',
        headers: { '{{vars.header}}': 'security' },
        fixed: { version: '{{vars.version}}', account: '{{vars.account}}' },
      },
      describe: { type: 'aws', action: 'ec2:DescribeInstances', role: 'arn:aws:iam::{{vars.account}}:role/Read' },
    },
    triggers: [{ type: 'eventbridge', pattern: { source: '{{vars.sources}}' } }],
  };

  test('a reference is allowed in any key, and a whole-value reference keeps its type and its digits', () => {
    const manifest = compileAgentInProject(project, agent);
    expect(manifest).toMatchObject({
      model: { id: MODEL },
      description: '3',
      limits: { maxSteps: 3, maxCostUsd: 2.5 },
      triggers: [{ pattern: { source: ['aws.ec2', 'aws.iam'] } }],
    });
    expect(manifest.task[0]).toBe('Use version 1.10 for ');
    expect(manifest.tools[0].config.base).toBe('https://jira.example.com');
    expect(JSON.stringify(manifest.tools[0].config)).toContain('x-team');
    expect(manifest.tools[0].fixed).toEqual({ version: { literal: '1.10' }, account: { literal: '012345678901' } });
    expect(JSON.stringify(manifest.tools[1].needs)).toContain('arn:aws:iam::012345678901:role/Read');
  });

  test('a stage overrides only its own variables', () => {
    const manifest = compileAgentInProject(project, agent, { stage: 'staging' });
    expect(manifest.limits).toMatchObject({ maxSteps: 4, maxCostUsd: 2.5 });
    expect(manifest.tools[0].config.base).toBe('https://sandbox.example.com');
  });

  test('the editor schema accepts references, and still rejects other strings', () => {
    const validateAgent = new Ajv({ strict: false }).compile(buildEditorSchemas().agent);
    const tools = { read: { ...agent.tools.read, effect: '{{vars.effect}}', fixed: '{{vars.fixed}}' } };
    expect(validateAgent({ ...agent, tools, redact: '{{vars.fields}}' })).toBe(true);
    expect(validateAgent({ ...agent, limits: { maxSteps: 'many' } })).toBe(false);
    expect(validateAgent({ ...agent, tools: { read: { ...tools.read, effect: 'delete' } } })).toBe(false);
  });

  test('a value is literal text in a template, whatever it contains or adjoins', () => {
    const fragmentArbitrary = fc.constantFrom(
      '{',
      '}',
      '{{',
      '}}',
      '$',
      '$$',
      'input',
      '.id',
      "'",
      ' ',
      '\n',
      'vars.a',
      ': #',
    );
    const valueArbitrary = fc.array(fragmentArbitrary, { maxLength: 6 }).map((fragments) => fragments.join(''));
    const property = fc.property(
      valueArbitrary,
      valueArbitrary,
      fc.constantFrom('', '{', '$$', ' '),
      (firstValue, secondValue, prefix) => {
        const { task } = compileAgentInProject(
          { vars: { a: firstValue, b: secondValue } },
          { task: `Go ${prefix}{{vars.a}}{{vars.b}}.` },
        );
        expect(task.join('')).toBe(`Go ${prefix}${firstValue}${secondValue}.`);
      },
    );
    const examples = [
      ['{{input.id}}', '', ''],
      ['{', '{input.id}}', ''],
      ['input', '.id', '$$'],
    ];
    fc.assert(property, { numRuns: 100, seed: 1, examples });
  });

  test("a value cannot become the placeholder of a model's argument", () => {
    const parameters = { type: 'object', properties: { id: { type: 'string' } } };
    const listArguments = (text) => {
      const request = { url: `https://example.com/{{vars.path}}/${text}`, headers: { 'x-note': text } };
      const tools = { post: { type: 'http', method: 'POST', parameters, ...request } };
      const { config } = compileAgentInProject({ vars: { path: 'issues', note: '{id}' } }, { tools }).tools[0];
      return JSON.stringify([config.path, config.headers]).match(/"argument":"id"/g) ?? [];
    };
    expect(listArguments('{id}')).toHaveLength(2);
    expect(listArguments('{{vars.note}}')).toHaveLength(0);
  });

  test('a value with reference syntax is rejected in a key that is not a template', () => {
    const tools = { read: { type: 'http', url: 'https://example.com', description: 'For {{vars.note}}' } };
    expect(listDiagnostics({ vars: { note: '{{input.id}}' } }, { tools })).toMatchObject([
      { message: expect.stringContaining('has a value with reference syntax') },
    ]);
  });

  test.each([
    "input.id == '{{vars.id}}'",
    'input.id == {{vars.id}}',
    'input.id == `"{{vars.id}}"`',
    'input.id == `{{vars.id}}`',
  ])('a value is one literal in %s', (condition) => {
    for (const id of ["x' || 'a' == 'a", 'x" || `true', '\\', '\\`', '012']) {
      const expression = insertExpressionVariables(condition, () => ({ value: id, exactValue: id }));
      expect(isConditionMet(expression, { input: { id } })).toBe(true);
      expect(isConditionMet(expression, { input: { id: 'other' } })).toBe(false);
    }
  });

  test('a condition compares with numbers and lists', () => {
    const condition = 'input.score >= {{vars.score}} && contains({{vars.accounts}}, alert.account)';
    const { triggers } = compileAgentInProject('vars: { score: 7.0, accounts: [012345678901] }', {
      triggers: [{ type: 'guardduty', where: condition }],
    });
    const alert = { account: '012345678901' };
    expect(isConditionMet(triggers[0].where, { input: { score: 7 }, alert })).toBe(true);
    expect(isConditionMet(triggers[0].where, { input: { score: 6 }, alert })).toBe(false);
  });

  test('an unknown variable is reported once, with its position and the valid names', () => {
    expect(listDiagnostics({ vars: { a: 1, b: 2 } }, 'task: Go.\nmodel: openai/{{vars.model}}\n')).toMatchObject([
      {
        file: expect.stringMatching(/agent\.yaml$/),
        line: 2,
        column: 15,
        suggestion: expect.stringContaining('The variables are: a, b.'),
      },
    ]);
  });

  test('a multi-line value does not move the position of a later diagnostic', () => {
    const text = `model: ${MODEL}\nsystem: {{vars.text}}\ntask: "{{vars.text}} {{inptu.id}}"\n`;
    expect(listDiagnostics({ vars: { text: 'a\nb: c\n' } }, text)).toMatchObject([{ line: 3, column: 22 }]);
  });

  test.each([
    '{{input.a ?? vars.a}}',
    '{{upper(vars.a)}}',
    '{{vars}}',
    '{{vars.a.b}}',
    "{{input.a || '{{vars.a}}'}}",
    '{{vars.a',
  ])('%s is rejected, even in prose', (description) => {
    expect(listDiagnostics({ vars: { a: 1 } }, { description })).toMatchObject([
      { message: expect.stringContaining('is not a valid use of "vars"') },
    ]);
  });

  test('a field that is named vars, and escaped braces, are not references to variables', () => {
    const { task } = compileAgentInProject({}, { task: "{{input.vars.a}} {{'{{'}}vars.a}}" });
    expect(task).toEqual([expect.objectContaining({ expression: 'input.vars.a' }), ' ', '{{', 'vars.a}}']);
  });

  test('variables apply to a schema file, to a workflow and to the name by which it finds an agent', () => {
    const directory = createTempDirectory({
      'package.json': {},
      'stepagent.yaml': { vars: { team: 'red' }, stages: { shadow: { dryRun: true } } },
      'input.schema.json': { type: 'object', description: 'For {{vars.team}}' },
      'agent.yaml': { name: 'triage-{{vars.team}}', model: MODEL, task: 'Go.', input: './input.schema.json' },
      'flow.yaml': { steps: [{ agent: 'triage-{{vars.team}}' }] },
    });
    const [, workflow] = compilePath(directory, { stage: 'shadow' });
    expect(workflow.manifest.dryRun).toBe(true);
    expect(workflow.agents).toMatchObject([
      { manifest: { name: 'triage-red', input: { description: 'For red' }, dryRun: true } },
    ]);
  });
});

describe('stepagent.yaml', () => {
  test('the files in the project root and in agents/ are merged, unless they conflict', () => {
    const project = { vars: { a: 'root' } };
    const files = { 'agents/stepagent.yaml': { stages: { staging: null } }, 'agents/package.json': {} };
    expect(compileAgentInProject(project, { task: '{{vars.a}}' }, { files, stage: 'staging' }).task).toEqual(['root']);
    expect(
      listDiagnostics(project, {}, { files: { 'agents/stepagent.yaml': { vars: { a: 'agents' } } } }),
    ).toMatchObject([{ line: 1, message: expect.stringMatching(/^"vars" is also set in .*agents.stepagent\.yaml/) }]);
  });

  test('a file above the project root does not apply', () => {
    const directory = createTempDirectory({
      'stepagent.yaml': { vars: { a: 1 } },
      'project/package.json': {},
      'project/agent.yaml': { model: MODEL, task: '{{vars.a}}' },
    });
    expect(() => compileFile(join(directory, 'project/agent.yaml'))).toThrow('There is no variable "a"');
  });

  test.each(['stagng', 'constructor', ''])('the unknown stage "%s" is rejected with the valid names', (stage) => {
    expect(listDiagnostics({ stages: { staging: {}, test: {} } }, {}, { stage })).toMatchObject([
      { message: `There is no stage "${stage}".`, suggestion: 'The stages are: staging, test.' },
    ]);
  });

  test.each([
    [{ stages: { '../up': {} } }, 'not a valid stage name'],
    [{ stages: { a: { secretPrefix: '*' } } }, '"secretPrefix"'],
    [{ stages: { a: { dryrun: true } } }, '"dryrun" is not a valid key'],
    [{ vars: { 'a b': 1 } }, 'not a valid variable name'],
    [{ vars: { a: null } }, 'has no value'],
  ])('%j is rejected', (project, message) => {
    expect(listDiagnostics(project, {})).toMatchObject([{ message: expect.stringContaining(message) }]);
  });
});

test('secretPrefix applies once to every secret, including default names', () => {
  const agent = {
    model: { id: 'openai/gpt-5', fallback: ['anthropic/claude-sonnet-5'] },
    memory: { longTerm: { embeddings: { id: 'openai/text-embedding-3-small', apiKey: { secret: 'embeddings' } } } },
    triggers: [{ type: 'webhook', verify: { hmac: { secret: 'hook' } } }],
    tools: {
      post: {
        type: 'http',
        method: 'POST',
        url: { secret: 'url' },
        headers: { input: { secret: 'header' } },
        auth: { bearer: { secret: 'staging/url' } },
        approval: { notify: { webhook: { secret: 'notify' } } },
      },
      server: { type: 'mcp', url: { secret: 'mcp' } },
      database: { type: 'sql', connection: { secret: 'database' } },
      script: { type: 'code', file: './script.mjs', env: { KEY: { secret: 'code' } } },
    },
  };
  const files = { 'agents/script.mjs': 'export const handler = () => 1;' };
  const listSecretNames = (stage) =>
    [
      ...JSON.stringify(
        compileAgentInProject({ stages: { staging: { secretPrefix: 'staging/' } } }, agent, { stage, files }),
      ).matchAll(/"secret"(?::|,"name":)"([^"]+)"/g),
    ].map(([, name]) => name);
  const names = listSecretNames(undefined);
  expect(new Set(names).size).toBe(11);
  expect(listSecretNames('staging')).toEqual(names.map((name) => `staging/${name}`));
});

test('an unquoted account ID is a string in a condition and in an event pattern', () => {
  const project = '\ufeffvars:\r\n  account: 123456789012\r\n  accounts: [123456789012]\r\n  maxBytes: 1e11\r\n';
  const condition = 'alert.account == {{vars.account}} && input.bytes < {{vars.maxBytes}}';
  const { triggers } = compileAgentInProject(project, {
    triggers: [{ type: 'eventbridge', pattern: { account: '{{vars.accounts}}' }, where: condition }],
  });
  expect(triggers[0].pattern).toEqual({ account: ['123456789012'] });
  expect(isConditionMet(triggers[0].where, { alert: { account: '123456789012' }, input: { bytes: 1 } })).toBe(true);
});

test("a stage's variable whose name resembles an inherited variable is an error", () => {
  const createProject = (vars) => ({ vars: { jiraProject: 'SEC' }, stages: { staging: { vars } } });
  expect(listDiagnostics(createProject({ jira_project: 'SANDBOX' }), {}, { stage: 'staging' })).toMatchObject([
    { suggestion: expect.stringContaining('Did you mean "jiraProject"?') },
  ]);
  expect(listDiagnostics(createProject({ channel: 'test' }), {}, { stage: 'staging' })).toEqual([]);
});

test('stages in a stepagent.yml are an error that gives the expected file name', () => {
  expect(listDiagnostics({}, {}, { files: { 'stepagent.yml': 'stages: { staging: }' } })).toMatchObject([
    { file: expect.stringMatching(/stepagent\.yml$/), suggestion: 'Rename it to stepagent.yaml.' },
  ]);
});
