import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createOpenAI } from '@ai-sdk/openai';
import { generateText, isStepCount, jsonSchema, tool } from 'ai';
import { MAX_STEPS } from '../../workloads/tools.mjs';
import { addCachePoint, CACHE_POINT } from '../ai-sdk-cache.mjs';
import { callTool } from './shared.mjs';

const PROVIDERS = {
  bedrock: (url) => createAmazonBedrock({ baseURL: url }),
  openai: (url) => createOpenAI({ baseURL: `${url}/v1`, apiKey: 'scripted' }),
};

export async function handler({ agent, userTexts, input, settings }) {
  const { provider, modelId, modelUrl, serviceTier, isTuned, shouldPrefetch } = settings;
  const tools = agent.tools.map(({ name, description, parameters }) => [
    name,
    tool({ description, inputSchema: jsonSchema(parameters), execute: (args) => callTool(settings, name, args) }),
  ]);
  const options = {
    model: PROVIDERS[provider](modelUrl)(modelId),
    // By default, the history refers to stored items, which are still billed but could not be counted.
    providerOptions: { openai: { serviceTier, store: false } },
    system: { role: 'system', content: agent.system, providerOptions: isTuned ? CACHE_POINT : undefined },
    tools: Object.fromEntries(tools),
    stopWhen: isStepCount(MAX_STEPS + 1),
    prepareStep: isTuned ? addCachePoint : undefined,
    telemetry: { isEnabled: false },
  };
  const [task, ...laterTexts] = userTexts;
  const firstText = shouldPrefetch ? await appendLookups(settings, task, input.lookups) : task;
  const messages = [];
  let result;
  for (const content of [firstText, ...laterTexts]) {
    messages.push({ role: 'user', content });
    result = await generateText({ ...options, messages });
    messages.push(...result.responseMessages);
  }
  return result.text;
}

/** A hand-written prefetch. */
async function appendLookups(settings, task, lookups) {
  const lines = lookups.map(async ({ tool, input }) => `${tool}: ${await callTool(settings, tool, input)}`);
  return [task, ...(await Promise.all(lines))].join('\n');
}
