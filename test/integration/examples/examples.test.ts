import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { compilePath } from '../../../lib/compiler/index.ts';
import { readDataFile } from '../../../lib/compiler/parse/source.ts';
import { isConditionMet } from '../../../lib/core/templates/condition.ts';
import { loadSuite } from '../../../lib/evals/suite.ts';
import { findTestFiles } from '../../../lib/evals/test-files.ts';
import { listManifests } from '../../../lib/evals/validate-case.ts';
import { buildTriggerInputs } from '../../../lib/triggers/trigger-inputs.ts';
import { CLI_PATH, REPOSITORY_ROOT, spawnProcess } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/files.ts';
import { sampleCases } from '../../support/sample.ts';
import { runTestFile } from '../evals/support.ts';

const AGENTS_DIRECTORY = join(REPOSITORY_ROOT, 'agents');
const testFiles = findTestFiles(AGENTS_DIRECTORY);

test.each(testFiles.map((file) => file.slice(AGENTS_DIRECTORY.length + 1)))('%s passes offline', async (name) => {
  const reports = await runTestFile(join(AGENTS_DIRECTORY, name));
  expect(reports.filter(({ passed }) => !passed).map(({ name, failureText }) => `${name}: ${failureText}`)).toEqual([]);
  expect(new Set(reports.map(({ model }) => model))).toEqual(new Set(['scripted']));
});

test('the account-investigation example passes offline', async () => {
  const reports = await runTestFile(
    join(REPOSITORY_ROOT, 'examples/account-investigation/agents/investigation.test.yaml'),
  );
  expect(reports.map(({ passed, failureText }) => passed || failureText)).toEqual([true, true, true, true]);
});

test('every agent and workflow has a test file', () => {
  const testedNames = testFiles.flatMap((file) =>
    listManifests(loadSuite(file).getCompiledDefinition()).map(({ name }) => name),
  );
  expect(testedNames.sort()).toEqual(
    compilePath(AGENTS_DIRECTORY)
      .map(({ manifest }) => manifest.name)
      .sort(),
  );
});

test('the triggers of a definition with a write tool accept only the placeholder account id', () => {
  const writingDefinitions = compilePath(AGENTS_DIRECTORY).filter(
    (compiledDefinition) =>
      compiledDefinition.manifest.triggers?.length &&
      listManifests(compiledDefinition).some(({ tools }) => tools.some(({ effect }) => effect === 'write')),
  );
  expect(writingDefinitions).not.toEqual([]);
  for (const { manifest } of writingDefinitions) {
    const sampleJson = JSON.stringify(readDataFile(join(AGENTS_DIRECTORY, manifest.name, 'input.json')));
    const acceptsAccount = (account) => {
      const [runInput] = buildTriggerInputs(manifest, JSON.parse(sampleJson.replaceAll('111122223333', account)));
      return manifest.triggers.some(({ where: filter }) => filter === undefined || isConditionMet(filter, runInput));
    };
    expect([acceptsAccount('111122223333'), acceptsAccount('444455556666')]).toEqual([true, false]);
  }
});

const commands = readFileSync(join(REPOSITORY_ROOT, 'docs/guides/examples.md'), 'utf8').match(
  /(?<=^stepagent )run .*/gm,
);

test.each(sampleCases(commands, 3))('stepagent %s succeeds', async (command) => {
  const env = { STEPAGENT_HOME: createTempDirectory() };
  const processResult = await spawnProcess(process.execPath, [CLI_PATH, ...command.split(' '), '--json'], {
    cwd: REPOSITORY_ROOT,
    env,
  });
  expect([processResult.code, processResult.code ? processResult.stderr : processResult.parseStdout().status]).toEqual([
    0,
    'succeeded',
  ]);
});
