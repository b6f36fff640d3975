import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createCliProject, REPOSITORY_ROOT, spawnProcess } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/files.ts';
import { createHttpTool, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const RUN_ARGS = ['run', 'agent.json', '--script', 'agent.script.json'];
const createAgentProject = (definition, replies, files) =>
  createCliProject({
    'agent.json': { model: MODEL, task: 'Go.', ...definition },
    'agent.script.json': { replies },
    ...files,
  });
const createWriteProject = (url, toolOverrides) =>
  createAgentProject({ tools: { post: createHttpTool(url, { method: 'POST', ...toolOverrides }) } }, [
    createToolCallReply('post', { id: 'a' }),
    { text: 'Done.' },
  ]);
const runNpmStart = (args, env) =>
  spawnProcess(process.execPath, ['scripts/start.mjs', ...args], {
    cwd: REPOSITORY_ROOT,
    env: { STEPAGENT_HOME: createTempDirectory(), ...env },
  });

test('npm start triages the sample finding and reports that the model is scripted', async () => {
  const { code, stdout, stderr } = await runNpmStart([]);
  expect(code).toBe(0);
  expect(stderr).toMatch(/lookup_address ok/);
  expect(stdout).toMatch(/"verdict": "false_positive"[\s\S]*tokens in.*\$0\.\d+[\s\S]*Scripted model/);
});

test('npm start with --model calls that model instead of the script', async () => {
  const answer = { verdict: 'needs_review', confidence: 1, summary: 'From the server.', actions: [] };
  const model = await startScriptedModel(() => ({ json: answer }));
  const env = { OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: 'test-key' };
  const commandResult = await runNpmStart(['--model', 'openai/gpt-5', '--json'], env).finally(() => model.close());
  expect(commandResult.parseStdout()).toMatchObject({ output: answer });
  expect(commandResult.parseStdout().scripted).toBeUndefined();
  expect(model.requests[0].headers.authorization).toBe('Bearer test-key');
});

test('a run without an API key exits with code 1 and reports OPENAI_API_KEY, instead of using a script', async () => {
  const { code, stdout } = await createAgentProject({ model: 'openai/gpt-5' }, [{ text: 'Hi.' }]).runCli(
    'run',
    'agent.json',
  );
  expect(code).toBe(1);
  expect(stdout).toContain('OPENAI_API_KEY');
});

test('--input - reads stdin, and runs list and runs show return the run', async () => {
  const { runCli } = createAgentProject({ task: 'Greet {{input.name}}' }, [{ text: 'Hello, {{input.name}}.' }]);
  const result = (await runCli(...RUN_ARGS, '--input', '-', '--json', { stdin: '{"name":"Zoë"}' })).parseStdout();
  expect(result).toMatchObject({ text: 'Hello, Zoë.', scripted: true });
  expect((await runCli('runs', 'show', result.runId, '--json')).parseStdout()).toEqual(result);
  expect((await runCli('runs', 'list', '--json')).parseStdout()).toMatchObject([
    { runId: result.runId, status: 'succeeded' },
  ]);
  expect((await runCli('runs', 'list', '--status', 'failed', '--json')).parseStdout()).toEqual([]);
});

test('usage, definition and input errors exit with code 2', async () => {
  const { runCli } = createAgentProject({ task: '{{input.name}}' }, [{ text: 'Hi.' }], {
    'bad.yaml': `model: ${MODEL}\ntask: ""\nsytem: x\n`,
  });
  expect(await runCli('validate', 'bad.yaml')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/bad.yaml:2[\s\S]*bad.yaml:3.*system/),
  });
  expect(await runCli(...RUN_ARGS)).toMatchObject({ code: 2, stderr: expect.stringContaining('name') });
  expect(await runCli(...RUN_ARGS, '--input', 'none.json')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('none.json'),
  });
  expect(await runCli('runs', 'show', 'nothing')).toMatchObject({ code: 2 });
  expect(await runCli('run', '--jsno')).toMatchObject({ code: 2 });
  expect(await runCli('validate', 'agent.json')).toMatchObject({ code: 0 });
});

test('an incomplete run exits with code 3', async () => {
  const { code } = await createAgentProject({}, [{ text: 'It was', stop: 'truncated' }]).runCli(...RUN_ARGS);
  expect(code).toBe(3);
});

test('escapes terminal control characters in model output', async () => {
  const { stdout } = await createAgentProject({}, [{ text: 'a\u001b[2Jb\rc' }]).runCli(...RUN_ARGS);
  expect(stdout).toContain('a\\u001b[2Jb\\u000dc');
});

