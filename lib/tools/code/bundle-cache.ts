import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import type { Metafile } from 'esbuild';
import { isCacheEnabled, readCacheFile, writeCacheFile } from '../../core/util/cache-files.ts';
import { computeFingerprint, computeHash } from '../../core/util/hash.ts';
import { parseJson, stringifyJson } from '../../core/util/json.ts';

/** esbuild reads these files from the directory of each input and from all its ancestors. */
const CONFIG_FILE_NAMES = ['package.json', 'tsconfig.json', 'jsconfig.json'];
/** With these settings, a bundle can depend on files that esbuild does not report. */
const INDIRECT_SETTING_PATTERN = /"(extends|paths|baseUrl)"\s*:/;
/** The coarsest resolution of file timestamps, which is that of FAT. */
const TIMESTAMP_RESOLUTION_MS = 2000;

export interface Bundle {
  code: string;
  /** Its paths are relative to the directory of the entry point. */
  metafile: Metafile;
}

interface CacheEntry {
  bundle: Bundle;
  sourcePaths: string[];
  sourceHash: string;
}

/**
 * Returns the result of `createBundle` for `entryPath`, from the cache if no file that determines it has changed.
 * `settings` has everything else that determines the bundle.
 */
export function getCachedBundle(entryPath: string, settings: unknown, createBundle: () => Bundle): Bundle {
  if (!isCacheEnabled()) return createBundle();
  const directory = realpathSync(dirname(entryPath));
  const name = `bundle-${computeFingerprint([directory, basename(entryPath), settings])}`;
  const entry = readEntry(name);
  if (entry && entry.sourceHash === hashSourceFiles(entry.sourcePaths)) return entry.bundle;

  const startedAt = Date.now();
  const bundle = createBundle();
  if (!hasOnlyExactImports(basename(entryPath), bundle.metafile)) return bundle;
  const inputPaths = Object.keys(bundle.metafile.inputs).map((input) => resolve(directory, removeAttributes(input)));
  const sourcePaths = [...new Set(inputPaths.flatMap((path) => [path, ...listConfigPaths(path)]))];
  // A file that changed during the build may differ from the content that esbuild read.
  const sourceHash = hashSourceFiles(sourcePaths, startedAt - TIMESTAMP_RESOLUTION_MS);
  if (sourceHash && inputPaths.every(existsSync))
    writeCacheFile(name, () => stringifyJson({ bundle, sourcePaths, sourceHash }));
  return bundle;
}

function readEntry(name: string): CacheEntry | undefined {
  const content = readCacheFile(name);
  try {
    return content && parseJson<CacheEntry>(content.toString());
  } catch {
    return undefined;
  }
}

/** A new file could change how an import resolves, unless it names a built-in module or an exact relative path. */
function hasOnlyExactImports(entryName: string, { inputs }: Metafile): boolean {
  const isExactImport = (importer: string, { path, original, external }: Metafile['inputs'][string]['imports'][0]) =>
    external
      ? isBuiltin(path)
      : /^\.\.?\/[^?#]*$/.test(original ?? '') &&
        join(dirname(importer), original as string) === join(removeAttributes(path));
  return (
    entryName in inputs &&
    Object.entries(inputs).every(([input, { imports }]) => imports.every((target) => isExactImport(input, target)))
  );
}

/** esbuild appends import attributes to the path of an input. */
function removeAttributes(input: string): string {
  return input.replace(/ with \{.*\}$/, '');
}

function listConfigPaths(path: string): string[] {
  const directory = dirname(path);
  if (directory === path) return [];
  return [...CONFIG_FILE_NAMES.map((name) => join(directory, name)), ...listConfigPaths(directory)];
}

/**
 * Hashes the content or the absence of each of `paths`. Returns undefined if a file is unreadable, has a symbolic link
 * in its path, has an indirect setting, or changed after `maxChangedAt`.
 */
function hashSourceFiles(paths: string[], maxChangedAt = Infinity): string | undefined {
  const hashes: (string | null)[] = [];
  try {
    for (const path of paths) {
      const content = statSync(path, { throwIfNoEntry: false }) && readFileSync(path);
      hashes.push(content ? computeHash(content) : null);
      if (!content) continue;
      if (statSync(path).ctimeMs > maxChangedAt || realpathSync.native(path) !== path) return undefined;
      if (path.endsWith('config.json') && INDIRECT_SETTING_PATTERN.test(content.toString())) return undefined;
    }
  } catch {
    return undefined;
  }
  return computeFingerprint(hashes);
}
