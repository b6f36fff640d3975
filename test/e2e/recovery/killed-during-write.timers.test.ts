import { expect, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { createHttpTool, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

// The restarted server waits for the claim to expire, which takes the tool's timeout plus 30 s.
test('a restart after SIGKILL during a write does not repeat the write, and reports it to the model as unknown', async () => {
  const server = await startHttpServer(() => {});
  const postTool = createHttpTool(server.url, { method: 'POST', approval: 'never', timeout: '3s' });
  const testProject = createCliProject({
    'agents/helper.json': { model: MODEL, task: 'Go.', tools: { post: postTool } },
    'agents/helper.script.json': { replies: [createToolCallReply('post'), { text: 'I was told: {{last}}' }] },
  });
  const firstServer = await startDev(testProject, '--script', 'agents');
  const { runId } = await firstServer.client.runAgent('helper');
  await waitUntil(() => expect(server.requests).toHaveLength(1));
  await firstServer.stop('SIGKILL');

  const { client } = await startDev(testProject, '--script', 'agents');
  const result = await client.getRun(runId, { wait: 110 });
  expect(result).toMatchObject({ status: 'succeeded', usage: { modelCalls: 2 } });
  expect(listToolCalls(result)).toMatchObject([{ status: 'unknown', output: expect.stringContaining('report') }]);
  expect(result.text).toContain(listToolCalls(result)[0].output);
  expect(server.requests).toHaveLength(1);
}, 120_000);
