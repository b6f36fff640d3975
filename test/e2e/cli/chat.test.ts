import { expect, test } from '@jest/globals';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { createToolCallReply } from '../../support/scripts.ts';

const SCRIPT_FLAGS = ['--script', 'agent.script.json'];
const createAgentProject = (definition, replies = []) =>
  createCliProject({
    'agent.json': { model: MODEL, task: '{{input.message}}', ...definition },
    'agent.script.json': { replies },
  });
const createInteractiveProject = () =>
  createAgentProject({ interactive: true, tools: { calculator: null } }, [
    { text: 'Which sum?' },
    createToolCallReply('calculator', { expression: '6*7' }),
    createToolCallReply('save_summary_and_end_chat', { summary: 'It was {{last}}.' }),
  ]);

test('chat with an interactive agent uses one run and prints each tool call', async () => {
  const { runCli } = createInteractiveProject();
  const { code, stdout, stderr } = await runCli('chat', 'agent.json', ...SCRIPT_FLAGS, { stdin: 'Hello\n\n6*7\n' });
  expect(code).toBe(0);
  expect(stdout).toMatch(/Which sum\?[\s\S]*It was 42\./);
  expect(stderr).toMatch(/calculator ok.*42/);
  expect((await runCli('runs', 'list', '--json')).parseStdout()).toHaveLength(1);
});

test('chat exits with code 4 at EOF on stdin, and runs reply resumes the interactive run', async () => {
  const { runCli } = createInteractiveProject();
  const chatResult = await runCli('chat', 'agent.json', ...SCRIPT_FLAGS, { stdin: 'Hello\n' });
  expect(chatResult.code).toBe(4);
  const [, runId] = /stepagent runs reply (\w+)/.exec(chatResult.stdout);
  expect((await runCli('runs', 'reply', runId, '6*7', '--json')).parseStdout()).toMatchObject({
    status: 'succeeded',
    text: 'It was 42.',
  });
});

test.each([{ memory: { session: true } }, {}])(
  'chat with a non-interactive agent (%j) sends the previous messages',
  async (memoryOverrides) => {
    const model = await startScriptedModel(({ step }) => ({ text: `Answer ${step}.` }));
    const { runCli } = createAgentProject({
      model: { id: 'compatible/local', baseUrl: `${model.url}/v1` },
      ...memoryOverrides,
    });
    const { stdout } = await runCli('chat', 'agent.json', { stdin: 'first\nsecond\n' }).finally(() => model.close());
    expect(stdout).toBe('Answer 1.\nAnswer 2.\n');
    expect(model.requests[1].prompt).toMatch(/first[\s\S]*Answer 1\.[\s\S]*second/);
  },
);

test('--session continues a conversation across commands, and is rejected for an agent without session memory', async () => {
  const { runCli } = createAgentProject({ task: 'Go.', memory: { session: true } }, [
    { text: 'One.' },
    { text: 'Two.' },
  ]);
  await runCli('run', 'agent.json', ...SCRIPT_FLAGS, '--session', 's');
  expect((await runCli('run', 'agent.json', ...SCRIPT_FLAGS, '--session', 's', '--json')).parseStdout().text).toBe(
    'Two.',
  );
  expect((await createAgentProject({ task: 'Go.' }).runCli('run', 'agent.json', '--session', 's')).code).toBe(2);
});

test("runs approve on a workflow run approves its child agent's call and completes the workflow", async () => {
  const { runCli } = createCliProject({
    'flow.json': { steps: [{ id: 'work', agent: 'worker' }], result: '{{steps.work.text}}' },
    'worker.json': { model: MODEL, task: 'Go.', tools: { calculator: { approval: 'required' } } },
    'worker.script.json': {
      replies: [createToolCallReply('calculator', { expression: '1+1' }), { text: 'It is {{last}}.' }],
    },
  });
  const waitingResult = await runCli('run', 'flow.json', '--script', '.', '--json');
  expect([waitingResult.code, waitingResult.parseStdout().pending[0].id]).toEqual([4, 'work:c1']);
  expect((await runCli('runs', 'approve', waitingResult.parseStdout().runId, '--json')).parseStdout()).toMatchObject({
    status: 'succeeded',
    output: 'It is 2.',
  });
});
