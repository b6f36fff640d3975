import { afterEach } from '@jest/globals';
import { startScriptedModel } from '../../lib/testing/index.ts';
import { deployAgent } from './agent.ts';

const models = [];
afterEach(() => Promise.all(models.splice(0).map((model) => model.close())));

/**
 * Deploys an agent whose model is called over HTTP, so that its runs are not marked scripted and call embedding
 * services. `runToolCalls(steps, request)` runs the agent with one `[tool, input]` call per step, and returns the run's
 * result with the calls' `outputs`.
 */
export async function deployLiveAgent(definition, options) {
  let plannedCalls = [];
  const scriptedModel = await startScriptedModel(({ step }) => {
    const [tool, input] = plannedCalls[step - 1] ?? [];
    return tool ? { calls: [{ tool, input }] } : { text: 'It is settled.' };
  });
  models.push(scriptedModel);
  const model = { id: 'compatible/chat', baseUrl: `${scriptedModel.url}/v1`, price: { input: 0, output: 0 } };
  const agent = await deployAgent({ model, ...definition }, options);
  const runToolCalls = async (steps, request) => {
    plannedCalls = steps;
    const result = await agent.runUntilEndOrPause(request);
    return { ...result, outputs: result.steps.flatMap(({ toolCalls }) => toolCalls.map(({ output }) => output)) };
  };
  return { ...agent, runToolCalls, redeployAgent: (newDefinition) => agent.redeployAgent({ model, ...newDefinition }) };
}
