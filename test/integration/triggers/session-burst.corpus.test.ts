import { expect, test } from '@jest/globals';
import { followRun } from '../../../lib/runs/log/follow.ts';
import { foldPendingRuns } from '../../../lib/runs/statistics/fold.ts';
import { IS_FULL_RUN } from '../../support/sample.ts';
import { deployTriggeredAgent } from './support.ts';

const TABLE_METHODS = ['get', 'put', 'update', 'delete', 'query'];

/** Queues `alertCount` alerts while the first run of one session is blocked, and then unblocks it. */
async function measureBurst(alertCount) {
  const { promise: releasePromise, resolve: releaseRuns } = Promise.withResolvers();
  const processedIndexes = [];
  const createReply = async ({ prompt }) => {
    processedIndexes.push(Number(prompt.match(/(?<=alert-)\d+/g).at(-1)));
    await releasePromise;
    return { text: 'Done.' };
  };
  const { runtime, sendEvent } = await deployTriggeredAgent([{ type: 'eventbridge', pattern: { source: ['siem'] } }], {
    script: createReply,
    task: 'Triage {{input.name}}.',
    memory: { session: { id: '{{input.host}}', turns: 2 } },
  });
  const { table } = runtime;
  const statistics = { requestCount: 0, maxItemBytes: 0 };
  for (const method of TABLE_METHODS) {
    const callOriginalMethod = table[method].bind(table);
    table[method] = (item, ...rest) => {
      statistics.requestCount++;
      if (item.pk?.startsWith('session#'))
        statistics.maxItemBytes = Math.max(statistics.maxItemBytes, JSON.stringify(item).length);
      return callOriginalMethod(item, ...rest);
    };
  }
  const indexes = Array.from({ length: alertCount }, (_, index) => index);
  const runIds = [];
  for (const index of indexes)
    runIds.push((await sendEvent({ source: 'siem', host: 'web-1', name: `alert-${index}` }))[0].runId);
  releaseRuns();
  for await (const run of followRun(runtime.runs, runIds.at(-1))) if (run.closed) break;
  expect(processedIndexes).toEqual(indexes);
  // Runs are counted in occasional batches, so both bursts must include the requests that count all of their runs.
  await runtime.executions.drainRun(runIds.at(-1));
  await foldPendingRuns(runtime, { deadlineMs: Infinity });
  return { requestsPerAlert: statistics.requestCount / alertCount, maxItemBytes: statistics.maxItemBytes };
}

test('a large burst on one session runs in order, with the same requests per alert and item size as a small one', async () => {
  const [smallBurst, largeBurst] = [await measureBurst(20), await measureBurst(IS_FULL_RUN ? 300 : 60)];
  process.stdout.write(`${JSON.stringify({ small: smallBurst, large: largeBurst })}\n`);
  expect(largeBurst.requestsPerAlert).toBeLessThan(smallBurst.requestsPerAlert * 1.1);
  expect(largeBurst.maxItemBytes).toBe(smallBurst.maxItemBytes);
}, 600_000);
