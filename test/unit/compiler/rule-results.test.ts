import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { compileFile } from '../../../lib/compiler/index.ts';
import { createTempDirectory } from '../../support/files.ts';

const HTTP_TOOL = '{ type: http, url: https://example.com/a }';
const OPERATION = { responses: { 200: { description: 'A result.' } } };
const SPEC = {
  openapi: '3.0.0',
  servers: [{ url: 'https://example.com' }],
  paths: { '/hosts': { get: { operationId: 'list', ...OPERATION }, post: { operationId: 'add', ...OPERATION } } },
};

const formatWriteTool = (unless, indent) =>
  [
    'type: http',
    'method: POST',
    'url: https://example.com/b',
    'approval:',
    `  unless: ${JSON.stringify(unless)}`,
    'parameters: { type: object, properties: { id: {}, ids: {} } }',
  ]
    .map((line) => indent + line)
    .join('\n');

/** The rule is on line 9. */
const formatAgent = (unless) => `model: bedrock/us.anthropic.claude-sonnet-5
task: Respond.
tools:
  act:
${formatWriteTool(unless, '    ')}
  lookup: ${HTTP_TOOL}
  api: { type: openapi, spec: ./spec.json, operations: [list, add] }
  crm: { type: mcp, url: https://example.com/mcp }
  wiki: { type: mcp, url: https://example.com/mcp, allow: [search] }
  any_query: { type: sql, connection: { secret: database } }
  one_query: { type: sql, connection: { secret: database }, query: SELECT id FROM hosts }
  tags: { type: aws, action: sns:ListTagsForResource }
  topics: { type: aws, action: sns:ListTopics, select: Topics }
  sum: { type: calculator }
  run_code:
  web_fetch:
  input_lookup:
`;

/** The rule is on line 13. */
const formatWorkflow = (unless) => `steps:
  - { id: triage, agent: ./triage.yaml }
  - { id: sum, tool: { type: calculator }, input: { expression: "1" } }
  - forEach: "{{input.ids}}"
    steps: [{ id: look-up, tool: ${HTTP_TOOL} }]
  - { id: unused, tool: ${HTTP_TOOL} }
  - id: act
    tool:
${formatWriteTool(unless, '      ')}
  - { id: later, tool: ${HTTP_TOOL} }
`;

function compileDefinition(yaml) {
  const files = { 'a.yaml': yaml, 'spec.json': SPEC, 'triage.yaml': formatAgent('`false`') };
  return compileFile(join(createTempDirectory(files), 'a.yaml')).manifest;
}

function listDiagnostics(yaml) {
  try {
    compileDefinition(yaml);
    return [];
  } catch (error) {
    return error.diagnostics.map(({ line, message, suggestion }) => `${line}: ${message} ${suggestion}`);
  }
}

const listReadTools = ({ tools }) => tools.filter(({ resultNames }) => resultNames).map(({ name }) => name);

test.each([
  ['lookup', ['lookup']],
  ['one_query', ['one_query']],
  ['tags[].Tags', ['tags']],
  ['topics', ['topics']],
  ['api', ['api_list', 'api_add']],
  ['api_list', ['api_list']],
  ['crm', ['crm']],
  ['crm_get_host', ['crm']],
  ['wiki_search', ['wiki']],
])('results.%s reads the tools %j', (name, expected) => {
  expect(listReadTools(compileDefinition(formatAgent(`contains(results.${name}[].id, args.id)`)))).toEqual(expected);
});

test.each([
  ['results.lookop', /"lookop", which is not a tool.*Did you mean "lookup"/],
  ['results.wiki_delete', /"wiki_delete", which is not a tool/],
  ['results.sum', /type calculator\. A model can make it return any value\. Read the results of an aws/],
  ['!args.ids[?contains($.results.run_code, @)]', /type run_code/],
  ['results | web_fetch', /type web_fetch/],
  ['let $a = results.input_lookup in $a', /type input_lookup/],
  ['results.analyse_tool_result', /type analyse_tool_result/],
  ['results.any_query', /a sql tool with no "query"/],
  ['length(results.act) < `3`', /own results/],
  ['!results.*[].id', /as a whole.*Name each tool/],
  ['values(results)', /as a whole/],
  ['let $all = results in $all.sum', /as a whole/],
  ['let $root = $ in $root.results.sum', /as a whole/],
  ['!results.lookup[?id == args.id]', /Write \$\.args\.id/],
  ['args.ids[?contains(results.lookup[].id, @)]', /Write \$\.results\.lookup/],
  ['contains(results.tags[].Key, args.id)', /has no field "Key". It has: Tags.*"select"/],
  ['!results.lookup.isMalicious', /is a list with one result.*results\.lookup\[-1\]\.isMalicious/],
  ['results.lookup[?id == $.args.id]', /evaluates to a list.*length\(/],
  ['!results.lookup[?id == alert.entities.ip[0]]', /Write \$\.alert\.entities/],
  ['!results.lookup[?isKnown == true]', /Put the literal in backticks/],
  ['!results.lookup[?env == "prod"]', /single quotes, as in 'prod'/],
  ['!results.lookup[?id == $.arg.id]', /"arg", which is not in scope\. Did you mean "args"/],
  ['contains(alert.entities.instances, args.id)', /not an entity type\. Did you mean "instance"/],
  ['contains(to_string(results.lookup), args.id)', /searches text.*Search a list/],
])("an agent's rule %s is reported at its line", (unless, pattern) => {
  expect(listDiagnostics(formatAgent(unless))).toEqual([expect.stringMatching(new RegExp(`^9: .*${pattern.source}`))]);
});

test.each([
  [{ unless: 'contains(results.lookup[].id, args.id) && !args.forse' }, [/reads "forse".*Did you mean "force"/]],
  [{ message: '{{args.id ?? args.name}}' }, [/reads "name", which is not an argument/]],
  [{ message: '{{results.lookup}}' }, [/in scope only in "unless"/]],
  [{ message: '{{args.force}} {{args.account}} {{input.results}}' }, []],
  [{ unless: '!args.undeclared && !args.id[?results.passed]' }, []],
])('the approval settings %j have the diagnostics %s', (approval, patterns) => {
  const lookup = { type: 'http', url: 'https://example.com/a' };
  const parameters = { type: 'object', properties: { id: {} }, allOf: [{ properties: { force: {} } }] };
  const act = { ...lookup, method: 'POST', parameters, fixed: { account: 'a' }, approval };
  const agent = { model: 'bedrock/us.anthropic.claude-sonnet-5', task: 'Respond.', tools: { lookup, act } };
  expect(listDiagnostics(JSON.stringify(agent))).toEqual(patterns.map((pattern) => expect.stringMatching(pattern)));
});

test("a step's rule reads an earlier tool step by its id", () => {
  expect(listReadTools(compileDefinition(formatWorkflow('results."look-up"[0].ok')))).toEqual(['look-up']);
});

test.each([
  ['results.triage', /an agent step\. A model can/],
  ['results.sum', /type calculator/],
  ['results.later', /not a tool that can run before this one/],
  ['results.act', /not a tool that can run before this one/],
])("a step's rule %s is reported at its line", (unless, pattern) => {
  expect(listDiagnostics(formatWorkflow(unless))).toEqual([
    expect.stringMatching(new RegExp(`^13: .*${pattern.source}`)),
  ]);
});
