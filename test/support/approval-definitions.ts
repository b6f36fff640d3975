// What was deployed when release 0.1.0 wrote format-1-approvals/. That directory and this file must never change.
const MODEL = 'bedrock/us.anthropic.claude-sonnet-5';
const HOST_PARAMETERS = { type: 'object', properties: { host: { type: 'string' } } };

/** A tool of each type that can require approval, by name, with the arguments of its waiting call. */
const TOOL_CALLS = {
  analyse_tool_result: [{}, { id: 'c1' }],
  aws: [{ action: 'ec2:StopInstances' }, { InstanceIds: ['i-0123'] }],
  calculator: [{}, { expression: '6 * 7' }],
  code: [{ file: './isolate.ts', parameters: HOST_PARAMETERS }, { host: 'web-1' }],
  http: [
    { method: 'POST', url: 'https://tickets.test/', parameters: HOST_PARAMETERS, fixed: { queue: 'soc' } },
    { host: 'web-1' },
  ],
  image: [{ model: 'bedrock/stability.stable-image-core-v1:1' }, { prompt: 'A network diagram' }],
  input_lookup: [{}, { path: 'input' }],
  lambda: [{ function: 'isolate', parameters: HOST_PARAMETERS }, { host: 'web-1' }],
  llm: [{ model: MODEL }, { prompt: 'Summarize.' }],
  mcp: [{ url: 'https://mcp.test/' }, {}],
  openapi: [{ spec: './openapi.json', operations: ['restart'] }, {}],
  python: [{ type: 'code', file: './isolate.py', parameters: HOST_PARAMETERS }, { host: 'web-1' }],
  run_code: [{}, { code: 'return 1' }],
  runs: [{}, { keywords: 'web-1' }],
  sql: [
    {
      connection: { secret: 'db' },
      query: 'DELETE FROM sessions WHERE host = :host',
      effect: 'write',
      parameters: HOST_PARAMETERS,
    },
    { host: 'web-1' },
  ],
  time: [{}, {}],
  web_fetch: [{}, { url: 'https://example.test/' }],
  web_search: [{}, { query: 'port 4444' }],
};

const OFFERED_NAMES = { mcp: 'mcp_restart', openapi: 'openapi_restart' };
export const DISCOVERED_TOOL = {
  name: 'mcp_restart',
  description: 'Restarts.',
  parameters: { type: 'object' },
  effect: 'write',
  config: { tool: 'restart' },
};

export const TOOLS = Object.fromEntries(
  Object.entries(TOOL_CALLS).map(([name, [keys]]) => [name, { type: name, ...keys, approval: 'required' }]),
);
export const CALLS = Object.entries(TOOL_CALLS).map(([name, [, input]]) => ({
  tool: OFFERED_NAMES[name] ?? name,
  input,
}));

const defineAgent = (tools) => ({ model: MODEL, task: 'Respond.', tools, retention: '3650d' });

export const FILES = {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this string is source code
  'isolate.ts': 'export const handler = ({ host }: { host: string }) => `isolated ${host}`;\n',
  'isolate.py': "def handler(args, context):\n    return 'isolated ' + args['host']\n",
  'openapi.json': {
    openapi: '3.0.3',
    info: { title: 'Hosts', version: '1' },
    servers: [{ url: 'https://hosts.test' }],
    paths: { '/restart': { post: { operationId: 'restart', responses: { 200: { description: 'Restarted.' } } } } },
  },
  'every-tool.json': defineAgent(TOOLS),
  'responder.json': defineAgent({
    aws: TOOLS.aws,
    tag: { type: 'aws', action: 'ec2:CreateTags', approval: 'never' },
    describe: { type: 'aws', action: 'ec2:DescribeInstances' },
  }),
  'tool-step.json': { steps: [{ id: 'stop', tool: TOOLS.aws, input: TOOL_CALLS.aws[1] }], retention: '3650d' },
  'agent-step.json': { steps: [{ id: 'respond', agent: 'responder' }], retention: '3650d' },
};

export const ORIGINS = Object.fromEntries(
  ['every-tool', 'responder', 'tool-step', 'agent-step'].map((name) => [name, { file: `${name}.json` }]),
);
