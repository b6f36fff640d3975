import { availableParallelism } from 'node:os';

const shared = {
  testEnvironment: 'node',
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'esnext', parser: { syntax: 'typescript' } } }] },
  setupFiles: ['<rootDir>/test/support/setup.ts'],
  roots: ['<rootDir>/test'],
};

/** Each needs Node alone, and has a directory of the same name in `test/`. `npm test` runs `unit`. */
const tiers = ['unit', 'integration', 'simulation', 'e2e'];

/** Suites that need more than Node, or much time. `name.<suite>.test.ts` runs with `npm run test:<suite>`. */
const suites = [
  'corpus',
  'python',
  'postgres',
  'browser',
  'install',
  'aws',
  'model',
  'deploy',
  'conformance',
  'mutation',
  'timers',
  'live',
];

export default {
  testTimeout: 120_000,
  // Many tests wait on timers and child processes, so even two cores bear two workers.
  maxWorkers: Math.max(2, availableParallelism() - 1),
  testSequencer: '<rootDir>/test/support/sequencer.js',
  // Jest keeps each suite's ES modules for as long as its worker lives.
  workerIdleMemoryLimit: '1GB',
  projects: [
    ...tiers.map((tier) => ({
      ...shared,
      displayName: tier,
      testMatch: [`<rootDir>/test/${tier}/**/*.test.ts`],
      testPathIgnorePatterns: suites.map((suite) => `\\.${suite}\\.test\\.ts$`),
    })),
    ...suites.map((suite) => ({
      ...shared,
      displayName: suite,
      testMatch: [`**/*.${suite}.test.ts`],
      // The live suite alone is meant to leave the machine.
      ...(suite === 'live' && { setupFiles: [] }),
    })),
  ],
};
