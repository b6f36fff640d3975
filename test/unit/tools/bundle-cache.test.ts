import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, expect, jest, test } from '@jest/globals';
import { createTempDirectory } from '../../support/files.ts';

// Enabling the real cache would affect every other test in this process.
const cacheFiles = new Map();
jest.unstable_mockModule('../../../lib/core/util/cache-files.ts', () => ({
  isCacheEnabled: () => true,
  readCacheFile: (name) => cacheFiles.get(name),
  writeCacheFile: (name, createContent) => cacheFiles.set(name, Buffer.from(createContent())),
}));
const { bundleModule } = await import('../../../lib/tools/code/bundle.ts');
const { getCachedBundle } = await import('../../../lib/tools/code/bundle-cache.ts');

afterEach(() => jest.restoreAllMocks());

function createTool(specifier, files = {}) {
  const directory = createTempDirectory({
    'tools/tool.ts': `export { value } from '${specifier}';`,
    'tools/value.js': 'export const value = "first";',
    ...files,
  });
  const options = { absWorkingDir: join(directory, 'tools'), entryPoints: ['./tool.ts'] };
  const createBundle = jest.fn(() => bundleModule(options));
  return {
    directory,
    createBundle,
    getCode: () => getCachedBundle(join(directory, 'tools/tool.ts'), [], createBundle).code,
    writeFile(path, content) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      writeFileSync(join(directory, path), content);
    },
  };
}

const advanceClock = () => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_600_000);

test('a bundle is reused until a source, a configuration file or a symbolic link changes', () => {
  advanceClock();
  const { directory, createBundle, getCode, writeFile } = createTool('./value.js');
  expect(getCode()).toBe(getCode());
  expect(createBundle).toHaveBeenCalledTimes(1);
  writeFile('tools/value.js', 'export const value = "other";');
  expect(getCode()).toContain('other');
  writeFile('tsconfig.json', '{}');
  getCode();
  expect(createBundle).toHaveBeenCalledTimes(3);
  writeFile('linked.js', 'export const value = "other";');
  rmSync(join(directory, 'tools/value.js'));
  symlinkSync('../linked.js', join(directory, 'tools/value.js'));
  expect(getCode()).toContain('linked.js');
});

test.each([
  ['an import without an extension', './value', {}],
  ['a package', 'value', { 'node_modules/value/index.js': 'export const value = 1;' }],
  ['an extended tsconfig.json', './value.js', { 'tsconfig.json': '{ "extends": "./base.json" }', 'base.json': '{}' }],
])('a bundle with %s is not cached', (_description, specifier, files) => {
  advanceClock();
  cacheFiles.clear();
  createTool(specifier, files).getCode();
  expect(cacheFiles.size).toBe(0);
});

test('a bundle is not cached if a source may have changed during the build', () => {
  jest.spyOn(Date, 'now').mockReturnValue(Date.now());
  cacheFiles.clear();
  createTool('./value.js').getCode();
  expect(cacheFiles.size).toBe(0);
});
