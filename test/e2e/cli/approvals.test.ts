import { expect, test } from '@jest/globals';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { openLocalRuntime } from '../../../lib/runtime/local/runtime.ts';
import { MODEL } from '../../support/agent.ts';
import { CLI_PATH, createCliProject, spawnProcess } from '../../support/cli.ts';
import { createHttpTool } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const RUN_ARGS = ['run', 'agent.json', '--script', 'script.json'];

/** The agent requests the isolation of two hosts at once, and the server rejects each with a 403. */
async function createIsolationProject() {
  const server = await startHttpServer((_request, response) => response.writeHead(403).end('Not allowed'));
  const tool = createHttpTool(`${server.url}/hosts/{id}`, {
    method: 'POST',
    approval: { message: 'Isolate {{args.id}}?' },
  });
  const calls = ['web', 'db'].map((id) => ({ tool: 'isolate', input: { id } }));
  const project = createCliProject({
    'agent.json': { model: MODEL, task: 'Go.', tools: { isolate: tool } },
    'script.json': { replies: [{ text: 'Both mine coins.', calls }, { text: 'Done.' }] },
  });
  return { ...project, server };
}

test('runs approve without an id shows a later call instead of deciding it, and with the id prints the outcome', async () => {
  const { runCli, directory, server } = await createIsolationProject();
  const { stdout } = await runCli(...RUN_ARGS);
  expect(stdout).toMatch(/\| Isolate web\?[\s\S]*\(unverified\):\n {2}\| Both mine coins\.[\s\S]*\/hosts\/web/);
  const [, runId] = /runs approve (\S+)/.exec(stdout);
  const runtime = openLocalRuntime({ dataDirectory: `${directory}/.stepagent`, env: process.env, log: () => {} });
  await runtime.executions.stop();
  await decideCall(runtime, runId, 'c1', { approved: false, by: 'another approver' }).finally(runtime.close);

  expect(await runCli('runs', 'approve', runId)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(`Isolate db[^]*No decision was recorded[^]*runs approve ${runId} c2`),
  });
  expect(server.requests).toEqual([]);

  const failurePattern = /isolate \(c2\): Approved by .*\nThe call failed\. HTTP 403 Forbidden: Not allowed/;
  expect((await runCli('runs', 'approve', runId, 'c2')).stderr).toMatch(failurePattern);
  const shownText = (await runCli('runs', 'show', runId)).stdout;
  expect(shownText).toMatch(/Isolate web[\s\S]*isolate \(c1\): Denied by another approver\./);
  expect(shownText).toMatch(failurePattern);
});

test('the prompt of a terminal shows each call, and then its decision and outcome', async () => {
  const { directory, server } = await createIsolationProject();
  const command = [process.execPath, CLI_PATH, ...RUN_ARGS].map((word) => `'${word}'`).join(' ');
  // `script` runs the command in a pseudoterminal.
  const options = { cwd: directory, stdin: 'y\nn\n', env: { NO_COLOR: '1' } };
  const { stdout } = await spawnProcess('script', ['-qec', command, '/dev/null'], options);
  expect(stdout).toMatch(
    /Isolate web[\s\S]*Approve\?[\s\S]*\(c1\): Approved by[\s\S]*The call failed[\s\S]*Isolate db[\s\S]*Approve\?[\s\S]*\(c2\): Denied by/,
  );
  expect(server.requests.map(({ url }) => url)).toEqual(['/hosts/web']);
});

test("a dry run's write is printed as recorded", async () => {
  const { runCli } = await createIsolationProject();
  const { stdout, stderr } = await runCli(...RUN_ARGS, '--dry-run');
  expect(stderr).toContain('isolate recorded, not executed: dry run');
  expect(stdout + stderr).not.toMatch(/cancelled|Carry on/);
});
