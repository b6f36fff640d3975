import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';

export const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

const model = 'bedrock/us.anthropic.claude-sonnet-5';
const parameters = { type: 'object', required: ['id'], properties: { id: { type: 'string' } } };
const createCodeTool = (name, overrides) => ({
  type: 'code',
  file: `./${name}.mjs`,
  description: `The ${name} tool.`,
  parameters,
  ...overrides,
});
const createAgentFiles = (name, definition, replies) => ({
  [`agents/${name}.yaml`]: { model, task: '{{input}}', ...definition },
  [`agents/${name}.script.yaml`]: { replies },
});
const createCallReply = (tool, id = '{{input.id}}') => ({ calls: [{ tool, input: { id } }] });

const PROJECT_FILES = {
  'agents/find.mjs': 'export const handler = async ({ id }) => ({ id, owner: "platform" });',
  'agents/dump.mjs': 'export const handler = async () => "log line\\n".repeat(30000) + "the very end";',
  'agents/block.mjs': `import { appendFileSync } from 'node:fs';
    export const handler = async ({ id, log }) => { appendFileSync(log, id); return { blocked: id }; };`,
  'agents/hang.mjs': 'export const handler = () => new Promise((resolve) => setTimeout(resolve, 50000));',
  ...createAgentFiles(
    'triage',
    {
      description: 'Judges a host.',
      input: parameters,
      tools: { find: createCodeTool('find', { effect: 'read' }) },
      output: { schema: { type: 'object', required: ['verdict'], properties: { verdict: { type: 'string' } } } },
    },
    [{ text: 'Looking it up.', ...createCallReply('find') }, { json: { verdict: 'Benign: {{last.id}}' } }],
  ),
  'agents/triage/host.json': { id: 'web-1' },
  'agents/triage/inventory.json': { hosts: [] },
  'agents/triage.test.yaml': {
    cases: [{ name: 'a database', input: { id: 'db-1' }, expect: { status: 'succeeded' } }],
  },
  ...createAgentFiles(
    'responder',
    { tools: { block: createCodeTool('block', { fixed: { log: '{{context.log}}' } }) } },
    [createCallReply('block'), { text: 'Dealt with.' }],
  ),
  ...createAgentFiles('hanger', { tools: { hang: createCodeTool('hang', { approval: 'never', timeout: '1s' }) } }, [
    createCallReply('hang', 'x'),
    { text: 'Unsure.' },
  ]),
  ...createAgentFiles(
    'reader',
    {
      tools: { dump: createCodeTool('dump', { effect: 'read' }) },
      prefetch: [{ tool: 'dump', input: { id: '{{input.hosts[*].ips[*]}}' } }],
    },
    [createCallReply('dump', 'x'), { text: 'Read.' }],
  ),
  ...createAgentFiles('dialogue', { interactive: true }, [{ text: 'Which host?' }, { text: 'Since when?' }]),
  ...createAgentFiles('helper', { memory: { session: true } }, [
    { text: 'First: {{input.message}}' },
    { text: 'Second: {{input.message}}' },
  ]),
  'agents/sweep.yaml': {
    steps: [
      { id: 'each', forEach: '{{input.ids}}', steps: [{ id: 'judge', agent: 'triage', input: { id: '{{item}}' } }] },
      {
        switch: '{{input.mode}}',
        cases: { deep: [{ id: 'sum', tool: { type: 'calculator' }, input: { expression: '1 + 1' } }] },
      },
    ],
  },
};

/** Starts `stepagent dev` on scripted agents. `context.log` is the file to which the `block` tool appends. */
export async function openConsoleFixture(files = {}) {
  const testProject = createCliProject({ ...PROJECT_FILES, ...files, 'blocked.txt': '' });
  return {
    ...(await startDev(testProject, '--script', 'agents')),
    context: { log: `${testProject.directory}/blocked.txt` },
  };
}
