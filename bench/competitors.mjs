import { HostedFunction } from './harness/function.mjs';
import { deployStack } from './harness/stack.mjs';
import { sumValues } from './harness/statistics.mjs';
import { bundlePeer } from './harness/workspace.mjs';
import { createScript } from './workloads/script.mjs';
import {
  BEDROCK_MODEL,
  LARGE_RESULT_TOOL_NAME,
  MAX_STEPS,
  OPENAI_MODEL,
  PAGE_DESCRIPTION,
  SYSTEM_PROMPT,
  TOOL_DESCRIPTIONS,
} from './workloads/tools.mjs';

/** Creates Stepagent's agent definition. Only `maxSteps` differs from the defaults. */
export function createDefinition(url) {
  const parameters = {
    type: 'object',
    properties: { page: { type: 'number', description: PAGE_DESCRIPTION } },
    required: ['page'],
  };
  const tools = Object.entries(TOOL_DESCRIPTIONS).map(([name, description]) => [
    name,
    { type: 'http', url: `${url}/tools/${name}`, allowPrivate: true, description, parameters },
  ]);
  return {
    model: `bedrock/${BEDROCK_MODEL}`,
    system: SYSTEM_PROMPT,
    task: '{{input.task}}',
    tools: Object.fromEntries(tools),
    limits: { maxSteps: MAX_STEPS },
  };
}

// A competitor's `deploy` returns `functions`, `modelFunction` (the one that calls the model) and `runTask(task)`, which
// resolves to `{ text }`.

function defineStepagent(name, getOverrides = () => ({})) {
  async function deployStepagent(harness) {
    const stack = deployStack(harness, { ...createDefinition(harness.cloud.url), ...getOverrides(harness) });
    async function runTask(task) {
      const { output, transitionCount } = await stack.runStateMachine({ input: { task } });
      return { text: output.text, transitionCount };
    }
    return { ...stack, modelFunction: stack.getHandler('think'), runTask };
  }
  return { name, isStepagent: true, deploy: deployStepagent };
}

function definePeer(name, entryName, peerOptions) {
  async function deployPeer({ directory, cloud, model }) {
    const modelFunction = new HostedFunction({ file: await bundlePeer(directory, entryName) });
    const settings = { url: cloud.url, modelUrl: model.url, ...peerOptions };
    return {
      functions: { modelFunction },
      modelFunction,
      runTask: async (task) => ({ text: await modelFunction.invoke({ task, settings }) }),
    };
  }
  return { name, deploy: deployPeer };
}

export const STEPAGENT = defineStepagent('Stepagent');
export const STEPAGENT_EXPRESS = defineStepagent('Stepagent, express', () => ({ mode: 'express' }));
export const STEPAGENT_QUERYABLE = defineStepagent('Stepagent, queryable', ({ cloud }) => {
  const { tools } = createDefinition(cloud.url);
  return { tools: { ...tools, [LARGE_RESULT_TOOL_NAME]: { ...tools[LARGE_RESULT_TOOL_NAME], queryable: true } } };
});
export const STEPAGENT_OPENAI = defineStepagent('Stepagent on OpenAI', ({ model }) => ({
  model: { id: `openai/${OPENAI_MODEL}`, baseUrl: `${model.url}/v1` },
}));
export const AI_SDK = definePeer('AI SDK', 'ai-sdk');
export const AI_SDK_CACHED = definePeer('AI SDK, cache points', 'ai-sdk', { isTuned: true });
export const AI_SDK_CODE = definePeer('AI SDK, cache points and code mode', 'ai-sdk-code', { isTuned: true });
export const STRANDS = definePeer('Strands', 'strands');
export const STRANDS_TUNED = definePeer('Strands, cache points and context manager', 'strands', { isTuned: true });
export const LANGGRAPH = definePeer('LangGraph', 'langgraph');
export const LANGGRAPH_DELTA = definePeer('LangGraph, delta', 'langgraph', { isDelta: true });
export const LANGGRAPH_FILES = definePeer('LangGraph, cache points and deepagents files', 'langgraph-files');
export const OPENAI_AGENTS = definePeer('OpenAI Agents on OpenAI', 'openai-agents');

export const sumFunctionMetric = ({ functions }, key) =>
  sumValues(Object.values(functions).map((hostedFunction) => hostedFunction[key]));
export const stopFunctions = ({ functions }) =>
  Promise.all(Object.values(functions).map((hostedFunction) => hostedFunction.stop()));

/** Runs `scenario`. `failureReason` is set if the run failed or its answer is wrong. */
export async function attemptScenario({ model }, deployment, scenario) {
  const modelCalls = model.setScript(createScript(scenario));
  const cpuMsBefore = sumFunctionMetric(deployment, 'cpuMs');
  const { text, transitionCount, error } = await deployment.runTask(scenario.task).catch((error) => ({ error }));
  const answerError = text?.trim() === scenario.expected ? undefined : 'wrong answer';
  const failureReason = error ? `failed: ${error.message.split('\n')[0].slice(0, 120)}` : answerError;
  return {
    modelCalls,
    transitionCount,
    failureReason,
    hasEnded: !error,
    cpuMs: sumFunctionMetric(deployment, 'cpuMs') - cpuMsBefore,
  };
}

/**
 * Like `attemptScenario`, but throws if the run fails or Stepagent's answer is wrong, which invalidates its metrics.
 */
export async function completeScenario(harness, deployment, scenario) {
  const outcome = await attemptScenario(harness, deployment, scenario);
  if (!outcome.hasEnded || (outcome.failureReason && deployment.isStepagent))
    throw new Error(`${deployment.name}, ${scenario.title}: ${outcome.failureReason}`);
  return outcome;
}
