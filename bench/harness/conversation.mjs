// Competitors that run any agent `{ system, tools, isInteractive, prefetch }`. A competitor's `deploy(harness, agent,
// toolsUrl)` returns `functions` and `converse(userTexts, input)`.
import { stopFunctions } from '../competitors.mjs';
import { BEDROCK_MODEL, MAX_STEPS } from '../workloads/tools.mjs';
import { HostedFunction } from './function.mjs';
import { deployStack } from './stack.mjs';
import { startToolService } from './tool-service.mjs';
import { bundlePeer } from './workspace.mjs';

const DEFAULT_SETTINGS = { provider: 'bedrock', modelId: BEDROCK_MODEL };

/**
 * Deploys `agent` on `competitor`, with its own model and tools, so that competitors can run concurrently.
 * `run(script, userTexts, input)` returns the model calls of one run. `script` has the model's `getReply`, the tools'
 * `getOutput`, and `assertComplete`, which checks the final text.
 */
export async function openConversations(harness, competitor, agent) {
  let currentScript;
  const model = await harness.startModel();
  const toolService = await startToolService((tool, input) => currentScript.getOutput(tool, input));
  const deployment = await competitor.deploy({ ...harness, model }, agent, toolService.url);
  return {
    async run(script, userTexts, input) {
      currentScript = script;
      const modelCalls = model.setScript(script.getReply);
      script.assertComplete(await deployment.converse(userTexts, input));
      return modelCalls;
    },
    async [Symbol.asyncDispose]() {
      await stopFunctions(deployment);
      toolService.close();
      await model.close();
    },
  };
}

/** Stepagent's bundled handlers. Of the limits, only `maxSteps` differs from the default. */
export function defineStepagent(name, overrides) {
  const settings = { ...DEFAULT_SETTINGS, ...overrides };
  const { provider, modelId, serviceTier } = settings;
  function deployAgent(harness, { system, tools, isInteractive, prefetch }, toolsUrl) {
    const httpTools = tools.map(({ name, ...tool }) => [
      name,
      { type: 'http', method: 'POST', url: `${toolsUrl}/${name}`, allowPrivate: true, ...tool },
    ]);
    const baseUrl = provider === 'openai' ? `${harness.model.url}/v1` : undefined;
    const stack = deployStack(harness, {
      model: { id: `${provider}/${modelId}`, baseUrl, serviceTier },
      system,
      task: '{{input.task}}',
      interactive: isInteractive,
      tools: Object.fromEntries(httpTools),
      prefetch,
      limits: { maxSteps: MAX_STEPS },
    });
    return { functions: stack.functions, converse: (userTexts, input) => runConversation(stack, userTexts, input) };
  }
  return { name, settings, isStepagent: true, deploy: deployAgent };
}

/** Approves every write. Returns the last reply's text, or undefined if the run waits for a further message. */
async function runConversation(stack, [task, ...unsentTexts], input) {
  const user = stack.getHandler('user', 'harness');
  const { promise: waitingPromise, resolve: reportWaiting } = Promise.withResolvers();
  const abortController = new AbortController();
  const stateHandlers = {
    'Wait for approval': ({ Payload: { runId } }) => user.invoke({ runId }),
    'Wait for reply': ({ Payload: { runId } }) =>
      unsentTexts.length > 0 ? user.invoke({ runId, text: unsentTexts.shift() }) : new Promise(() => reportWaiting()),
  };
  const execution = stack.runStateMachine({ input: { task, ...input } }, undefined, {
    stateHandlers,
    signal: abortController.signal,
  });
  try {
    return await Promise.race([execution.then(({ output }) => output.text), waitingPromise]);
  } finally {
    abortController.abort();
  }
}

/** A peer in `peers/conversation/`. */
export function definePeer(name, entryName, overrides) {
  const settings = { ...DEFAULT_SETTINGS, ...overrides };
  async function deployPeer({ directory, model }, agent, toolsUrl) {
    const modelFunction = new HostedFunction({ file: await bundlePeer(directory, `conversation/${entryName}`) });
    const event = { agent, settings: { ...settings, modelUrl: model.url, toolsUrl } };
    return {
      functions: { modelFunction },
      converse: (userTexts, input) => modelFunction.invoke({ ...event, userTexts, input }),
    };
  }
  return { name, settings, deploy: deployPeer };
}