test('a write without a TTY exits with code 4, and runs approve completes the run', async () => {
  const server = await startHttpServer(() => ({}));
  const { runCli } = createWriteProject(server.url, { auth: { bearer: { secret: 'my-token' } } });
  const env = { MY_TOKEN: 'sesame-1234' };
  const waitingResult = await runCli(...RUN_ARGS, '--json', { env });
  expect(waitingResult.code).toBe(4);
  const { runId } = waitingResult.parseStdout();
  expect((await runCli('runs', 'list', '--json')).parseStdout()).toMatchObject([{ status: 'waiting' }]);

  expect(await runCli('runs', 'approve', runId)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('MY_TOKEN'),
  });
  const approveResult = await runCli('runs', 'approve', runId, '--json', { env });
  expect([approveResult.code, approveResult.parseStdout().status]).toEqual([0, 'succeeded']);
  expect(await runCli('runs', 'deny', runId, 'c1')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already approved'),
  });
  expect(server.requests).toMatchObject([{ headers: { authorization: 'Bearer sesame-1234' } }]);
});

test('runs approve records no decision if the agent file no longer compiles', async () => {
  const { runCli, directory } = createWriteProject('http://127.0.0.1:9');
  const { runId } = (await runCli(...RUN_ARGS, '--json')).parseStdout();
  writeFileSync(join(directory, 'agent.json'), '{');
  expect((await runCli('runs', 'approve', runId)).code).toBe(2);
  expect((await runCli('runs', 'show', runId, '--json')).parseStdout().pending).toHaveLength(1);
});

test('concurrent commands share a data directory after the first command exits', async () => {
  const pendingResponses = [];
  const server = await startHttpServer((_request, response) => void pendingResponses.push(response));
  const { runCli } = createWriteProject(server.url, { approval: 'never' });
  const firstCommand = runCli(...RUN_ARGS, '--json');
  await waitUntil(() => expect(pendingResponses).toHaveLength(1));
  const otherCommands = [runCli(...RUN_ARGS, '--json'), runCli(...RUN_ARGS, '--json')];
  await waitUntil(() => expect(pendingResponses).toHaveLength(3));
  expect((await runCli('runs', 'list', '--status', 'running', '--json')).parseStdout()).toHaveLength(3);

  pendingResponses[0].end('{}');
  expect((await firstCommand).code).toBe(0);
  for (const response of pendingResponses.slice(1)) response.end('{}');
  expect((await Promise.all(otherCommands)).map(({ code }) => code)).toEqual([0, 0]);
  expect((await runCli('runs', 'list', '--status', 'succeeded', '--json')).parseStdout()).toHaveLength(3);
});

test('a run killed during a write is reported as interrupted, with call status "unknown"', async () => {
  const server = await startHttpServer(() => {});
  const { runCli } = createWriteProject(server.url, { approval: 'never' });
  const runCommand = runCli(...RUN_ARGS);
  await waitUntil(() => expect(server.requests).toHaveLength(1));
  runCommand.child.kill('SIGKILL');
  await runCommand;

  const [{ runId, status }] = (await runCli('runs', 'list', '--json')).parseStdout();
  expect(status).toBe('failed');
  const result = (await runCli('runs', 'show', runId, '--json')).parseStdout();
  expect([result.error.code, listToolCalls(result)[0].status]).toEqual(['interrupted', 'unknown']);
});

test('SIGINT cancels the run and records the result of an in-flight write', async () => {
  const pendingResponses = [];
  const server = await startHttpServer((_request, response) => void pendingResponses.push(response));
  const { runCli } = createWriteProject(server.url, { approval: 'never' });
  const runCommand = runCli(...RUN_ARGS, '--json');
  await waitUntil(() => expect(pendingResponses).toHaveLength(1));
  runCommand.child.kill('SIGINT');
  await waitUntil(async () =>
    expect((await runCli('runs', 'list', '--json')).parseStdout()[0].status).toBe('cancelled'),
  );
  pendingResponses[0].end('{}');
  const commandResult = await runCommand;
  expect([
    commandResult.code,
    commandResult.parseStdout().status,
    listToolCalls(commandResult.parseStdout())[0].status,
  ]).toEqual([1, 'cancelled', 'ok']);
});

test('resolves a name to a file in agents/, and reports a directory argument or a missing script', async () => {
  const { runCli } = createCliProject({
    'agents/cost.json': { model: MODEL, task: 'Go.' },
    'agents/cost/data.txt': 'x',
  });
  expect(await runCli('validate', 'cost')).toMatchObject({ code: 0, stdout: expect.stringContaining('cost.json') });
  expect(await runCli('run', 'cost', '--script', 'agents')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('There is no cost.script.yaml in'),
  });
  expect(await runCli('index', 'agents')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('This is a directory.'),
  });
});
