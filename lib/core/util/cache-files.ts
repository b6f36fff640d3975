import {
  closeSync,
  fstatSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { getCompileCacheDir } from 'node:module';
import { join } from 'node:path';
import { DAY_MS } from './time.ts';

const FILE_PREFIX = 'stepagent-';
/** A removed installation or project leaves its files behind. A file that is still in use is written again. */
const MAX_AGE_MS = 7 * DAY_MS;

/** Cache files are in the directory of Node's compile cache, which the CLI enables unless the user has disabled it. */
export function isCacheEnabled(): boolean {
  return getCompileCacheDir() !== undefined;
}

/** Returns undefined if the cache is disabled, or if the file `name` is missing or belongs to another user. */
export function readCacheFile(name: string): Buffer | undefined {
  const directory = getCompileCacheDir();
  if (!directory) return undefined;
  try {
    const descriptor = openSync(join(directory, FILE_PREFIX + name), 'r');
    try {
      // The file contains executable code, and the temporary directory is shared.
      return fstatSync(descriptor).uid === (process.getuid?.() ?? 0) ? readFileSync(descriptor) : undefined;
    } finally {
      closeSync(descriptor);
    }
  } catch {
    return undefined;
  }
}

/** Replaces the file `name` atomically, and deletes expired files. Ignores errors, since the cache is optional. */
export function writeCacheFile(name: string, createContent: () => string | Buffer): void {
  const directory = getCompileCacheDir();
  if (!directory) return;
  const path = join(directory, FILE_PREFIX + name);
  const temporaryPath = `${path}.${process.pid}`;
  try {
    // This also removes the temporary files of processes that were killed or ran out of disk space.
    deleteExpiredFiles(directory);
    // V8 does not detect a truncated code cache, so the file is complete on disk before it is renamed.
    writeFileSync(temporaryPath, createContent(), { flag: 'wx', mode: 0o600, flush: true });
    renameSync(temporaryPath, path);
  } catch {
    // The next command works without the file.
  }
}

function deleteExpiredFiles(directory: string): void {
  for (const name of readdirSync(directory).filter((name) => name.startsWith(FILE_PREFIX))) {
    const stats = statSync(join(directory, name), { throwIfNoEntry: false });
    if (stats && stats.mtimeMs < Date.now() - MAX_AGE_MS) rmSync(join(directory, name), { force: true });
  }
}
