import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';

export const TEST_FILE_PATTERN = /\.test\.(ya?ml|json)$/i;
const DATA_FILE_PATTERN = /\.(ya?ml|json)$/i;

export function isDirectory(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

/** Resolves `path` against the directory of `file`. */
export function resolveSiblingPath(file: string, path: string): string {
  return isAbsolute(path) ? path : join(dirname(file), path);
}

/** Returns the YAML or JSON file whose path without its extension is `stem`. */
export function findDataFile(stem: string): string | undefined {
  return ['yaml', 'yml', 'json'].map((extension) => `${stem}.${extension}`).find(existsSync);
}

/** Returns the sorted paths in `directory`, except hidden entries, `node_modules` and `cdk.out`. */
export function listDirectoryEntries(directory: string): string[] {
  return readdirSync(directory)
    .filter((name) => !name.startsWith('.') && name !== 'node_modules' && name !== 'cdk.out')
    .sort()
    .map((name) => join(directory, name));
}

/** `path` is a test file, a directory to search, or the file of an agent or workflow. */
export function findTestFiles(path: string): string[] {
  if (isDirectory(path))
    return listDirectoryEntries(path).flatMap((entry) =>
      isDirectory(entry) || TEST_FILE_PATTERN.test(entry) ? findTestFiles(entry) : [],
    );
  if (TEST_FILE_PATTERN.test(path)) return [path];
  if (!existsSync(path)) return [];
  const prefix = `${basename(path).replace(DATA_FILE_PATTERN, '')}.`;
  return listDirectoryEntries(dirname(path)).filter(
    (file) => TEST_FILE_PATTERN.test(file) && basename(file).startsWith(prefix),
  );
}

/** `triage.test.yaml` and `triage.anything.test.yaml` test `triage.yaml`, unless `agent` is a name or a path. */
export function findDefinitionFile(testFile: string, agent: string | undefined): string | undefined {
  if (agent && DATA_FILE_PATTERN.test(agent)) return resolveSiblingPath(testFile, agent);
  const stem = basename(testFile).replace(TEST_FILE_PATTERN, '');
  const explicitStems = agent ? [resolveSiblingPath(testFile, agent), join('agents', agent)] : [];
  const impliedStems = [stem, stem.replace(/\.[^.]*$/, '')].map((name) => resolveSiblingPath(testFile, name));
  return [...explicitStems, ...impliedStems].map(findDataFile).find(Boolean);
}

/** Returns the directory for the files of an exported `testFile`, relative to that file. */
export function getFilesDirectory(testFile: string): string {
  return basename(testFile).replace(TEST_FILE_PATTERN, '.files');
}
