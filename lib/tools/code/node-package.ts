import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import type { BuildFailure, Message, Metafile } from 'esbuild';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { getPackagePath } from '../../core/util/package-path.ts';
import { bundleFile, type CodePackage, hashFiles, hashSources, writeFiles } from './bundle.ts';
import type { Bundle } from './bundle-cache.ts';

export const NODE_HANDLER = 'index.handler';

const FORMAT_1_WRAPPER_HASHES = { 'index.mjs': '84bfd526ec58e96872f83b8dae625d1d' };

let wrapperCode: string | undefined;

/** Packages the file at `path`, its imports and the wrapper. Returns undefined after reporting a diagnostic. */
export function createNodePackage(path: string, context: CompileContext): CodePackage | undefined {
  const tool = bundleTool(path, context.getChild('file'));
  if (tool === undefined) return undefined;

  wrapperCode ??= bundleFile(getPackagePath('lib/tools/code/wrapper.entry.ts')).code;
  const files = { 'index.mjs': wrapperCode, 'tool.mjs': tool.code };
  return {
    hash: hashFiles(files),
    format1Hash: hashFiles(files, FORMAT_1_WRAPPER_HASHES),
    sourceHash: hashAuthorSources(path, tool.metafile),
    writeTo: (outputDirectory) => writeFiles(outputDirectory, files),
  };
}

/**
 * Hashes the bundled files outside `node_modules` and their import graph, since an alias can change only the graph. A
 * linked workspace package is included, because esbuild follows symbolic links.
 */
function hashAuthorSources(entryPath: string, { inputs }: Metafile): string {
  const isAuthorInput = (input: string): boolean => input in inputs && !input.split('/').includes('node_modules');
  const authorInputs = Object.keys(inputs).filter(isAuthorInput).sort();
  const sources = authorInputs.flatMap((input): [string, Buffer][] => {
    // esbuild appends import attributes, queries and fragments to a path, and lists data URLs too.
    const paths = [input, input.replace(/( with \{.*\}|[?#][^/]*)$/, '')].map((path) =>
      resolve(dirname(entryPath), path),
    );
    const path = paths.find(existsSync);
    return path ? [[input, readFileSync(path)]] : [];
  });
  const imports = authorInputs.map((input) => inputs[input]?.imports.map(({ path }) => path).filter(isAuthorInput));
  return computeFingerprint([hashSources(entryPath, sources), imports]);
}

function bundleTool(path: string, context: CompileContext): Bundle | undefined {
  try {
    const toolBundle = bundleFile(path);
    if (hasHandlerExport(path, toolBundle.metafile)) return toolBundle;
    context.reportDiagnostic(
      `${basename(path)} does not export \`handler\`.`,
      'Add `export async function handler(args, context) { … }`. For `exports.handler`, name the file .cjs.',
    );
  } catch (error) {
    const { errors } = error as Partial<BuildFailure>;
    if (!errors) throw error;
    for (const message of errors) reportBuildError(message, context);
  }
  return undefined;
}

function hasHandlerExport(path: string, { inputs, outputs }: Metafile): boolean {
  // The exports of a CommonJS module are known only at run time.
  if (inputs[basename(path)]?.format === 'cjs') return /\bhandler\b/.test(readFileSync(path, 'utf8'));
  return Object.values(outputs).some((output) => output.exports.includes('handler'));
}

function reportBuildError({ text, location }: Message, context: CompileContext): void {
  const position = location ? `${location.file}:${location.line}:${location.column + 1}: ` : '';
  const missingPackage = /^Could not resolve "((?:@[^/"]+\/)?[^./"][^/"]*)/.exec(text)?.[1];
  context.reportDiagnostic(
    `${position}${text}.`,
    missingPackage ? `Run \`npm install ${missingPackage}\`.` : 'Fix the build error.',
  );
}
