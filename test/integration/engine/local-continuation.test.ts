import { expect, jest, test } from '@jest/globals';
import * as history from '../../../lib/engine/lifecycle/execution-history.ts';

jest.unstable_mockModule('../../../lib/engine/lifecycle/execution-history.ts', () => ({
  ...history,
  MAX_EVENT_COUNT: 60,
}));
const { runAgent } = await import('../../support/agent.ts');

test('the local runtime continues an agent in a new execution', async () => {
  const createReply = ({ step }) =>
    step <= 3 ? { calls: [{ tool: 'sum', input: { expression: `${step} + 1` } }] } : { text: 'Done.' };
  const { result, runtime, requests } = await runAgent(
    { tools: { sum: { type: 'calculator' } } },
    { script: createReply },
  );
  expect([result.status, requests.length]).toEqual(['succeeded', 4]);
  expect((await runtime.runs.read(result.runId)).continuationCount).toBe(1);
});
