import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterEach } from '@jest/globals';
import { createTempDirectory } from './files.ts';

export const REPOSITORY_ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI_PATH = join(REPOSITORY_ROOT, 'dist/stepagent.js');

const children = [];
afterEach(() => {
  for (const child of children.splice(0)) child.kill('SIGKILL');
});

/** Spawns `command`. The returned promise of its exit result also exposes the `child` process and its output so far. */
export function spawnProcess(command, args, { cwd, env, stdin = '' } = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
  children.push(child);
  if (stdin !== null) child.stdin.end(stdin);
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'])
    child[stream].setEncoding('utf8').on('data', (text) => Object.assign(output, { [stream]: output[stream] + text }));
  const completion = once(child, 'close').then(([code]) => ({
    code,
    ...output,
    parseStdout: () => JSON.parse(output.stdout),
  }));
  return Object.assign(completion, { child, currentOutput: output });
}

/**
 * Creates a project directory, in which `runCli(...args)` runs the built CLI. If the last argument is an object, it
 * sets `env` and `stdin`.
 */
export function createCliProject(files) {
  const directory = createTempDirectory(files);
  const runCli = (...args) => {
    const options = typeof args.at(-1) === 'object' ? args.pop() : {};
    return spawnProcess(process.execPath, [CLI_PATH, ...args], { cwd: directory, ...options });
  };
  return { directory, runCli };
}
