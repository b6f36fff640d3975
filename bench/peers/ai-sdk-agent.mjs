import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { generateText, isStepCount, tool } from 'ai';
import { BEDROCK_MODEL, MAX_STEPS, SYSTEM_PROMPT } from '../workloads/tools.mjs';
import { addCachePoint } from './ai-sdk-cache.mjs';
import { createTools } from './shared.mjs';

export function createAiSdkAgent({ url, modelUrl, isTuned }, { tools: extraTools, ...options } = {}) {
  const model = createAmazonBedrock({ baseURL: modelUrl })(BEDROCK_MODEL);
  const httpTools = createTools(url).map(({ name, description, schema, fetchPage }) => [
    name,
    tool({ description, inputSchema: schema, execute: fetchPage }),
  ]);
  const settings = {
    model,
    system: SYSTEM_PROMPT,
    tools: { ...Object.fromEntries(httpTools), ...extraTools },
    stopWhen: isStepCount(MAX_STEPS),
    prepareStep: isTuned ? addCachePoint : undefined,
    telemetry: { isEnabled: false },
    ...options,
  };
  return async (prompt) => (await generateText({ ...settings, prompt })).text;
}
