import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import { compileFile } from '../../lib/compiler/index.ts';
import { computeRunId, startRun } from '../../lib/engine/lifecycle/submit.ts';
import { startScriptedModel } from '../../lib/testing/index.ts';
import { deployAgent, MODEL } from './agent.ts';

// The runtime closes only the models of agents that the workflow's steps name.
const scriptedModels = [];
afterAll(() => Promise.all(scriptedModels.map((model) => model.close())));

/** Deploys a workflow on the local runtime. Each value of `agents` is a definition with an extra `script` key. */
export async function deployWorkflow(definition, { agents = {}, files, ...options } = {}) {
  const agentEntries = Object.entries(agents);
  const agentFiles = agentEntries.map(([name, { script: _, ...agent }]) => [
    `${name}.json`,
    { model: MODEL, task: 'Do: {{input}}', ...agent },
  ]);
  const host = await deployAgent(
    {},
    { ...options, files: { 'flow.json': definition, ...Object.fromEntries(agentFiles), ...files } },
  );
  const origin = { file: join(host.directory, 'flow.json') };
  const compiledWorkflow = compileFile(origin.file);
  const models = Object.fromEntries(
    await Promise.all(agentEntries.map(async ([name, { script }]) => [name, await startScriptedModel(script)])),
  );
  scriptedModels.push(...Object.values(models));
  const deployedDefinition = host.runtime.deployments.set(origin, compiledWorkflow, (name) => models[name]);

  const submitRun = async ({ input = {}, context = {}, key, ...rest } = {}) => {
    const id = computeRunId('local', 'flow', key);
    await startRun(host.runtime, deployedDefinition, { id, caller: 'local', input, context, ...rest });
    return id;
  };
  return {
    ...host,
    origin,
    models,
    submitRun,
    runUntilEndOrPause: async (request) => host.waitForEndOrPause(await submitRun(request)),
  };
}
