import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { buildSummaryKey } from '../../../lib/io/storage/keys.ts';
import { openDatabase } from '../../../lib/runtime/local/database.ts';
import { ExecutionLocks } from '../../../lib/runtime/local/execution-locks.ts';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { createTempDirectory } from '../../support/files.ts';
import { createHttpTool, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const SCRIPT_FLAGS = ['--script', 'agents'];

/** Creates a project whose agent calls one read tool. The server never responds to the first request. */
async function createBlockingProject() {
  const requestArrival = Promise.withResolvers();
  const server = await startHttpServer(() => (server.requests.length > 1 ? {} : requestArrival.resolve()));
  const testProject = createCliProject({
    'agents/helper.json': { model: MODEL, task: 'Go.', tools: { get: createHttpTool(server.url, { timeout: '5m' }) } },
    'agents/helper.script.json': { replies: [createToolCallReply('get'), { text: 'Done.' }] },
  });
  const listRuns = (...flags) => testProject.runCli('runs', 'list', '--json', ...flags);
  return { ...testProject, firstRequestPromise: requestArrival.promise, listRuns };
}

test('a restarted dev server resumes its run after an intervening runs list', async () => {
  const testProject = await createBlockingProject();
  const crashedServer = await startDev(testProject, ...SCRIPT_FLAGS);
  const { runId } = await crashedServer.client.runAgent('helper');
  await testProject.firstRequestPromise;
  await crashedServer.stop('SIGKILL');

  const listResult = await testProject.listRuns();
  expect(listResult.parseStdout()).toMatchObject([{ runId, status: 'running' }]);
  expect(listResult.stderr).toContain(`started again: ${runId}`);
  const { client } = await startDev(testProject, ...SCRIPT_FLAGS);
  expect((await client.getRun(runId, { wait: 60 })).status).toBe('succeeded');
});

describe('the run of a killed command', () => {
  async function killCommand() {
    const testProject = await createBlockingProject();
    const runCommand = testProject.runCli('run', 'helper', ...SCRIPT_FLAGS);
    await testProject.firstRequestPromise;
    runCommand.child.kill('SIGKILL');
    await runCommand;
    const [{ runId }] = (await testProject.listRuns('--status', 'failed')).parseStdout();
    return { testProject, runId };
  }

  test('is listed with status "failed", and stepagent dev resumes it', async () => {
    const { testProject, runId } = await killCommand();
    expect((await testProject.listRuns('--status', 'running')).parseStdout()).toEqual([]);
    const { client } = await startDev(testProject, ...SCRIPT_FLAGS);
    expect((await client.getRun(runId, { wait: 60 })).status).toBe('succeeded');
  });

  test('is listed with status "failed" even if its stored summary has status "queued"', async () => {
    const { testProject, runId } = await killCommand();
    const database = openDatabase(join(testProject.directory, '.stepagent'));
    const item = await database.table.get(buildSummaryKey(runId));
    await database.table.put({ ...item, summary: { ...item.summary, status: 'queued' } });
    await database.close();
    expect((await testProject.listRuns()).parseStdout()).toMatchObject([{ runId, status: 'failed' }]);
  });

  test.each(['resume', 'delete'])('runs %s exits with code 0', async (command) => {
    const { testProject, runId } = await killCommand();
    expect(await testProject.runCli('runs', command, runId)).toMatchObject({ code: 0 });
  });
});

test('runs list exits with code 1 and a lock error while the dev server is suspended by SIGSTOP', async () => {
  const testProject = await createBlockingProject();
  const devCommand = testProject.runCli('dev', '--port', '0', ...SCRIPT_FLAGS);
  await once(devCommand.child.stdout, 'data');
  await waitUntil(() => expect(readdirSync(join(testProject.directory, '.stepagent'))).toContain('table.json'));
  devCommand.child.kill('SIGSTOP');
  expect(await testProject.listRuns()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Another process has locked'),
  });
  devCommand.child.kill('SIGCONT');
  expect((await testProject.listRuns()).parseStdout()).toEqual([]);
});

describe('ExecutionLocks', () => {
  test('acquire succeeds for a second owner with the same process id only after the first owner closes', () => {
    const directory = createTempDirectory({});
    const [firstLocks, secondLocks] = [
      new ExecutionLocks(directory, 'server'),
      new ExecutionLocks(directory, 'server'),
    ];
    expect([firstLocks.acquire('run-1'), secondLocks.acquire('run-1'), secondLocks.getState('run-1')]).toEqual([
      true,
      false,
      'running',
    ]);
    firstLocks.close();
    expect([secondLocks.getState('run-1'), secondLocks.acquire('run-1')]).toEqual(['exited', true]);
    secondLocks.release('run-1');
    secondLocks.close();
    expect(readdirSync(directory)).toEqual([]);
  });

  test.each([String(process.pid), '1', ''])('does not treat the process id "%s" as a live owner', (processId) => {
    const directory = createTempDirectory({});
    writeFileSync(join(directory, 'run-1'), processId);
    const locks = new ExecutionLocks(directory, 'server');
    expect([locks.getState('run-1'), locks.acquire('run-1')]).toEqual(['exited', true]);
    locks.close();
  });
});
