import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { createHttpTool, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const WAIT_OPTIONS = { wait: 30 };

test('while a file is invalid, its waiting run continues, and an alert is stored as a run that can be resumed', async () => {
  const server = await startHttpServer(() => ({}));
  const definition = JSON.stringify({
    model: MODEL,
    task: 'Go.',
    tools: { post: createHttpTool(server.url, { method: 'POST' }) },
    triggers: [{ type: 'eventbridge', pattern: { source: ['monitor'] } }],
  });
  const project = createCliProject({
    'agents/helper.yaml': definition,
    'agents/helper.script.yaml': { replies: [createToolCallReply('post'), { text: 'Posted.' }] },
  });
  const saveFile = (path, text) => writeFileSync(join(project.directory, path), text);
  const { client } = await startDev(project, '--script', 'agents');
  const startRun = () => client.runAgent('helper', {}, { idempotencyKey: 'before', ...WAIT_OPTIONS });
  const waitingRun = await startRun();

  saveFile('agents/helper.yaml', '');
  await expect(client.runAgent('helper')).rejects.toThrow('helper.yaml');
  expect((await startRun()).runId).toBe(waitingRun.runId);
  const [{ runId }] = await client.sendEvent({ id: 'alert-1', source: 'monitor', detail: {} });
  const alertRun = await client.getRun(runId, WAIT_OPTIONS);
  expect([alertRun.status, alertRun.steps, alertRun.error.message]).toEqual([
    'failed',
    [],
    expect.stringContaining('helper.yaml'),
  ]);
  await expect(client.resume(runId)).rejects.toMatchObject({ status: 409 });
  const decidedRun = await client.decide(waitingRun.runId, waitingRun.pending[0].id, { approved: true }, WAIT_OPTIONS);
  expect([decidedRun.text, server.requests.length]).toEqual(['Posted.', 1]);

  saveFile('agents/helper.yaml', definition);
  saveFile('agents/stepagent.yaml', 'vars: [');
  await expect(client.runAgent('helper')).rejects.toThrow('stepagent.yaml:1:');
  saveFile('agents/stepagent.yaml', 'vars: {}');
  saveFile('agents/copy.yaml', `name: helper\nmodel: ${MODEL}\ntask: Go.\n`);
  expect(await client.resume(runId, WAIT_OPTIONS)).toMatchObject({ status: 'waiting', pending: [{ tool: 'post' }] });
});
