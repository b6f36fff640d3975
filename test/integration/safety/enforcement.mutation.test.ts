import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from '@jest/globals';
import pMap from 'p-map';
import { REPOSITORY_ROOT } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/files.ts';
import { sampleCases } from '../../support/sample.ts';

const COPIED_PATHS = ['lib', 'lambdas', 'statemachines', 'test', 'dist', 'agents', 'jest.config.js', 'package.json'];
const JEST_OPTIONS =
  '--selectProjects integration --json --forceExit --env ./test/integration/safety/bail-environment.cjs --runTestsByPath';
const CONCURRENCY = 2;

const mutationDirectory = join(REPOSITORY_ROOT, 'test/integration/safety/mutations');
const mutations = readdirSync(mutationDirectory).flatMap((name) =>
  JSON.parse(readFileSync(join(mutationDirectory, name), 'utf8')),
);
const sampledMutations = sampleCases(mutations, 6);
const readSource = (file) => readFileSync(join(REPOSITORY_ROOT, file), 'utf8');

/** A copy is mutated, so that an interrupted run cannot leave the source without an enforcement point. */
function copyProject() {
  const copyDirectory = createTempDirectory();
  for (const path of COPIED_PATHS) cpSync(join(REPOSITORY_ROOT, path), join(copyDirectory, path), { recursive: true });
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(copyDirectory, 'node_modules'));
  return copyDirectory;
}

const idleCopies = Array.from({ length: CONCURRENCY }, copyProject);

/** Returns the messages of the tests that fail under the mutation. The list is empty if the suite does not load. */
async function collectFailures({ file, from: originalText, to: replacementText, test: testPath, testName }) {
  const copyDirectory = idleCopies.pop();
  writeFileSync(
    join(copyDirectory, file),
    readSource(file).replace(originalText, () => replacementText),
  );
  const commandArguments = ['run', '--silent', 'jest', '--', ...JEST_OPTIONS.split(' '), testPath];
  // `testName` skips the file's earlier tests, which pass under this mutation.
  if (testName) commandArguments.push('--testNamePattern', testName);
  const { stdout } = await promisify(execFile)('npm', commandArguments, {
    cwd: copyDirectory,
    maxBuffer: 2 ** 28,
  }).catch((error) => error);
  writeFileSync(join(copyDirectory, file), readSource(file));
  idleCopies.push(copyDirectory);
  return JSON.parse(stdout).testResults[0].assertionResults.flatMap(({ failureMessages }) => failureMessages);
}

let failures = [];
beforeAll(async () => {
  failures = await pMap(sampledMutations, collectFailures, { concurrency: CONCURRENCY });
}, 3_600_000);

test.each(mutations)('$file has the text to mutate for: $name', ({ file, from: originalText }) => {
  expect(readSource(file).split(originalText)).toHaveLength(2);
});

// `npm run test:integration` verifies that each of these tests passes on the unmodified source.
test.each(sampledMutations)('$test fails when: $name', (mutation) => {
  expect(failures[sampledMutations.indexOf(mutation)].join('\n')).toMatch(/Property failed|expect\(/);
});
