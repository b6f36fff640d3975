import { expect, test } from '@jest/globals';
import { deployAgent, runAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

test.each([
  [{ interactive: true }, 'cannot wait for a reply'],
  [
    { tools: { post: createHttpTool('http://127.0.0.1:9', { method: 'POST' }) } },
    'cannot wait for approval, as post may',
  ],
  [{ limits: { timeout: '5m' } }, '4m 30s'],
])('mode: express rejects %j', async (definition, message) => {
  await expect(deployAgent({ mode: 'express', ...definition })).rejects.toThrow(message);
});

test('mode: express rejects a repeated write with status "error" when the previous call has status "unknown"', async () => {
  const server = await startHttpServer((_request, response) => response.destroy());
  const tools = { post: createHttpTool(server.url, { method: 'POST', approval: 'never' }) };
  const { result } = await runAgent(
    { mode: 'express', tools },
    { script: createReplyScript(createToolCallReply('post'), createToolCallReply('post'), { text: 'Unsure.' }) },
  );
  expect([result.status, ...listToolCalls(result).map(({ status }) => status)]).toEqual([
    'succeeded',
    'unknown',
    'error',
  ]);
  expect(server.requests).toHaveLength(1);
});
