import { basename, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { compileAgent, compileAgentFile, compilePath, DefinitionError } from '../../../lib/compiler/index.ts';
import { createTempDirectory } from '../../support/files.ts';

const MODEL = 'bedrock/us.anthropic.claude-sonnet-5';
const MINIMAL_YAML = `model: ${MODEL}\ntask: Go.\n`;
const DAY_MS = 86_400_000;
const HTTP_TOOL = { type: 'http', url: 'https://api.example.com/a' };
const TOPIC_ARN = 'arn:aws:sns:us-east-1:012345678901:approvals';

const compileYaml = (text, files = {}, options = {}) =>
  compileAgentFile(join(createTempDirectory({ 'triage.yaml': text, ...files }), 'triage.yaml'), options).manifest;
const compileObject = (keys, files = {}) =>
  compileAgent({ model: MODEL, task: 'Go.', ...keys }, { directory: createTempDirectory(files), name: 'a' }).manifest;

function listDiagnostics(compileDefinition) {
  try {
    compileDefinition();
    return [];
  } catch (error) {
    if (!(error instanceof DefinitionError)) throw error;
    return error.diagnostics.map(
      ({ file, line, message, suggestion }) => `${basename(file)}:${line} ${message} ${suggestion}`,
    );
  }
}

describe('an agent file', () => {
  test('requires only `model` and `task`', () => {
    expect(compileYaml(`$schema: any\n${MINIMAL_YAML}system:\ntools:\n`)).toMatchObject({
      name: 'triage',
      system: [],
      task: ['Go.'],
      tools: [{ name: 'analyse_tool_result', onlyForStored: true }],
      limits: { maxSteps: 10, maxToolCalls: 100, timeoutMs: 900_000 },
      retentionMs: 90 * DAY_MS,
    });
  });

  test('accepts an unquoted reference as a value', () => {
    expect(compileYaml(`model: ${MODEL}\ntask: {{ input.a }}`).task).toEqual([
      { expression: 'input.a', written: '{{ input.a }}' },
    ]);
  });

  test('preserves 64-bit schema bounds as integers', () => {
    expect(compileYaml(`${MINIMAL_YAML}input: { type: integer, maximum: 9223372036854775807 }`).input.maximum).toBe(
      2n ** 63n - 1n,
    );
  });

  test('reports one diagnostic per error, sorted by position', () => {
    const text = [
      `modle: ${MODEL}`,
      'task: " "',
      'system: |',
      '  Be brief.',
      '  Use {{inptu.x}}.',
      'limits:',
      '  maxSteps: 51',
      '  timeout: 2d',
      'input: in.json',
      'tools:',
      '  get:',
      '    type: http',
      '    url: https://api.example.com/{ip}',
      '    paramters: { type: object, properties: { ip: { type: string } } }',
      '    approval: { unless: "arg.n > `1`" }',
      'task: again',
    ].join('\n');
    expect(
      listDiagnostics(() => compileYaml(text, { 'in.json': '{\n"properties": {\n"a": { "type": "strng" } } }' })),
    ).toEqual(
      [
        /^in.json:3 .*strng/,
        /^triage.yaml:1 .*Did you mean "model"/,
        /:2 "task" is blank/,
        /:5 .*Did you mean "input"/,
        /:7 "maxSteps" must be an integer from 1 to 50, but is 51/,
        /:8 .*24h or less/,
        /:14 .*Did you mean "parameters"/,
        /:15 .*Did you mean "args"/,
        /:16 .*Duplicate key/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test.each([
    ['maxSteps: 5', '"maxSteps" under "limits"'],
    ['maxIterations: 5', '"maxSteps" under "limits"'],
    ['temperature: 1', '"temperature" under "model"'],
    ['system_prompt: Hi', 'Did you mean "system"'],
    ['colour: {}', 'The valid keys are: name,'],
    ['limits: { max_steps: 5 }', 'Did you mean "maxSteps"'],
    ['limits: { maxSteps: 0 }', 'from 1 to 50'],
    ['limits: { maxSteps: 2.5 }', 'an integer'],
    ['limits: { maxSteps: "5" }', 'no quotes'],
    ['limits: { timeout: 30 }', 'a unit'],
    ['retention: 5m', 'deleted before it ends'],
    ['name: my agent', 'at most 48'],
    ['input: none.json', 'There is no file'],
    ['tools: [calculator]', 'under its name'],
    ['tools: { calculater: }', 'Did you mean "calculator"'],
    ['tools: { a: { type: htpp, url: x } }', 'Did you mean "http"'],
    ['tools: { a: { tpye: calculator } }', 'Did you mean "type"'],
    ['tools: { a: { type: http } }', '"url" is missing'],
    ['tools: { a b: { type: calculator } }', 'is not a valid tool name'],
    ['tools: { analyse_tool_result: { type: web_fetch } }', 'already defines'],
    ['tools: { a: { type: http, url: "https://a.example.com", parameters: { type: string } } }', 'object schema'],
    ['tools: { calculator: { timeout: 15m } }', '14m or less'],
    ['tools: { calculator: { fixed: { a: "{{steps.a.b}}" } } }', 'only workflows'],
    ['tools: { calculator: { approval: requierd } }', 'Did you mean "required"'],
    ['tools: { calculator: { approval: false } }', '"required", "never" or a map of keys'],
    ['tools: { calculator: { approval: { unless: "args.n > 1" } } }', 'backticks'],
    ['tools: { calculator: { approval: { expiresIn: 22d } } }', '21d or less'],
    ['tools: { calculator: { approval: { expiresIn: 2d } } }\nretention: 1d', 'shorter than "retention"'],
    ['tools: { calculator: { approval: { notify: { sns: topic } } } }', 'not the ARN'],
    ['tools: { calculator: { approval: { notify: [{ webhok: "https://a.example.com" }] } } }', '"webhook"?'],
    ['tools: { calculator: { approval: { notify: { webhook: "http://a.example.com" } } } }', 'https URL'],
  ])('%s produces one diagnostic: %s', (line, message) => {
    expect(listDiagnostics(() => compileYaml(MINIMAL_YAML + line))).toEqual([expect.stringContaining(message)]);
  });

  test('locates diagnostics by key path in an object definition', () => {
    expect(() => compileObject({ limits: { maxSteps: 0 } })).toThrow('a (limits.maxSteps): ');
  });
});

describe('models', () => {
  const customModel = { id: 'compatible/own', baseUrl: 'https://llm.example.com/v1', apiKey: { secret: 'own-key' } };

  test('maxCostUsd requires a price for each fallback model', () => {
    const model = {
      ...customModel,
      price: { input: 1, output: 1 },
      fallback: [{ ...customModel, id: 'compatible/other' }],
    };
    expect(listDiagnostics(() => compileObject({ model, limits: { maxCostUsd: 1 } }))).toEqual([
      expect.stringContaining('The price of compatible/other is not known'),
    ]);
  });

  test('a model override inherits no settings unless it has the same id', () => {
    const text = `task: Go.\nmodel: ${JSON.stringify(customModel)}`;
    expect(compileYaml(text, {}, { model: 'openai/gpt-5' }).model).toEqual(
      compileObject({ model: 'openai/gpt-5' }).model,
    );
    expect(compileYaml(text, {}, { model: customModel.id }).model).toMatchObject(customModel);
    expect(() => compileYaml(text, {}, { model: 'nowhere/x' })).toThrow(/^--model: /);
  });
});

describe('tools', () => {
  test('calculator compiles with default settings, and analyse_tool_result has onlyForStored', () => {
    expect(
      compileYaml(`${MINIMAL_YAML}tools:\n  calculator:`).tools.filter((tool) => !tool.onlyForStored),
    ).toMatchObject([
      {
        name: 'calculator',
        timeoutMs: 30_000,
        onError: 'continue',
        approval: { when: 'writes', expiresInMs: 3 * DAY_MS },
      },
    ]);
  });

  test('analyse_tool_result is added only if no declared tool has that type', () => {
    const listToolNames = (tools) => compileObject({ tools }).tools.map(({ name }) => name);
    expect(listToolNames({ get: HTTP_TOOL })).toEqual(['get', 'analyse_tool_result']);
    expect(listToolNames({ look: { type: 'analyse_tool_result' }, get: HTTP_TOOL })).toEqual(['look', 'get']);
  });

  const args = { type: 'object', properties: { ip: {}, tenant: {} }, required: ['ip', 'tenant'] };
  test.each([args, { $ref: '#/$defs/args', $defs: { args } }])(
    '`fixed` keys are omitted from the parameter schema',
    (parameters) => {
      const lookupTool = {
        ...HTTP_TOOL,
        description: 'Looks up.',
        parameters,
        fixed: { tenant: '{{context.tenant}}' },
      };
      const [tool] = compileObject({ tools: { get: lookupTool } }).tools;
      expect([tool.parameters.properties, tool.parameters.required]).toEqual([{ ip: {} }, ['ip']]);
      expect(tool.fixed.tenant.text).toMatchObject([{ expression: 'context.tenant' }]);
      expect(tool.description).toBe('Looks up.');
    },
  );

  test('notification targets add resource requirements', () => {
    const approval = { notify: [{ sns: TOPIC_ARN }, { webhook: { secret: 'hook' } }], expiresIn: '1h 30m' };
    expect(compileObject({ tools: { get: { ...HTTP_TOOL, approval } } }).tools[0]).toMatchObject({
      approval: { when: 'always', expiresInMs: 5_400_000 },
      needs: [
        { kind: 'iam', actions: ['sns:Publish'], resources: [TOPIC_ARN] },
        { kind: 'secret', name: 'hook' },
      ],
    });
  });

  test('approval settings on an MCP server apply to writes, and `required` applies to every call', () => {
    const getApprovalMode = (approval) =>
      compileObject({ tools: { server: { type: 'mcp', url: 'https://mcp.example.com', approval } } }).tools[0].approval
        .when;
    expect([{ expiresIn: '1d' }, 'required', 'never'].map(getApprovalMode)).toEqual(['writes', 'always', 'never']);
  });

  test('expiresInMs defaults to half of a 1-day retention', () => {
    expect(compileObject({ retention: '1d', tools: { get: HTTP_TOOL } }).tools[0].approval.expiresInMs).toBe(
      DAY_MS / 2,
    );
  });
});

describe('compilePath on a directory', () => {
  test('compiles only the definition files', () => {
    const directory = createTempDirectory({
      'b.json': { model: MODEL, task: 'Go.' },
      'a.yml': `${MINIMAL_YAML}input: shape.json`,
      'shape.json': { type: 'object', 'x-note': 1, model: 'Ticket' },
      'a.script.yaml': 'tools: {}',
      'a.test.yaml': 'task: x',
      'finding.json': { detail: {} },
      'tsconfig.json': '// comment\n{}',
      'nested/c.yaml': MINIMAL_YAML,
    });
    expect(compilePath(directory).map(({ file }) => basename(file))).toEqual(['a.yml', 'b.json']);
  });

  test('reports diagnostics for every file, including misspelt keys and duplicate names', () => {
    const directory = createTempDirectory({
      'a.yaml': MINIMAL_YAML,
      'b.yaml': `${MINIMAL_YAML}name: a`,
      'c.yaml': `modle: ${MODEL}\ntsak: Go.`,
    });
    expect(listDiagnostics(() => compilePath(directory))).toEqual(
      [/^b.yaml:3 .*Duplicate name "a"/, /^c.yaml:1 /, /^c.yaml:2 /].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test('throws if there is no agent file', () => {
    expect(() => compilePath(createTempDirectory())).toThrow('no agent file');
  });
});

test("a schedule's input must contain the values that the prompt references", () => {
  const listScheduleDiagnostics = (task, input) =>
    listDiagnostics(() => compileObject({ task, triggers: [{ type: 'schedule', rate: '1d', input }] }));
  expect(listScheduleDiagnostics('Report on {{input.day}}')).toEqual([
    expect.stringMatching(/schedule would fail, since there is no input.day \(input has time\)/),
  ]);
  expect(listScheduleDiagnostics('Report on {{input.day}}', { day: 'today' })).toEqual([]);
  expect(listScheduleDiagnostics("Report on {{input.day ?? 'today'}} at {{input.time}}")).toEqual([]);
});
