import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from '@jest/globals';

const directories = [];
afterAll(() => {
  for (const directory of directories) rmSync(directory, { recursive: true, force: true });
});

/** Creates a temporary directory with `files`. Values that are not strings or bytes are written as JSON. */
export function createTempDirectory(files = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'stepagent-'));
  directories.push(directory);
  for (const [name, content] of Object.entries(files)) {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === 'string' || ArrayBuffer.isView(content) ? content : JSON.stringify(content));
  }
  return directory;
}
