import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Resolves `argument` as a path, or else as a definition name in the default directory. Defaults to that directory. */
export function resolvePathArgument(argument?: string): string {
  const defaultDirectory = existsSync('agents') ? 'agents' : '.';
  if (argument === undefined) return defaultDirectory;
  const candidateFiles = ['.yaml', '.yml', '.json'].map((extension) => join(defaultDirectory, argument + extension));
  return [argument, ...candidateFiles].find(existsSync) ?? argument;
}
