import { describe, expect, test } from '@jest/globals';
import { openDatabase } from '../../lib/runtime/local/database.ts';
import { createTempDirectory } from '../support/files.ts';
import { IS_FULL_RUN } from '../support/sample.ts';
import { FAULTS } from './container.ts';
import { runSimulation } from './simulate.ts';

const { CRASH_SCHEDULES, CRASH_SEED = 1 } = process.env;
const TIMEOUT_MS = 3600_000;
/** The distance between the injection points of each fault. `npm run test:crash` injects every fault at every point. */
const POINT_STRIDES = CRASH_SCHEDULES
  ? FAULTS.map((fault) => [fault, 1])
  : Object.entries(IS_FULL_RUN ? { kill: 1, duplicate: 1, abandon: 1 } : { kill: 5, duplicate: 20, abandon: 20 });

async function expectNoViolations(job) {
  const { failures, digest: _digest, tableCalls: _tableCalls, ...statistics } = await runSimulation(job);
  if (CRASH_SCHEDULES) process.stdout.write(`${JSON.stringify({ ...statistics, failures: failures.length })}\n`);
  expect(failures).toEqual([]);
  return statistics;
}

describe('no invariant is violated', () => {
  // Each simulation is a single-threaded child process.
  test.concurrent.each(POINT_STRIDES)(
    'with "%s" injected at 1 in %i fault points of each scenario',
    async (fault, pointStride) => {
      const { faults } = await expectNoViolations({ faultsAtEveryPoint: [fault], pointStride });
      expect(faults[fault]).toBeGreaterThan(1000 / pointStride);
    },
    TIMEOUT_MS,
  );

  test(
    'in random schedules with several faults',
    async () => {
      const seedCount = Number(CRASH_SCHEDULES ?? (IS_FULL_RUN ? 300 : 100));
      expect((await expectNoViolations({ seedCount, firstSeed: Number(CRASH_SEED) })).scheduleCount).toBe(seedCount);
    },
    TIMEOUT_MS,
  );
});

test('the schedule digest is equal for equal seeds, and differs for different seeds', async () => {
  const reports = await Promise.all([1, 1, 2].map((firstSeed) => runSimulation({ seedCount: 20, firstSeed })));
  const [firstDigest, sameSeedDigest, otherSeedDigest] = reports.map(({ digest }) => digest);
  expect([sameSeedDigest === firstDigest, otherSeedDigest === firstDigest]).toEqual([true, false]);
});

test('MemoryTable returns the same results as dynalite', async () => {
  const scenarios = ['a queue', 'a daily budget', 'a resume that races the next turn of its session'];
  const { tableCalls } = await runSimulation({ scenarios, seedCount: 3, tableCalls: true });
  for (const calls of tableCalls) {
    const database = openDatabase(createTempDirectory());
    try {
      for (const { method, args, result } of calls) {
        const response = database.table[method](...args.map((arg) => arg ?? undefined));
        const items = [];
        if (method === 'query') for await (const item of response) items.push(item);
        expect({ method, args, result: method === 'query' ? items : await response }).toEqual({ method, args, result });
      }
    } finally {
      await database.close();
    }
  }
  const outcomes = tableCalls.flat().map(({ method, result }) => `${method} ${Boolean(result)}`);
  expect(outcomes).toEqual(expect.arrayContaining(['put false', 'update true', 'delete true', 'get true']));
});
