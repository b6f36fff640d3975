import { cpSync, mkdirSync, mkdtempSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
// This is Stepagent's own esbuild, so that Stepagent and the peers use the same bundler.
import { build } from 'esbuild';

export const REPOSITORY_ROOT = fileURLToPath(new URL('../..', import.meta.url));
const BENCH_DIRECTORY = join(REPOSITORY_ROOT, 'bench');

/** The entire environment of a measured process: fake credentials, no tracing, and only loopback connections. */
export const ISOLATED_ENV = {
  NODE_OPTIONS: `--require ${JSON.stringify(join(REPOSITORY_ROOT, 'test/support/loopback-only.cjs'))}`,
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_REGION: 'us-east-1',
  AWS_DEFAULT_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'bench',
  AWS_SECRET_ACCESS_KEY: 'bench',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  OTEL_SDK_DISABLED: 'true',
};

const BUNDLE_OPTIONS = {
  bundle: true,
  splitting: true,
  minify: true,
  platform: 'node',
  format: 'esm',
  mainFields: ['module', 'main'],
  outExtension: { '.js': '.mjs' },
  banner: {
    js: "import { createRequire as __require } from 'node:module'; const require = __require(import.meta.url);",
  },
  logLevel: 'error',
};

/** The bundles that are built on first use, by output path. */
const bundlePromises = new Map();

/** Creates a temporary copy of the built package, with the benchmark's own bundles in `harness/`. */
export async function createWorkspace(distDirectory) {
  const directory = mkdtempSync(join(tmpdir(), 'stepagent-bench-'));
  cpSync(distDirectory, join(directory, 'dist'), { recursive: true });
  for (const path of ['package.json', 'agents'])
    cpSync(join(REPOSITORY_ROOT, path), join(directory, path), { recursive: true });
  for (const path of ['lib', 'node_modules']) symlinkSync(join(REPOSITORY_ROOT, path), join(directory, path));
  mkdirSync(join(directory, 'peers'));
  symlinkSync(join(BENCH_DIRECTORY, 'node_modules'), join(directory, 'peers/node_modules'));
  // Bundling their dependencies too would take several seconds, and neither is measured.
  await bundleHarnessModules(directory, ['product', 'user'], { packages: 'external' });
  return directory;
}

/** Bundles the local runtime with all its dependencies, as the build does. Returns the path of the bundle. */
export async function bundleLocalLoad(directory) {
  const file = join(directory, 'harness/local-load.mjs');
  await bundlePromises.getOrInsertComputed(file, () =>
    bundleHarnessModules(directory, ['local-load'], { external: ['classic-level'] }),
  );
  return file;
}

function bundleHarnessModules(directory, names, options) {
  const entryPoints = names.map((name) => join(BENCH_DIRECTORY, `harness/${name}.mjs`));
  return build({ ...BUNDLE_OPTIONS, keepNames: true, entryPoints, outdir: join(directory, 'harness'), ...options });
}

/** Bundles each peer separately, so that peers share no chunk. Returns the path of the bundle. */
export async function bundlePeer(directory, entryName) {
  const outdir = join(directory, 'peers', entryName);
  // Code mode's sandbox finds its own files at run time, and Strands imports the S3 client only on demand.
  const external = ['run', '@aws-sdk/client-s3'];
  const entryPoints = [join(BENCH_DIRECTORY, `peers/${entryName}.mjs`)];
  await bundlePromises.getOrInsertComputed(outdir, () => build({ ...BUNDLE_OPTIONS, entryPoints, outdir, external }));
  return join(outdir, `${basename(entryName)}.mjs`);
}
