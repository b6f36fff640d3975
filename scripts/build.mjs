// Bundles the Lambdas and the package's entry points, so that neither synth nor a user needs Docker or a compiler.
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'esbuild';
import { buildConsole } from './build-console.mjs';
import { embeddedCMapsPlugin } from './embedded-cmaps.mjs';
import { buildWithMergedChunks } from './merge-chunks.mjs';
import { plainBuiltinsPlugin } from './plain-builtins.mjs';

const sharedOptions = {
  bundle: true,
  splitting: true,
  minify: true,
  // Node prints the line that threw, which without `lineLimit` would be the entire minified file.
  lineLimit: 120,
  plugins: [plainBuiltinsPlugin, embeddedCMapsPlugin],
  platform: 'node',
  target: 'node26',
  format: 'esm',
  mainFields: ['module', 'main'],
  chunkNames: 'chunks/[name]-[hash]',
  banner: {
    js: "const require = (id) => process.getBuiltinModule(id) ?? process.getBuiltinModule('module').createRequire(import.meta.url)(id);",
  },
  logLevel: 'warning',
};

/** Stubs the Lambda client and the validator that the local engine imports, which the Task handlers do not use. */
const unusedEngineImportsPlugin = {
  name: 'unused-engine-imports',
  setup({ onResolve, onLoad }) {
    const filter = /^(@aws-sdk\/(client-lambda|credential-providers)|asl-validator)$/;
    onResolve({ filter }, ({ path, importer }) =>
      importer.includes('aws-local-stepfunctions') ? { path, namespace: 'unused' } : undefined,
    );
    onLoad({ filter, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/** Leaves the program's dynamic imports, which are its command handlers, out of the bundle. */
const omitHandlersPlugin = {
  name: 'omit-handlers',
  setup({ onResolve }) {
    onResolve({ filter: /^\./ }, ({ kind, importer }) =>
      kind === 'dynamic-import' && basename(importer) !== 'launcher.ts' ? { external: true } : undefined,
    );
  },
};

/** V8 stores an ASCII source in half the memory, and it needs no decoding. */
const escapeNonAscii = (code) =>
  code.replace(/[\u0080-\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

const packageOptions = {
  ...sharedOptions,
  outdir: 'dist',
  // These contain native code, or must be the user's own copy.
  external: ['aws-cdk-lib', 'constructs', 'cdk-nag', 'classic-level'],
  plugins: [...sharedOptions.plugins, unusedEngineImportsPlugin],
};

/**
 * Builds the CLI as one script for `bin/launcher.ts`, because Node spent a third of a short run on resolving and
 * linking its chunks. A module that is imported dynamically is still evaluated on first use.
 */
async function buildCli() {
  const { outputFiles } = await build({
    ...packageOptions,
    entryPoints: { cli: 'bin/stepagent.ts' },
    entryNames: '[name]-[hash]',
    outExtension: { '.js': '.cjs' },
    format: 'cjs',
    splitting: false,
    // Without template literals, only regular expressions and comments contain characters other than ASCII.
    supported: { 'dynamic-import': false, 'template-literal': false },
    define: { 'import.meta.url': 'bundleUrl' },
    banner: { js: '(function (require, bundleUrl) { "use strict";' },
    footer: { js: '})' },
    write: false,
  });
  const [{ path: bundlePath, text }] = outputFiles;
  mkdirSync('dist', { recursive: true });
  writeFileSync(bundlePath, escapeNonAscii(text));
  await build({
    ...packageOptions,
    entryPoints: { stepagent: 'bin/launcher.ts' },
    define: { BUNDLE_NAME: JSON.stringify(basename(bundlePath)) },
    plugins: [plainBuiltinsPlugin, omitHandlersPlugin],
  });
}

const buildLambdaOptions = (files) => ({
  ...sharedOptions,
  entryPoints: files.map((file) => `lambdas/${file}`),
  outdir: 'dist/lambdas',
  outExtension: { '.js': '.mjs' },
});

/** The file that a build writes last. */
const LAST_OUTPUT_PATH = 'dist/workflow.schema.json';
const SOURCE_DIRECTORIES = ['bin', 'lambdas', 'lib', 'scripts', 'statemachines'];

const getModifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const sourcePaths = SOURCE_DIRECTORIES.flatMap((directory) =>
  readdirSync(directory, { recursive: true }).map((name) => `${directory}/${name}`),
);
const isUpToDate = [...sourcePaths, 'package.json', 'package-lock.json'].every(
  (path) => getModifiedMs(path) < getModifiedMs(LAST_OUTPUT_PATH),
);
if (isUpToDate) process.exit();

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  buildConsole(),
  // Think is bundled separately, because shared chunks would split its code into three times as many files.
  buildWithMergedChunks({ ...buildLambdaOptions(['think.ts']), chunkNames: 'think-chunks/[name]-[hash]' }),
  build(buildLambdaOptions(readdirSync('lambdas').filter((file) => file.endsWith('.ts') && file !== 'think.ts'))),
  buildCli(),
  build({
    ...packageOptions,
    entryPoints: {
      app: 'bin/app.ts',
      cdk: 'lib/constructs/index.ts',
      testing: 'lib/testing/index.ts',
      'editor-schemas': 'lib/compiler/editor-schemas.ts',
    },
  }),
  // The client is for browsers too, so the user's bundler resolves its dependencies.
  build({
    entryPoints: ['lib/client/index.ts'],
    outdir: 'dist/client',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'neutral',
    packages: 'external',
  }),
]);

const { buildEditorSchemas } = await import('../dist/editor-schemas.js');
for (const [kind, schema] of Object.entries(buildEditorSchemas())) {
  writeFileSync(`dist/${kind}.schema.json`, JSON.stringify(schema, null, 2));
}
