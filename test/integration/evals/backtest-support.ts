import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { CLI_PATH, spawnProcess } from '../../support/cli.ts';
import { registerTestCleanup } from './support.ts';

export const VERDICT_OUTPUT = {
  schema: { type: 'object', required: ['verdict'], properties: { verdict: { enum: ['benign', 'malicious'] } } },
};

/** Serves `definitions`, and runs the built CLI in their directory, where it reads the server's stored runs. */
export async function serveProject(definitions, options) {
  const api = await serveApi(definitions, options);
  const directory = dirname(api.dataDirectory);
  const runCli = (args, env) => spawnProcess(process.execPath, [CLI_PATH, ...args], { cwd: directory, env });
  const writeJsonFile = (name, value) => writeFileSync(join(directory, name), JSON.stringify(value));
  const editDefinition = (name, changes) =>
    writeJsonFile(`${name}.yaml`, { ...JSON.parse(readFileSync(join(directory, `${name}.yaml`), 'utf8')), ...changes });
  return {
    ...api,
    directory,
    runCli,
    writeJsonFile,
    editDefinition,
    /** Runs `name` until it ends or waits, and labels the run if `label` is set. */
    async storeRun(name, request, label, comment) {
      const result = await api.admin[definitions[name].steps ? 'runWorkflow' : 'runAgent'](name, request, WAIT_OPTIONS);
      return label ? api.admin.sendFeedback(result.runId, { label, comment }) : result;
    },
    /** Sets the model of agent `name` to a server that replies with `script`, and returns that server's requests. */
    async replaceModel(name, script) {
      const { url, requests } = registerTestCleanup(await startScriptedModel(script));
      editDefinition(name, { model: { id: 'compatible/local', baseUrl: `${url}/v1` } });
      return requests;
    },
    async runBacktest(...args) {
      const { code, stdout, stderr } = await runCli(['backtest', '--json', ...args]);
      if (!stdout) throw new Error(stderr);
      return { code, stderr, ...JSON.parse(stdout) };
    },
  };
}
