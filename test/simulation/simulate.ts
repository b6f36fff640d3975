import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { compileFile } from '../../lib/compiler/index.ts';
import { createTempDirectory } from '../support/files.ts';
import { scenarios } from './scenarios.ts';

const REPOSITORY_ROOT = fileURLToPath(new URL('../..', import.meta.url));

function compileManifests(files) {
  const directory = createTempDirectory(
    Object.fromEntries(Object.entries(files).map(([name, file]) => [`${name}.json`, file])),
  );
  const compiledMain = compileFile(join(directory, 'main.json'));
  return Object.fromEntries(
    [compiledMain, ...(compiledMain.agents ?? [])].map(({ manifest }) => [manifest.name, manifest]),
  );
}

const manifests = Object.fromEntries(
  Object.entries(scenarios).map(([name, { files, redeployedFiles }]) => [
    name,
    [files, redeployedFiles ?? []].flat().map(compileManifests),
  ]),
);

/** Creates an esbuild plugin that mutates `file` in the bundle, and never on disk. */
function createMutationPlugin({ file, text, replacement }) {
  const path = join(REPOSITORY_ROOT, file);
  const source = readFileSync(path, 'utf8');
  if (!source.includes(text)) throw new Error(`${file} does not contain the text to replace: ${text}`);
  const mutatedModule = { contents: source.replace(text, replacement), loader: 'ts' };
  return {
    name: 'remove a guard',
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, (module) => (module.path === path ? mutatedModule : undefined)),
  };
}

/**
 * Runs `job` in `simulate.entry.ts`. It is bundled so that `import()` does no I/O, which keeps the event order
 * deterministic.
 */
export async function runSimulation(job, guard) {
  const directory = createTempDirectory({ 'job.json': { ...job, manifests } });
  const outfile = join(directory, 'simulate.cjs');
  await build({
    entryPoints: [join(REPOSITORY_ROOT, 'test/simulation/simulate.entry.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    packages: 'external',
    // Bundled, since the default export of an external ES module is not usable from CommonJS.
    alias: { 'p-map': join(REPOSITORY_ROOT, 'node_modules/p-map/index.js') },
    supported: { 'dynamic-import': false },
    logLevel: 'error',
    plugins: guard ? [createMutationPlugin(guard)] : [],
  });
  const env = { ...process.env, NODE_PATH: join(REPOSITORY_ROOT, 'node_modules') };
  const { stdout } = await promisify(execFile)(process.execPath, [outfile, join(directory, 'job.json')], {
    env,
    maxBuffer: 2 ** 28,
  });
  return JSON.parse(stdout);
}
