import { expect, test } from '@jest/globals';
import { build } from 'esbuild';
import { REPOSITORY_ROOT } from '../../support/cli.ts';

/** Returns the modules that `entry` imports statically, and all those that it can load, including dynamically. */
async function listLoadedModules(entry) {
  const options = {
    absWorkingDir: REPOSITORY_ROOT,
    entryPoints: [entry],
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
  };
  const { inputs } = (await build({ ...options, write: false, metafile: true })).metafile;
  const staticModules = new Set([entry]);
  for (const file of staticModules) {
    for (const { path, kind } of inputs[file]?.imports ?? []) if (kind !== 'dynamic-import') staticModules.add(path);
  }
  // An MCP skill's frontmatter is YAML, so importing `yaml` there does not indicate that the compiler is bundled.
  const isExempt = (file, path) => file === 'lib/tools/mcp/skills/frontmatter.ts' && path === 'yaml';
  const allModules = Object.entries(inputs).flatMap(([file, { imports }]) => [
    file,
    ...imports.map(({ path }) => path).filter((path) => !isExempt(file, path)),
  ]);
  return { staticModules: [...staticModules], allModules };
}

test('the Think function statically imports only the DynamoDB client and the allowlisted packages', async () => {
  const { staticModules } = await listLoadedModules('lambdas/think.ts');
  expect(staticModules.filter((path) => !/^(lib|lambdas)\/|^node:|^<runtime>$/.test(path)).sort()).toEqual([
    '@aws-sdk/client-dynamodb',
    '@aws-sdk/util-dynamodb',
    '@middy/core',
    'entities',
    'lru-cache',
    'p-map',
    'safe-stable-stringify',
  ]);
});

test.each(['start', 'think', 'tool', 'wait', 'format', 'step', 'finish', 'reconcile', 'cleanup', 'trigger', 'api'])(
  'the %s function bundles neither the compiler nor the local runtime',
  async (name) => {
    const { allModules } = await listLoadedModules(`lambdas/${name}.ts`);
    expect(
      allModules.filter((path) => /^lib\/(compiler|runtime\/local|constructs)\/|^(yaml|esbuild|@pydantic)/.test(path)),
    ).toEqual([]);
  },
);

test('the CLI never loads the CDK', async () => {
  expect(
    (await listLoadedModules('bin/stepagent.ts')).allModules.filter((path) => /aws-cdk-lib|^constructs/.test(path)),
  ).toEqual([]);
});
