import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { ClassicLevel } from 'classic-level';
import { postRun, readApiUrl, TOKEN } from '../harness/dev.mjs';
import { createProject } from '../harness/project.mjs';
import { BEDROCK_MODEL } from '../workloads/tools.mjs';

const START_TIMEOUT_MS = 120_000;

/** Measures the seconds until `runs list` reports that `dev`, which has `runCount` runs in progress, is suspended. */
export async function measureSuspendedDev(harness, runCount) {
  await using fixture = await startBlockedDev(harness, runCount);
  fixture.dev.child.kill('SIGSTOP');
  const startedAt = performance.now();
  await assert.rejects(fixture.runCli('runs', 'list'), { code: 1, stderr: /Another process has locked/ });
  return { errorSeconds: (performance.now() - startedAt) / 1000 };
}

/** Measures the seconds from restarting a killed `dev` until all of its `runCount` runs have succeeded. */
export async function measureRecovery(harness, runCount) {
  await using fixture = await startBlockedDev(harness, runCount);
  await fixture.dev.kill();
  // Release 0.1.0 stored the PID of each execution's owner. Half of the files get a live PID, to simulate PID reuse.
  const directory = join(fixture.cwd, '.stepagent/executions');
  const executionFileNames = readdirSync(directory).filter((name) => !name.endsWith('.lock'));
  for (const name of executionFileNames.slice(runCount / 2)) writeFileSync(join(directory, name), String(process.pid));

  fixture.unblockTool();
  const startedAt = performance.now();
  const { url } = await fixture.startDev();
  for (const runId of fixture.runIds) {
    const response = await fetch(`${url}/runs/${runId}?wait=120`, { headers: { authorization: `Bearer ${TOKEN}` } });
    assert.equal((await response.json()).status, 'succeeded', `Run ${runId} was not recovered.`);
  }
  return { recoverySeconds: (performance.now() - startedAt) / 1000 };
}

/** Counts the database entries that `runs list` and `runs show` change after `dev` is killed with `runCount` runs. */
export async function measureReadAfterCrash(harness, runCount) {
  await using fixture = await startBlockedDev(harness, runCount);
  await fixture.dev.kill();
  const entriesBefore = await readDatabaseEntries(fixture.cwd);
  assert.ok(
    entriesBefore.size > runCount,
    `Expected more than ${runCount} database entries, got ${entriesBefore.size}.`,
  );
  assert.match((await fixture.runCli('runs', 'list')).stdout, /running/);
  await fixture.runCli('runs', 'show', fixture.runIds[0]);
  return { changedEntryCount: entriesBefore.symmetricDifference(await readDatabaseEntries(fixture.cwd)).size };
}

async function readDatabaseEntries(cwd) {
  await using database = new ClassicLevel(join(cwd, '.stepagent/table'), { keyEncoding: 'hex', valueEncoding: 'hex' });
  return new Set((await database.iterator().all()).map(String));
}

/** Starts `dev` with `runCount` runs, each blocked in a tool call until `unblockTool` is called. */
async function startBlockedDev({ directory }, runCount) {
  await using cleanup = new AsyncDisposableStack();
  let isBlocked = true;
  let requestCount = 0;
  const toolServer = createServer((_request, response) => {
    requestCount++;
    if (!isBlocked) response.end('{}');
  });
  await once(toolServer.listen(0, '127.0.0.1'), 'listening');
  cleanup.defer(() => toolServer.close().closeAllConnections());

  const toolDefinition = {
    type: 'http',
    url: `http://127.0.0.1:${toolServer.address().port}`,
    allowPrivate: true,
    timeout: '5m',
  };
  const project = createProject(directory, {
    'agent.json': {
      model: `bedrock/${BEDROCK_MODEL}`,
      task: 'Go.',
      limits: { maxConcurrentRuns: runCount },
      tools: { get: { ...toolDefinition, description: 'Reads.' } },
    },
    'agent.script.json': { replies: [{ calls: [{ tool: 'get', input: {} }] }, { text: 'Done.' }] },
  });
  const servers = cleanup.use(new AsyncDisposableStack());
  async function startDev() {
    const child = project.spawnCli(['dev', '.', '--port', '0', '--script', 'agent.script.json'], {
      STEPAGENT_TOKEN: TOKEN,
    });
    const exitPromise = once(child, 'exit');
    const killDev = () => Promise.all([exitPromise, child.kill('SIGKILL')]);
    servers.defer(killDev);
    return { child, kill: killDev, url: await readApiUrl(child) };
  }

  const dev = await startDev();
  const runIds = [];
  while (runIds.length < runCount) runIds.push(JSON.parse(await postRun(`${dev.url}/agents/agent/runs`)).runId);
  for (const deadline = Date.now() + START_TIMEOUT_MS; requestCount < runCount; await setTimeout(20))
    assert.ok(Date.now() < deadline, `Only ${requestCount} of ${runCount} runs called the tool.`);
  const unblockTool = () => {
    isBlocked = false;
  };
  return Object.assign(cleanup.move(), project, { dev, runIds, startDev, unblockTool });
}
