import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isObject } from '../core/util/json.ts';
import { findIntendedKey } from './key-hints.ts';
import type { ParsedSource } from './parse/source.ts';

const DATA_FILE_PATTERN = /^[^.].*\.(ya?ml|json)$/i;
const AUXILIARY_FILE_PATTERN = /\.(script|test|schema)\.[^.]+$/i;
const PROJECT_FILE_PATTERN =
  /^(package|package-lock|npm-shrinkwrap|pnpm-lock|pnpm-workspace|[tj]sconfig|cdk|biome|deno|stepagent)\.(.+\.)?(json|yaml)$/i;
const DEFINITION_KEYS = ['model', 'task', 'system', 'tools', 'steps'];

/**
 * Lists the files directly in `directory` that may be definitions, smallest first, so that large data files which
 * a definition references need not be parsed as definitions.
 */
export function listCandidateFiles(directory: string): string[] {
  return readdirSync(directory)
    .filter(
      (name) => DATA_FILE_PATTERN.test(name) && !AUXILIARY_FILE_PATTERN.test(name) && !PROJECT_FILE_PATTERN.test(name),
    )
    .map((name) => ({ file: join(directory, name), stats: statSync(join(directory, name), { throwIfNoEntry: false }) }))
    .filter(({ stats }) => !stats?.isDirectory())
    .sort((a, b) => (a.stats?.size ?? 0) - (b.stats?.size ?? 0))
    .map(({ file }) => file);
}

/**
 * Whether the source is data, such as a sample input. An unparseable file, or one with a key similar to
 * `DEFINITION_KEYS`, may be a definition.
 */
export function isPlainData({ value }: ParsedSource): boolean {
  if (value === undefined) return false;
  return !isObject(value) || !Object.keys(value).some((key) => findIntendedKey(key, DEFINITION_KEYS));
}

export function isWorkflow({ value }: ParsedSource): boolean {
  const keys = isObject(value) ? Object.keys(value) : [];
  return keys.some((key) => findIntendedKey(key, ['steps'])) && !keys.includes('model') && !keys.includes('task');
}
