// Measures the read units of the first page of GET /runs, at two numbers of stored runs.
import { measureSearches, openMeteredTable, seedRuns } from '../harness/run-search.mjs';
import { formatTable } from '../harness/statistics.mjs';

const PAGE_SIZE = 50;
const runCounts = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1000, 100_000];

const resultsBySize = [];
for (const runCount of runCounts) {
  using meteredTable = await openMeteredTable();
  await seedRuns(meteredTable, runCount);
  resultsBySize.push(await measureSearches(meteredTable, PAGE_SIZE));
}
const header = runCounts.flatMap((runCount) => [`Rows at ${runCount} runs`, 'Read units', 'Time, ms']);
const rows = resultsBySize[0].map(({ name }, index) => [
  name,
  ...resultsBySize.flatMap((results) => {
    const { rowCount, readUnits, durationMs } = results[index];
    return [rowCount, readUnits, durationMs];
  }),
]);
console.log(formatTable(['Caller and filter', ...header], rows));
