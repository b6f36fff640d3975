import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { REPOSITORY_ROOT, spawnProcess } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/files.ts';
import { IS_FULL_RUN } from '../../support/sample.ts';

const MINUTE_MS = 60_000;
/** Only `npm install` needs the registry, so only that command runs without the loopback guard. */
const UNGUARDED_ENV = { NODE_OPTIONS: '' };

async function runCheckedCommand(cwd, command, env) {
  const [program, ...args] = command.split(' ');
  const { code, stdout, stderr } = await spawnProcess(program, args, {
    cwd,
    env: { CDK_DISABLE_CLI_TELEMETRY: 'true', ...env },
  });
  expect({ command, code, stderr: code ? stdout + stderr : '' }).toEqual({ command, code: 0, stderr: '' });
  return stdout;
}

async function createTarball() {
  const directory = createTempDirectory();
  await runCheckedCommand(REPOSITORY_ROOT, `npm pack --pack-destination ${directory}`);
  return join(directory, readdirSync(directory)[0]);
}

test.each([
  ['npm pack', createTarball],
  // npm clones the repository, installs its development dependencies and builds it, which takes minutes.
  ...(IS_FULL_RUN ? [['a git URL', () => `git+file://${REPOSITORY_ROOT}`]] : []),
])(
  'from %s, a new project validates, tests, runs, type-checks and synthesizes',
  async (_source, getSpecifier) => {
    const directory = createTempDirectory({ 'package.json': {} });
    await runCheckedCommand(directory, `npm install --prefer-offline ${await getSpecifier()}`, UNGUARDED_ENV);
    const [, runCommand] = /(npx stepagent run .*?) +#/.exec(await runCheckedCommand(directory, 'npx stepagent init'));
    expect(await runCheckedCommand(directory, 'npx stepagent validate')).toContain('guardduty-triage');
    expect(await runCheckedCommand(directory, 'npx stepagent test')).toMatch(/passed/);
    expect(await runCheckedCommand(directory, runCommand)).toContain('false_positive');
    await runCheckedCommand(directory, 'npx cdk synth --quiet --no-notices');
    expect(existsSync(join(directory, 'cdk.out/Stepagent.template.json'))).toBe(true);
    expect(existsSync(join(directory, 'node_modules/stepagent/dist/agent.schema.json'))).toBe(true);

    const program = `import { Agents } from 'stepagent/cdk'; import { Client } from 'stepagent/client';
      import { startScriptedModel } from 'stepagent/testing';
      export const uses = [Agents, startScriptedModel, new Client({ url: 'http://localhost' }).getRun];
      // @ts-expect-error
      new Client({ uri: '' });`;
    writeFileSync(join(directory, 'use.mts'), program);
    await runCheckedCommand(
      directory,
      `${REPOSITORY_ROOT}node_modules/.bin/tsc --noEmit --strict --skipLibCheck --module nodenext use.mts`,
    );
  },
  20 * MINUTE_MS,
);
