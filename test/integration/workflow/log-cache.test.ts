import { expect, test } from '@jest/globals';
import { createMemoryStorage } from '../../support/memory-runs.ts';

test('the run log cache evicts entries beyond 1,000 runs, regardless of log size', async () => {
  const { readMetrics, openStores } = createMemoryStorage();
  const { runs } = openStores();
  const createdRecord = {
    agent: 'main',
    kind: 'workflow',
    caller: 'user',
    input: {},
    context: {},
    retentionMs: 86_400_000,
  };
  for (let index = 0; index <= 1000; index++) await runs.create(`run${index}`, createdRecord);
  await runs.read('run1');
  expect(readMetrics.bytesRead).toBe(0);
  await runs.read('run0');
  expect(readMetrics.bytesRead).toBeGreaterThan(0);
});
