import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** Returns the path of a file in this package, from either the source or a bundle. Not for use on Lambda. */
export function getPackagePath(...segments: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve('stepagent/package.json')), ...segments);
}
