import { execFile, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ISOLATED_ENV } from './workspace.mjs';

/** Creates a project directory with `files`, in which to run commands. Content other than bytes is saved as JSON. */
export function createProject(workspaceDirectory, files = {}) {
  const cwd = mkdtempSync(join(workspaceDirectory, 'project-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content instanceof Uint8Array ? content : JSON.stringify(content));
  }
  const getSpawnOptions = (env) => ({ cwd, env: { ...ISOLATED_ENV, ...env }, maxBuffer: 2 ** 28 });
  const cliPath = join(workspaceDirectory, 'dist/stepagent.js');

  async function runNode(args, env) {
    const startedAt = performance.now();
    const { stdout } = await promisify(execFile)(process.execPath, args, getSpawnOptions(env));
    return { durationMs: performance.now() - startedAt, stdout };
  }
  return {
    cwd,
    cliPath,
    getSpawnOptions,
    runNode,
    runCli: (...args) => runNode([cliPath, ...args]),
    spawnCli: (args, env) =>
      spawn(process.execPath, [cliPath, ...args], { ...getSpawnOptions(env), stdio: ['ignore', 'pipe', 'ignore'] }),
  };
}
