import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { createCliProject } from '../../support/cli.ts';

test.each([
  ['a new package.json', {}, { engines: { node: '>=26' } }],
  [
    'a package.json without engines',
    { 'package.json': { dependencies: { a: '1' } } },
    { dependencies: { a: '1' }, engines: { node: '>=26' } },
  ],
  [
    'a package.json with an existing range',
    { 'package.json': { engines: { node: '26.x' } } },
    { engines: { node: '26.x' } },
  ],
])('init ensures that engines.node is set in %s', async (_name, files, expected) => {
  const { runCli, directory } = createCliProject(files);
  expect((await runCli('init')).code).toBe(0);
  expect(JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'))).toMatchObject(expected);
});
