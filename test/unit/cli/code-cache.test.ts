import { spawnSync } from 'node:child_process';
import { globSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { createTempDirectory } from '../../support/files.ts';

const MODULE_URL = new URL('../../../lib/cli/code-cache.ts', import.meta.url).href;

test('the code cache is reused, is replaced by an upgrade, and is optional', () => {
  // The scripts have the same length, which is all that V8 compares.
  const directory = createTempDirectory({
    'dist/cli-a.cjs': '(function () { process.exitCode = 3; })',
    'dist/cli-b.cjs': '(function () { process.exitCode = 4; })',
    'launcher.mjs': `import { runCachedScript } from '${MODULE_URL}'; runCachedScript(process.argv[2], 'run');`,
  });
  const runScript = (name, cacheDirectory = 'cache') =>
    spawnSync(process.execPath, ['launcher.mjs', join(directory, 'dist', name)], {
      cwd: directory,
      env: { NODE_COMPILE_CACHE: cacheDirectory },
    }).status;
  const listCacheInodes = () => globSync(join(directory, 'cache/*/stepagent-*')).map((path) => statSync(path).ino);

  expect(runScript('cli-a.cjs')).toBe(3);
  const inodes = listCacheInodes();
  expect(inodes).toHaveLength(1);
  expect(runScript('cli-a.cjs')).toBe(3);
  expect(listCacheInodes()).toEqual(inodes);
  expect(runScript('cli-b.cjs')).toBe(4);
  writeFileSync(join(directory, 'file'), '');
  expect(runScript('cli-b.cjs', 'file/cache')).toBe(4);
});
