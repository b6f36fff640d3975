import { parse as parseYaml } from 'yaml';
import { mapValues } from '../../../core/json-schema/keywords.ts';
import { computeFingerprint } from '../../../core/util/hash.ts';
import { isObject, type Json } from '../../../core/util/json.ts';

const FRONTMATTER_PATTERN = /^\ufeff?---[ \t]*\r?\n(.*?\n)---[ \t]*(?:\r?\n|$)/s;
/** The limit of 40 characters is sufficient for a timestamp. */
const SHORT_SCALAR_PATTERN = /^[\w.:+~-]{0,40}$/;

/**
 * Hashes `frontmatter` independently of the YAML library that parsed it. PyYAML, for example, parses `yes` as a boolean
 * and `1e3` as a string, and a YAML 1.2 library does the opposite.
 */
export function hashFrontmatter(frontmatter: Json): string {
  return computeFingerprint(resolveScalars(frontmatter));
}

/** Whether `markdown` has a valid frontmatter whose hash is `expectedHash`. */
export function matchesFrontmatter(markdown: string, expectedHash: string): boolean {
  const yaml = FRONTMATTER_PATTERN.exec(markdown)?.[1] ?? '';
  // The failsafe schema keeps every scalar a string, which YAML 1.1 may parse as a different number: `010` is 8.
  return ['core', 'failsafe'].some((schema) => {
    try {
      return hashFrontmatter(parseYaml(yaml, { schema, intAsBigInt: true, logLevel: 'error' })) === expectedHash;
    } catch {
      return false;
    }
  });
}

/** Replaces each string with the boolean, number, date or null that it would be in YAML 1.1 without quotes. */
function resolveScalars(value: Json): Json {
  if (Array.isArray(value)) return value.map(resolveScalars);
  if (isObject(value)) return mapValues(value, resolveScalars);
  if (typeof value !== 'string' || !SHORT_SCALAR_PATTERN.test(value)) return value;
  return parseYaml(value, { version: '1.1', intAsBigInt: true, logLevel: 'silent' });
}
