import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Returns the concatenated content of every file under `directory`. */
export function readAllFiles(directory) {
  return readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'))
    .join('\n');
}
