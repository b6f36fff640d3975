import { posix, relative } from 'node:path';
import { build } from 'esbuild';

const MERGED_CHUNK_NAME = 'static.mjs';

/**
 * Builds the one entry point of `options`, and merges the chunks that it imports statically into one file. esbuild
 * writes a chunk for each combination of dynamic imports that share a module, and each file lengthens a cold start.
 * `options.chunkNames` must name a directory that no other build writes to.
 */
export async function buildWithMergedChunks(options) {
  const { outputFiles, metafile } = await build({ ...options, write: false, metafile: true });
  const { outputs } = metafile;
  const sources = new Map(outputFiles.map(({ path, text }) => [relative('.', path).replaceAll('\\', '/'), text]));
  const entryPath = Object.keys(outputs).find((path) => outputs[path].entryPoint === options.entryPoints[0]);
  const staticPaths = new Set([entryPath]);
  for (const path of staticPaths) {
    for (const { path: importedPath, kind, external } of outputs[path].imports)
      if (kind === 'import-statement' && !external) staticPaths.add(importedPath);
  }
  staticPaths.delete(entryPath);

  // Minified export names are unique only within their chunk.
  const listExports = (path) =>
    outputs[path].exports.map((name) => [name, `${name}_${[...staticPaths].indexOf(path)}`]);
  const formatExports = (exportAliases, specifier) =>
    `export { ${exportAliases.map((pair) => pair.join(' as ')).join(', ')} } from '${specifier}';`;
  const mergedPath = posix.join(posix.dirname([...staticPaths][0]), MERGED_CHUNK_NAME);
  sources.set(
    mergedPath,
    [...staticPaths].map((path) => formatExports(listExports(path), `./${posix.basename(path)}`)).join('\n'),
  );

  const mergeChunksPlugin = {
    name: 'merged-chunks',
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /^/ }, ({ path: specifier, importer, kind }) => {
        if (kind === 'entry-point') return { path: posix.normalize(specifier), namespace: 'output' };
        const path = posix.join(posix.dirname(importer), specifier);
        if (!staticPaths.has(path)) return { external: true };
        if (importer === mergedPath || staticPaths.has(importer)) return { path, namespace: 'output' };
        // Any other file imports the chunk's exports from the merged file.
        return { path: specifier, namespace: 'redirect', pluginData: path };
      });
      onLoad({ filter: /^/, namespace: 'output' }, ({ path }) => ({ contents: sources.get(path) }));
      onLoad({ filter: /^/, namespace: 'redirect' }, ({ path: specifier, pluginData: path }) => ({
        contents: formatExports(
          listExports(path).map((pair) => pair.toReversed()),
          `${posix.dirname(specifier)}/${MERGED_CHUNK_NAME}`,
        ),
      }));
    },
  };
  await build({
    ...options,
    entryPoints: [...sources.keys()]
      .filter((path) => !staticPaths.has(path))
      .map((path) => ({ in: path, out: posix.relative(options.outdir, path).replace(/\.mjs$/, '') })),
    splitting: false,
    banner: {},
    plugins: [mergeChunksPlugin],
    logLevel: 'error',
  });
}
