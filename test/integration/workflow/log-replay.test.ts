import { expect, test } from '@jest/globals';
import { replayRunLog } from '../../../lib/runs/log/replay.ts';
import { deploySimulatedStack, WRITE_TOOL } from '../../support/simulated-stack.ts';

test('an incremental log replay equals a full replay, and does not mutate the earlier result', async () => {
  const main = { limits: { maxConcurrentRuns: 1 }, steps: [{ forEach: [1, 2], steps: [{ agent: 'worker' }] }] };
  const createReply = ({ turns }) => [
    turns.length === 0 ? { type: 'call', id: 'a', name: 'post', input: {} } : { type: 'text', text: 'Done.' },
  ];
  const stack = deploySimulatedStack(
    { main, worker: { tools: { post: WRITE_TOOL } } },
    { createReply, maxEventCount: 60 },
  );
  const workflow = await stack.runToEnd();
  const child = await stack.services.runs.read([...workflow.children.keys()][0]);
  expect([workflow.status, child.calls.get('c1').result.status]).toEqual(['succeeded', 'ok']);

  for (const { id, records } of [workflow, child]) {
    const prefixes = records.map((_, index) => records.slice(0, index + 1));
    const incrementalReplays = [];
    for (const prefix of prefixes) incrementalReplays.push(replayRunLog(id, prefix, incrementalReplays.at(-1)));
    expect(incrementalReplays).toEqual(prefixes.map((prefix) => replayRunLog(id, prefix)));
  }
});
