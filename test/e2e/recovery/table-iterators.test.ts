import { expect, jest, test } from '@jest/globals';
import { ClassicLevel } from 'classic-level';
import { runAgent } from '../../support/agent.ts';
import { listRuns } from '../../support/run-summaries.ts';
import { waitUntil } from '../../support/wait-until.ts';

test('the local table closes the iterator of every query, including a query that stops at Limit', async () => {
  const attachSpy = jest.spyOn(ClassicLevel.prototype, 'attachResource');
  const detachSpy = jest.spyOn(ClassicLevel.prototype, 'detachResource');
  const { runtime, result } = await runAgent({}, { script: { replies: [{ text: 'Done.' }] } });
  const { table } = runtime;
  await Array.fromAsync(listRuns(table, {}, Date.now()));
  const query = { KeyConditionExpression: 'pk = :pk', ExpressionAttributeValues: { ':pk': `run#${result.runId}` } };
  await table.query({ ...query, Limit: 1 }).next();

  expect(attachSpy.mock.calls.length).toBeGreaterThan(5);
  await waitUntil(() => expect(detachSpy.mock.calls.length).toBe(attachSpy.mock.calls.length));
});
