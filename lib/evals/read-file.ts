import { readFileSync } from 'node:fs';
import { readDataFile } from '../compiler/parse/source.ts';
import { type Json, parseJson } from '../core/util/json.ts';

/** Throws if `file` is not valid UTF-8. */
function readText(file: string): string {
  return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
}

/**
 * Parses `file` if it has a JSON or YAML extension, and otherwise returns its text. JSON and text have no size
 * limit, since a tool result may be larger than a definition file.
 */
export function readDataOrText(file: string): Json {
  if (/\.ya?ml$/i.test(file)) return readDataFile(file);
  try {
    return /\.json$/i.test(file) ? parseJson(readText(file)) : readText(file);
  } catch (cause) {
    throw new Error(`${file} cannot be read (${(cause as Error).message}).`, { cause });
  }
}
