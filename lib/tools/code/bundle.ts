import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import type { BuildOptions } from 'esbuild';
import type { Asset } from '../../core/manifest/requirements.ts';
import { computeFingerprint, computeHash } from '../../core/util/hash.ts';
import { type Bundle, getCachedBundle } from './bundle-cache.ts';

const BUILD_OPTIONS = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node26',
  logLevel: 'silent',
  metafile: true,
  write: false,
} as const;

/** The files of a Lambda package, by their paths within it. */
export type PackageFiles = Record<string, string | Uint8Array>;

export interface CodePackage extends Asset {
  /** The hash of the author's source files. It excludes the wrapper and the installed versions of libraries. */
  sourceHash: string;
  /** The value of `hash` with the wrapper of release 0.1.0. */
  format1Hash: string;
}

/** Bundles one ES module for Node. Throws esbuild's `BuildFailure`. */
export function bundleModule(options: BuildOptions): Bundle {
  const { buildSync }: typeof import('esbuild') = createRequire(import.meta.url)('esbuild');
  const { outputFiles, metafile } = buildSync({ ...options, ...BUILD_OPTIONS });
  return { code: outputFiles.map((file) => file.text).join(''), metafile };
}

/** Bundles the file at `path` as {@link bundleModule} does, through the cache. */
export function bundleFile(path: string): Bundle {
  const { version } = createRequire(import.meta.url)('esbuild/package.json');
  return getCachedBundle(path, [version, BUILD_OPTIONS], () =>
    // Source paths in the bundle are relative to `absWorkingDir`, so it does not depend on the project's location.
    bundleModule({ absWorkingDir: dirname(path), entryPoints: [`./${basename(path)}`] }),
  );
}

/** `replacedHashes` override the hashes of the files at the same paths. */
export function hashFiles(files: PackageFiles, replacedHashes: Record<string, string> = {}): string {
  const hashes = Object.fromEntries(Object.entries(files).map(([path, content]) => [path, computeHash(content)]));
  return computeFingerprint({ ...hashes, ...replacedHashes });
}

/** Normalizes line endings, so that the hash is the same in every Git checkout. */
export function hashSources(entryPath: string, sources: Iterable<[path: string, content: Buffer]>): string {
  const normalizedSources = Array.from(sources, ([path, content]) => [
    path,
    content.toString('latin1').replaceAll('\r\n', '\n'),
  ]);
  return computeFingerprint([basename(entryPath), hashFiles(Object.fromEntries(normalizedSources))]);
}

export function writeFiles(outputDirectory: string, files: PackageFiles): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(outputDirectory, path)), { recursive: true });
    writeFileSync(join(outputDirectory, path), content);
  }
}
