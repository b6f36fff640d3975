import { expect, test } from '@jest/globals';
import { measureSearches, openMeteredTable, RARE_RUN_COUNT, seedRuns } from '../../../bench/harness/run-search.mjs';

const PAGE_SIZE = 5;

async function measureSearchesForRunCount(runCount) {
  const meteredTable = await openMeteredTable();
  try {
    await seedRuns(meteredTable, runCount);
    return await measureSearches(meteredTable, PAGE_SIZE);
  } finally {
    meteredTable[Symbol.dispose]();
  }
}

test('the read units of a page do not grow with the number of stored runs', async () => {
  // Below about 1,000 runs, one page of a partition serves several seeks, so a search costs less than its maximum.
  const [smallResults, largeResults] = [await measureSearchesForRunCount(1000), await measureSearchesForRunCount(3000)];
  expect(largeResults.map(({ rowCount }) => rowCount)).toEqual(largeResults.map(() => RARE_RUN_COUNT));
  const grownResults = largeResults.filter(({ readUnits }, index) => readUnits > smallResults[index].readUnits * 1.2);
  expect(grownResults).toEqual([]);
}, 300_000);
