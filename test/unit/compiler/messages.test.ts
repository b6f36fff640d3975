import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { compileFile, DefinitionError } from '../../../lib/compiler/index.ts';
import { loadSuite } from '../../../lib/evals/suite.ts';
import { createTempDirectory } from '../../support/files.ts';

const MODEL = 'bedrock/us.anthropic.claude-sonnet-5';
const REFERENCE = '{{context.tenant}}';
const SECRET = { secret: `crm/${REFERENCE}` };
const HTTP_TOOL = { type: 'http', url: 'https://api.example.com/a' };
const AGENT = { model: MODEL, task: 'Go.' };

const createAgentWithTool = (tool) => ({ ...AGENT, tools: { subject: tool } });
const createAgentWithTrigger = (trigger) => ({ ...AGENT, triggers: [trigger] });

function listDiagnostics(definition, testCase, files) {
  const directory = createTempDirectory({
    'a.json': definition,
    ...files,
    'tool.mjs': 'export const handler = () => 1;',
    ...(testCase && { 'a.test.json': { cases: [{ name: 'a', expect: { status: 'succeeded' }, ...testCase }] } }),
  });
  try {
    if (testCase) loadSuite(join(directory, 'a.test.json'));
    else compileFile(join(directory, 'a.json'));
    return [];
  } catch (error) {
    if (!(error instanceof DefinitionError)) throw error;
    return error.diagnostics.map(({ message, suggestion }) => `${message} ${suggestion}`);
  }
}

describe('a reference that is never resolved', () => {
  const codeTool = { type: 'code', file: './tool.mjs', description: 'Runs.' };

  test.each([
    ['secret', createAgentWithTool({ ...HTTP_TOOL, auth: { bearer: SECRET } })],
    ['secret', createAgentWithTool({ ...HTTP_TOOL, auth: { bearer: { secret: 'crm/{{tenant}}' } } })],
    ['secret', createAgentWithTool({ ...HTTP_TOOL, auth: { bearer: { secret: 'crm/$$trigger.tenant' } } })],
    ['secret', createAgentWithTool({ ...HTTP_TOOL, headers: { 'x-key': SECRET } })],
    ['secret', createAgentWithTool({ ...HTTP_TOOL, query: { key: { secret: '{{tenant}}' } } })],
    ['secret', createAgentWithTool({ ...HTTP_TOOL, approval: { notify: { webhook: SECRET } } })],
    ['secret', createAgentWithTool({ type: 'mcp', url: SECRET })],
    ['secret', createAgentWithTool({ type: 'sql', connection: SECRET })],
    ['secret', createAgentWithTool({ ...codeTool, env: { KEY: SECRET } })],
    ['secret', createAgentWithTrigger({ type: 'webhook', verify: { hmac: SECRET } })],
    ['secret', { ...AGENT, model: { id: 'openai/gpt-5', apiKey: SECRET } }],
    ['secret', { steps: [{ tool: { ...HTTP_TOOL, auth: { bearer: SECRET } } }] }],
    [
      'username',
      createAgentWithTool({ ...HTTP_TOOL, auth: { basic: { username: REFERENCE, password: { secret: 'key' } } } }),
    ],
    [
      'webhook',
      createAgentWithTool({ ...HTTP_TOOL, approval: { notify: { webhook: `https://example.com/${REFERENCE}` } } }),
    ],
    ['description', createAgentWithTool({ ...HTTP_TOOL, description: `Reads the orders of ${REFERENCE}.` })],
    [
      'default',
      createAgentWithTool({ ...HTTP_TOOL, parameters: { type: 'object', properties: { a: { default: REFERENCE } } } }),
    ],
    ['unless', createAgentWithTool({ ...HTTP_TOOL, approval: { unless: `args.id == '${REFERENCE}'` } })],
    ['format', { ...AGENT, output: { format: 'A report in {{input.language}}' } }],
    ['redact', { ...AGENT, redact: [REFERENCE] }],
    ['source', createAgentWithTrigger({ type: 'eventbridge', pattern: { source: [REFERENCE] } })],
    ['day', createAgentWithTrigger({ type: 'schedule', rate: '1h', input: { day: '{{input.day}}' } })],
  ])('is rejected in "%s" (%#)', (key, definition) => {
    expect(listDiagnostics(definition)).toEqual([expect.stringContaining(`"${key}" cannot contain a reference`)]);
  });

  test.each([
    [createAgentWithTool({ ...HTTP_TOOL, method: 'POST', body: { [REFERENCE]: 1 } })],
    [{ steps: [{ tool: HTTP_TOOL }], result: { [REFERENCE]: 1 } }],
  ])('is rejected as a key (%#)', (definition) => {
    expect(listDiagnostics(definition)).toEqual([expect.stringContaining('A key cannot contain a reference')]);
  });

  test.each([
    [createAgentWithTool({ ...HTTP_TOOL, description: 'Fills in {{name}} and $$total.' })],
    [
      createAgentWithTool({
        ...HTTP_TOOL,
        description: 'Takes {{item.title}}, {{alert.name}} and {{ steps.build.outputs }}.',
      }),
    ],
    [
      createAgentWithTool({
        ...HTTP_TOOL,
        parameters: { type: 'object', properties: { a: { examples: ['{{args.name}}'] } } },
      }),
    ],
    [createAgentWithTool({ ...HTTP_TOOL, successIf: "!contains(body, '{{name}}')" })],
    [{ ...AGENT, description: 'Triages {{input.detail}}.' }],
    [{ ...AGENT, knowledge: { manual: { text: 'Write {{input.name}} to read the input.' } } }],
    [createAgentWithTool({ ...codeTool, env: { GREETING: 'Hello {{.Name}}' } })],
    [
      createAgentWithTool({
        ...HTTP_TOOL,
        url: `${HTTP_TOOL.url}/${REFERENCE}`,
        headers: { 'x-a': REFERENCE },
        fixed: { a: [REFERENCE] },
      }),
    ],
    [createAgentWithTool({ type: 'llm', description: 'Asks.', model: MODEL, system: REFERENCE, prompt: REFERENCE })],
    [
      {
        steps: [{ forEach: '{{input.items}}', steps: [{ tool: HTTP_TOOL, input: { a: '{{item.a}}' } }] }],
        result: REFERENCE,
      },
    ],
  ])("is not reported for a compiled template or another system's placeholder (%#)", (definition) => {
    expect(listDiagnostics(definition)).toEqual([]);
  });

  test.each([
    [{ ...AGENT, input: './schema.json' }],
    [{ ...AGENT, output: { schema: './schema.json' } }],
    [createAgentWithTool({ ...HTTP_TOOL, parameters: './schema.json' })],
  ])('is rejected in a schema file (%#)', (definition) => {
    const properties = { tenant: { default: REFERENCE }, template: { default: '{{name}}', title: '{{item.title}}' } };
    expect(listDiagnostics(definition, undefined, { 'schema.json': { type: 'object', properties } })).toEqual([
      expect.stringContaining('"default" cannot contain a reference: {{context.tenant}}'),
    ]);
  });

  test('is not reported in a tool that failed to compile', () => {
    expect(
      listDiagnostics(createAgentWithTool({ ...HTTP_TOOL, url: `${HTTP_TOOL.url}/${REFERENCE}`, method: 5 })),
    ).toHaveLength(1);
  });
});

