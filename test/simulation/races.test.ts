import { expect, test } from '@jest/globals';
import { runSimulation } from './simulate.ts';

const SEED_COUNT = 25;
const NO_RETRY = { retryProbability: 0 };

/** Each entry has a behaviour, its scenario, the faults to inject, and optional settings for the scenario. */
const races = [
  [
    'a run is started although startRun is killed before it writes the summary',
    'a session',
    ['kill startRun after put created'],
    NO_RETRY,
  ],
  [
    'a run is resumed although resumeRun is killed before it writes the summary',
    'an execution that times out, and one that is stopped',
    ['kill resumeRun after put resumed'],
    NO_RETRY,
  ],
  [
    'a write result that is recorded after a cancel does not suppress the pending Run Ended event',
    'cancel during a write',
    ['kill cancelRun after put closed'],
    NO_RETRY,
  ],
  [
    'a second wait publishes an event although the summary status is already "waiting"',
    'approve, deny and expire',
    ['stall decideCall before put summary', 'kill decideCall before put summary', 'kill wait after put waiting'],
    { ...NO_RETRY, stallFraction: 0 },
  ],
  [
    "a workflow publishes its agent's next approval request although it never recorded the agent as running",
    'a workflow whose agent needs approval',
    ['kill decideCall before put reported'],
    NO_RETRY,
  ],
  [
    'the token of an abandoned wait does not replace the current task token',
    'a slow approval',
    ['abandon wait before put waiting'],
    { stallFraction: 0.5 },
  ],
  ['a resume and the next turn cannot both acquire a session', 'a resume that races the next turn of its session', []],
  ['a late retry renews its claim on a session', 'a late retry in a session', ['kill startRun after put session']],
  [
    "a workflow's slow cancel does not cancel the agent run that its resume has restarted",
    'a workflow that is cancelled and resumed',
    ['stall cancelRun before publishRunEvent'],
    { stallFraction: 1 },
  ],
  [
    "a slow side effect does not release the reservation of the run's next call",
    'a daily budget',
    ['duplicate wait after put waiting'],
    { stallFraction: 0.05 },
  ],
].map(([behaviour, scenario, targetedFaults, settings]) => [behaviour, { scenario, targetedFaults, settings }]);

test.concurrent.each(races)('%s', async (_behaviour, { scenario, targetedFaults, settings }) => {
  const { failures, faults } = await runSimulation({
    scenarios: [scenario],
    seedCount: SEED_COUNT,
    targetedFaults,
    settings,
  });
  expect(failures).toEqual([]);
  expect(Object.values(faults).reduce((sum, count) => sum + count, 0)).toBe(targetedFaults.length * SEED_COUNT);
});
