import { expect, jest, test } from '@jest/globals';
import * as history from '../../../lib/engine/lifecycle/execution-history.ts';

jest.unstable_mockModule('../../../lib/engine/lifecycle/execution-history.ts', () => ({
  ...history,
  MAX_EVENT_COUNT: 60,
}));
const { deployWorkflow } = await import('../../support/workflow.ts');

test('the local runtime continues a workflow in new executions', async () => {
  const sumStep = { id: 'sum', tool: { type: 'calculator' }, input: { expression: '{{item}} + 1' } };
  const workflow = await deployWorkflow({
    steps: [{ forEach: [0, 1, 2, 3, 4], steps: [sumStep] }],
    result: '{{steps.sum.output}}',
  });
  const { runId, output } = await workflow.runUntilEndOrPause();
  expect(output).toEqual([1, 2, 3, 4, 5]);
  expect((await workflow.runtime.runs.read(runId)).continuationCount).toBe(2);
});
