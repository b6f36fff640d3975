import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const CACHE_DIRECTORY = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'stepagent');

/** Returns the absolute form of `relativePath` in the user's cache directory. Throws if `script` has not created it. */
export function getInstalledPath(relativePath, script) {
  const path = join(CACHE_DIRECTORY, relativePath);
  if (!existsSync(path)) throw new Error(`These tests require ${path}, which does not exist. Run scripts/${script}.`);
  return path;
}