describe('a value that matches no branch of a union', () => {
  const triggerTypes = '"guardduty", "securityhub", "eventbridge", "webhook" or "schedule"';

  test.each([
    [createAgentWithTrigger({ type: 'sqs', queue: 'alerts' }), `"type" must be ${triggerTypes}, but is "sqs".`],
    [createAgentWithTrigger({ type: 'webhok' }), `${triggerTypes}, but is "webhok". Did you mean "webhook"?`],
    [createAgentWithTrigger({ type: 7 }), triggerTypes],
    [createAgentWithTrigger({ type: null }), triggerTypes],
    [createAgentWithTrigger({ rate: '1h' }), `"type" is missing. Set it to ${triggerTypes}.`],
    [createAgentWithTrigger({ tpye: 'guardduty' }), 'Did you mean "type"?'],
    [createAgentWithTrigger({ type: 'webhook' }), '"verify" is missing.'],
    [
      createAgentWithTrigger({ type: 'guardduty', minSeverity: 'severe' }),
      '"informational", "low", "medium", "high" or "critical"',
    ],
    [
      createAgentWithTool({ ...HTTP_TOOL, approval: { notify: { email: 'a@example.com' } } }),
      'must have the key "sns", "webhook" or "slack"',
    ],
    [
      createAgentWithTool({ ...HTTP_TOOL, approval: { notify: [{}] } }),
      'must have the key "sns", "webhook" or "slack"',
    ],
    [
      createAgentWithTool({ ...HTTP_TOOL, auth: { type: 'bearer', token: 'a' } }),
      'exactly one key: "bearer", "basic" or "header"',
    ],
    [createAgentWithTool({ ...HTTP_TOOL, auth: {} }), 'exactly one key: "bearer", "basic" or "header"'],
    [createAgentWithTool({ ...HTTP_TOOL, url: 5 }), '"url" must name a secret, or be a string.'],
    [createAgentWithTool({ ...HTTP_TOOL, effect: 'delete' }), '"read" or "write"'],
    [createAgentWithTool({ type: 'sqs' }), 'Did you mean "sql"? The types are: analyse_tool_result, aws, calculator,'],
    [{ ...AGENT, mode: 'fast' }, '"standard" or "express"'],
    [{ steps: [{ tool: HTTP_TOOL, onError: 'ignore' }] }, '"stop", "continue" or a map of keys'],
  ])('in a definition is reported once, with the valid values (%#)', (definition, message) => {
    expect(listDiagnostics(definition)).toEqual([expect.stringContaining(message)]);
  });

  test.each([
    [{ expect: { status: 'denied' } }, '"succeeded", "incomplete", "failed", "cancelled", "waiting" or a list'],
    [{ approvals: { a: 'yes' } }, '"approve", "deny", "expire", a map of keys or a list'],
    [{ approvals: { a: { comment: 'No.' } } }, '"decision" is missing. Set it to "approve", "deny" or "expire".'],
    [{ history: [{ role: 'system', text: '' }] }, '"user" or "assistant"'],
  ])('in a test case is reported once, with the valid values (%#)', (testCase, message) => {
    expect(listDiagnostics(AGENT, testCase)).toEqual([expect.stringContaining(message)]);
  });
});
