import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { compileAgent } from '../../../lib/compiler/index.ts';
import { buildLogPattern } from '../../../lib/core/masking/log-pattern.ts';
import { createLocalFunctions } from '../../../lib/runtime/local/functions.ts';
import { createTempDirectory } from '../../support/files.ts';

/** Compiles one tool in a directory that contains `files`. Returns the tool, its function requirement and its asset. */
export function compileTool(definition, files) {
  const { manifest, assets } = compileAgent(
    { model: 'bedrock/us.anthropic.claude-sonnet-5', task: 'Go.', tools: { tool: definition } },
    { directory: createTempDirectory(files), name: 'test' },
  );
  const tool = manifest.tools.find(({ name }) => name === 'tool');
  const requirement = tool.needs.find(({ kind }) => kind === 'function');
  return { tool, requirement, asset: assets.find(({ hash }) => hash === requirement?.asset) };
}

export function getCompileErrorMessage(definition, files) {
  try {
    compileTool(definition, files);
    return 'No compile error was thrown.';
  } catch (error) {
    return error.message;
  }
}

/** Invokes a code tool's package directly, to get its log and response before the engine masks them. */
export async function invokePackage(toolOptions, files, secrets = {}) {
  const { requirement, asset } = compileTool({ type: 'code', ...toolOptions }, files);
  const assetsDirectory = createTempDirectory();
  mkdirSync(join(assetsDirectory, asset.hash));
  asset.writeTo(join(assetsDirectory, asset.hash), 'local');

  const lines = [];
  const functions = createLocalFunctions({ assetsDirectory, env: process.env, log: (line) => lines.push(line) });
  const event = { args: {}, context: {}, env: secrets, logPattern: buildLogPattern(Object.values(secrets)) };
  const response = await functions.invoke(requirement, event, new AbortController().signal);
  return { response, log: lines.join('\n') };
}

/** Returns a package's output when it runs as on Lambda, where no parent process masks that output. */
export function readPackageLog(file, source, secret) {
  const { requirement, asset } = compileTool({ type: 'code', file }, { [file]: source });
  const cwd = createTempDirectory();
  asset.writeTo(cwd, 'local');
  const event = JSON.stringify({ args: {}, context: {}, env: { KEY: secret }, logPattern: buildLogPattern([secret]) });
  const [command, ...args] =
    requirement.runtime === 'node'
      ? [process.execPath, '-e', 'import("./index.mjs").then((m) => m.handler(JSON.parse(process.argv[1])))']
      : ['python3', '-B', '-c', 'import json, sys, stepagent_wrapper as w; w.handler(json.loads(sys.argv[1]), None)'];
  const { stdout, stderr } = spawnSync(command, [...args, event], { cwd, encoding: 'utf8' });
  return `${stdout}${stderr}`.trim().split('\n').sort();
}
