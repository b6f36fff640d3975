import { expect, test } from '@jest/globals';
import { sendMessage } from '../../../lib/engine/approvals/send-message.ts';
import { createRange, deploySimulatedStack, WRITE_TOOL } from '../../support/simulated-stack.ts';

test('an interactive run that would exceed the history limit continues in new executions, and executes each write once', async () => {
  const writes = [];
  const parameters = { type: 'object', properties: { key: { type: 'string' } } };
  const main = {
    interactive: true,
    model: { id: 'bedrock/us.anthropic.claude-sonnet-5', contextWindow: 1_000_000 },
    tools: { post: { ...WRITE_TOOL, parameters } },
  };
  const createReply = ({ turns, userMessages }) =>
    turns.length - (userMessages.at(-1)?.precedingTurnCount ?? 0) === 0
      ? createRange(20).map((index) => ({
          type: 'call',
          id: `${index}`,
          name: 'post',
          input: { key: `${turns.length} ${index}` },
        }))
      : [{ type: 'text', text: 'Anything else?' }];
  // A tenth of each limit keeps the test short.
  const limits = { maxEventCount: 1500, historyLimit: 2500 };
  const stack = deploySimulatedStack({ main }, { createReply, runTool: ({ key }) => writes.push(key), ...limits });
  const runId = await stack.submitRun();
  const readRun = () => stack.services.runs.read(runId);
  for (let messageCount = 0; messageCount < 20; messageCount++) {
    if (messageCount > 0) await sendMessage(stack.services, await readRun(), { text: 'More.' });
    await stack.waitUntil(async () => (await readRun()).status !== 'running' && (await readRun()).status !== 'queued');
  }

  const executions = stack.listExecutions(runId);
  expect([(await readRun()).status, writes.length, new Set(writes).size]).toEqual(['waiting', 400, 400]);
  expect(executions.reduce((sum, { eventCount }) => sum + eventCount, 0)).toBeGreaterThan(limits.historyLimit);
  expect(new Set(executions.map(({ status }) => status))).toEqual(new Set(['RUNNING']));
});
