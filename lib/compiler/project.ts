import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { type Static, Type } from 'typebox';
import { isObject } from '../core/util/json.ts';
import { embeddingsSchema } from '../retrieval/memory/define.ts';
import { throwIfDiagnostics } from './diagnostics.ts';
import { type ParsedSource, readSource, readValidatedFile } from './parse/source.ts';

export const PROJECT_FILE_NAME = 'stepagent.yaml';
const PROJECT_ROOT_MARKERS = ['package.json', 'cdk.json', '.git'];

const varsSchema = Type.Optional(Type.Record(Type.String(), Type.Unknown()));

const stageSchema = Type.Object({
  vars: varsSchema,
  secretPrefix: Type.Optional(
    Type.String({ pattern: '^[\\w/+=.@-]*$', description: 'Use letters, digits and /_+=.@-, such as staging/.' }),
  ),
  dryRun: Type.Optional(Type.Boolean()),
});

const projectSchema = Type.Object({
  embeddings: Type.Optional(embeddingsSchema),
  vars: varsSchema,
  stages: Type.Optional(Type.Record(Type.String(), Type.Union([stageSchema, Type.Null()]))),
});

export type ProjectSettings = Static<typeof projectSchema>;

export interface ProjectFile {
  path: string;
  settings: ProjectSettings;
  source: ParsedSource;
  /** `source`, with each number such as `1.10` as its text. */
  exactSource: ParsedSource;
}

export interface Project {
  settings: ProjectSettings;
  /** The file that sets each key of `settings`. */
  files: Partial<Record<keyof ProjectSettings, ProjectFile>>;
}

/** Each agent of each stage reads the project file. The key includes the file's text, so that no entry is stale. */
const projectFileCache = new LRUCache<string, ProjectFile, string>({
  max: 16,
  memoMethod: (_key, _staleFile, { context: path }) => ({
    path,
    settings: readValidatedFile(path, projectSchema),
    source: readSource(path, { keepsAccountIdText: true }),
    exactSource: readSource(path, { keepsAccountIdText: true, keepsNumberText: true }),
  }),
});

/** Lists `directory` and its ancestors up to the project root. The `stepagent.yaml` of each applies to `directory`. */
export function listProjectDirectories(directory: string): string[] {
  const absolutePath = resolve(directory);
  // An `agents` directory may have a package.json for its code tools.
  const isProjectRoot =
    basename(absolutePath) !== 'agents' && PROJECT_ROOT_MARKERS.some((name) => existsSync(join(absolutePath, name)));
  if (isProjectRoot || dirname(absolutePath) === absolutePath) return [directory];
  const parentPath = dirname(absolutePath);
  return [directory, ...listProjectDirectories(isAbsolute(directory) ? parentPath : relative('.', parentPath) || '.')];
}

/** Merges the `stepagent.yaml` files that apply to `directory`. Throws if two of them set a key to different values. */
export function readProject(directory: string): Project {
  const { settings, files }: Project = { settings: {}, files: {} };
  for (const projectDirectory of listProjectDirectories(directory)) {
    checkFileExtension(projectDirectory);
    const path = join(projectDirectory, PROJECT_FILE_NAME);
    if (!existsSync(path)) continue;
    const file = projectFileCache.memo(`${path}\n${readFileSync(path, 'latin1')}`, { context: path });
    const fileSettings = file.settings;
    for (const key of Object.keys(fileSettings) as (keyof ProjectSettings)[]) {
      if (files[key] && !isDeepStrictEqual(settings[key], fileSettings[key])) {
        const message = `"${key}" is also set in ${files[key].path}, with a different value.`;
        throwIfDiagnostics([{ ...file.source.findPosition([key]), message, suggestion: 'Set it in only one file.' }]);
      }
      files[key] = file;
    }
    Object.assign(settings, fileSettings);
  }
  return { settings, files };
}

/** Throws if `directory` has variables or stages in a `stepagent.yml`, where they would be ignored. */
function checkFileExtension(directory: string): void {
  const { value, findPosition } = readSource(join(directory, 'stepagent.yml'));
  if (isObject(value) && ('vars' in value || 'stages' in value))
    throwIfDiagnostics([
      { ...findPosition([]), message: 'This file is not read.', suggestion: `Rename it to ${PROJECT_FILE_NAME}.` },
    ]);
}

/** Reads the defaults for all agents in `directory`. */
export function readProjectDefaults(directory: string): ProjectSettings {
  return readProject(directory).settings;
}
