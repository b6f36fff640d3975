import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { createHttpTool, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const createAgentDefinition = (tool, overrides) => ({ model: MODEL, task: 'Go.', tools: { act: tool }, ...overrides });
const createAgentProject = (tool, files) =>
  createCliProject({
    'agents/helper.json': createAgentDefinition(tool),
    'agents/helper.script.json': { replies: [createToolCallReply('act'), { text: 'Done.' }] },
    ...files,
  });

describe('runs cancel from another process during a slow code tool', () => {
  async function startAndCancelRun(effect) {
    const pendingResponses = [];
    const server = await startHttpServer((_request, response) => void pendingResponses.push(response));
    const { runCli } = createAgentProject(
      { type: 'code', file: 'slow.mjs', description: 'Is slow.', effect, approval: 'never', timeout: '10m' },
      { 'agents/slow.mjs': `export const handler = async () => (await fetch('${server.url}')).text();` },
    );
    const runCommand = runCli('run', 'agents/helper.json', '--script', 'agents/helper.script.json', '--json');
    await waitUntil(() => expect(pendingResponses).toHaveLength(1));
    const [{ runId }] = (await runCli('runs', 'list', '--json')).parseStdout();
    await runCli('runs', 'cancel', runId);
    const showRun = async () => (await runCli('runs', 'show', runId, '--json')).parseStdout();
    return { runCommand, showRun, response: pendingResponses[0] };
  }

  test("kills a read tool's process and ends the run command", async () => {
    const { runCommand, response } = await startAndCancelRun('read');
    const commandResult = await runCommand;
    expect([
      commandResult.code,
      commandResult.parseStdout().status,
      commandResult.parseStdout().usage.modelCalls,
    ]).toEqual([1, 'cancelled', 1]);
    expect(listToolCalls(commandResult.parseStdout())).toMatchObject([{ status: 'cancelled' }]);
    await waitUntil(() => expect(response.destroyed).toBe(true));
  });

  test('waits for a write tool and records its result', async () => {
    const { runCommand, showRun, response } = await startAndCancelRun('write');
    expect(await showRun()).toMatchObject({ status: 'cancelled', steps: [{ toolCalls: [{ status: 'unknown' }] }] });
    response.end('written');
    expect((await runCommand).code).toBe(1);
    expect(await showRun()).toMatchObject({
      status: 'cancelled',
      steps: [{ toolCalls: [{ status: 'ok', output: 'written' }] }],
    });
  });
});

describe('an agent file edit while a dev server run has status "waiting"', () => {
  async function approveCallAfterEdit(createChanges) {
    const server = await startHttpServer(() => ({}));
    const tool = createHttpTool(`${server.url}/old`, { method: 'POST' });
    const testProject = createAgentProject(tool);
    const { client } = await startDev(testProject, '--script', 'agents');
    const { runId, pending } = await client.runAgent('helper', {}, { wait: 30 });
    const editedDefinition = createAgentDefinition(
      { ...tool, ...createChanges(server.url) },
      { description: 'Edited.' },
    );
    writeFileSync(join(testProject.directory, 'agents/helper.json'), JSON.stringify(editedDefinition));
    await waitUntil(async () => expect(await client.listAgents()).toMatchObject([{ description: 'Edited.' }]));
    await client.decide(runId, pending[0].id, { approved: true });
    return { server, result: await client.getRun(runId, { wait: 30 }) };
  }

  test('rejects an approved call whose tool configuration changed', async () => {
    const { server, result } = await approveCallAfterEdit((url) => ({ url: `${url}/new` }));
    expect(listToolCalls(result)).toMatchObject([{ status: 'error', output: expect.stringContaining('changed') }]);
    expect([result.status, server.requests]).toEqual(['succeeded', []]);
  });

  test("runs an approved call if only the tool's description changed", async () => {
    const { server, result } = await approveCallAfterEdit(() => ({ description: 'Acts.' }));
    expect([result.status, server.requests.map(({ url }) => url)]).toEqual(['succeeded', ['/old']]);
  });
});

test("rejects a waiting call if its tool's code changed between commands", async () => {
  const createHandlerSource = (text) => `export const handler = () => '${text}';`;
  const { runCli, directory } = createAgentProject(
    { type: 'code', file: 'act.mjs', description: 'Acts.' },
    { 'agents/act.mjs': createHandlerSource('old') },
  );
  const waitingResult = await runCli('run', 'agents/helper.json', '--script', 'agents/helper.script.json', '--json');
  writeFileSync(join(directory, 'agents/act.mjs'), createHandlerSource('new'));
  const result = (await runCli('runs', 'approve', waitingResult.parseStdout().runId, '--json')).parseStdout();
  expect(listToolCalls(result)).toMatchObject([{ status: 'error', output: expect.stringContaining('changed') }]);
});
