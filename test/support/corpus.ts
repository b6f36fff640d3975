import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const CORPUS_DIRECTORY = fileURLToPath(new URL('../../../shared/data', import.meta.url));

/** Returns a path in the public test data, which is a sibling of the checkout. Throws if the path does not exist. */
export function getCorpusPath(...segments) {
  const path = join(CORPUS_DIRECTORY, ...segments);
  if (!existsSync(path)) throw new Error(`The corpus tests require ${path}, which does not exist.`);
  return path;
}
