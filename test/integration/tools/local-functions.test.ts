import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { getPackagePath } from '../../../lib/core/util/package-path.ts';
import { createLocalFunctions } from '../../../lib/runtime/local/functions.ts';
import { bundleModule } from '../../../lib/tools/code/bundle.ts';
import { ToolError } from '../../../lib/tools/tool-runner.ts';
import { createTempDirectory } from '../../support/files.ts';
import { startHttpServer } from '../../support/server.ts';
import { invokePackage } from './compile-tool.ts';

const requirement = { runtime: 'node', asset: 'a', handler: 'index.handler', timeoutMs: 30_000, memoryMb: 256 };

function invokeFunction(
  source,
  { payload = {}, env, signal = new AbortController().signal, lines = [], ...requirementOverrides } = {},
) {
  const functions = createLocalFunctions({
    assetsDirectory: createTempDirectory({ 'a/index.mjs': source }),
    env: { ...process.env, ...env },
    log: (line) => lines.push(line),
  });
  return functions.invoke({ ...requirement, ...requirementOverrides }, payload, signal);
}

/** The handler loops forever. Its child process keeps a connection open until that process exits. */
async function createBusyLoopHandler() {
  let onConnect = () => {};
  const connectPromise = new Promise((resolve) => {
    onConnect = resolve;
  });
  const { url } = await startHttpServer((_, response) => {
    onConnect({ closePromise: once(response, 'close') });
  });
  const source = `import { spawn } from 'node:child_process';
    export function handler() { spawn(process.execPath, ['-e', 'http.get("${url}")']); for (;;); }`;
  return { source, connectPromise };
}

test('a function inherits AWS settings, and no model key or other secret', async () => {
  const env = { AWS_PROFILE: 'dev', OPENAI_API_KEY: 'x', AWS_BEARER_TOKEN_BEDROCK: 'x', ABUSE_KEY: 'x' };
  const inheritedEnv = await invokeFunction('export const handler = () => process.env;', { env });
  expect(Object.keys(env).filter((name) => name in inheritedEnv)).toEqual(['AWS_PROFILE']);
});

test('logs all stdout output of a function', async () => {
  const lines = [];
  const source = `export function handler(event) {
    console.log('é'.repeat(200000)); process.stdout.write('{"result":1}'); return event; }`;
  expect(await invokeFunction(source, { lines, payload: [2] })).toEqual([2]);
  expect(lines).toEqual(['é'.repeat(200_000), '{"result":1}']);
});

test('the log is truncated at 1 MB', async () => {
  const lines = [];
  const source = 'export function handler() { for (let i = 0; i < 30; i++) process.stdout.write("x".repeat(1e6)); }';
  expect(await invokeFunction(source, { lines })).toBeNull();
  expect(lines.map((line) => (line.length > 100 ? line.length : line))).toEqual([
    2 ** 20,
    expect.stringMatching(/not logged/),
  ]);
});

test("a code tool's secret is masked in the log", async () => {
  const source = 'export function handler() { console.log({ key: process.env.KEY }); throw Error(process.env.KEY); }';
  const { response, log } = await invokePackage({ file: 'a.mjs' }, { 'a.mjs': source }, { KEY: 'hunter2' });
  expect(log).toContain("{ key: '[secret]' }");
  expect(log + JSON.stringify(response)).not.toContain('hunter2');
});

test.each([
  ['throws a ToolError', 'export function handler() { throw { name: "ToolError", message: "no" }; }', {}, /: no$/],
  ['does not load', 'export function (', {}, /failed to load/],
  ['has no handler', '', {}, /does not export handler/],
  ['receives an oversized payload', '', { payload: 'x'.repeat(7e6) }, /limit is 6 MB/],
  [
    'requires python3, which is not installed,',
    '',
    { runtime: 'python', env: { PATH: createTempDirectory() } },
    /python3.*not installed/,
  ],
])('a function that %s throws a ToolError', async (_, source, options, message) => {
  const error = await invokeFunction(source, options).catch((caughtError) => caughtError);
  expect(error).toBeInstanceOf(ToolError);
  expect(error.message).toMatch(message);
});

test.each([
  ['throws', 'throw new Error("no");', {}, /^Error: no$/],
  ['is killed', 'process.kill(process.pid, "SIGKILL");', {}, /SIGKILL/],
  ['exceeds its timeout', 'for (;;);', { timeoutMs: 300 }, /timed out after 0.3s/],
  ['returns an oversized result', 'return "x".repeat(2e7);', {}, /6 MB/],
])('the outcome of a function that %s is unknown', async (_, body, options, message) => {
  const error = await invokeFunction(`export function handler() { ${body} }`, options).catch(
    (caughtError) => caughtError,
  );
  expect(error).toMatchObject({ name: 'Error', message: expect.stringMatching(message) });
});

test('the abort signal kills a function and its descendants', async () => {
  const { source, connectPromise } = await createBusyLoopHandler();
  const controller = new AbortController();
  const call = invokeFunction(source, { signal: controller.signal });
  const { closePromise } = await connectPromise;
  controller.abort();
  await expect(call).rejects.toThrow('stopped');
  await closePromise;
});

test('a function and its descendants exit when the parent receives SIGKILL', async () => {
  const { source, connectPromise } = await createBusyLoopHandler();
  const contents = `import { createLocalFunctions } from './lib/runtime/local/functions.ts';
    createLocalFunctions({ assetsDirectory: process.cwd(), env: process.env, log() {} })
      .invoke(${JSON.stringify(requirement)}, {}, new AbortController().signal);`;
  const { code } = bundleModule({ stdin: { contents, resolveDir: getPackagePath() } });
  const cwd = createTempDirectory({ 'a/index.mjs': source, 'parent.mjs': code });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(getPackagePath(), join(cwd, 'node_modules/stepagent'));

  const parent = spawn(process.execPath, ['parent.mjs'], { cwd, env: process.env, stdio: 'ignore' });
  const { closePromise } = await connectPromise;
  parent.kill('SIGKILL');
  await expect(closePromise).resolves.toEqual([]);
});
