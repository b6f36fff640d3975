import { NodeHttpHandler } from '@smithy/node-http-handler';
import { Agent, BedrockModel, tool } from '@strands-agents/sdk';
import { BEDROCK_MODEL, SYSTEM_PROMPT } from '../workloads/tools.mjs';
import { createHandler, createTools } from './shared.mjs';

export const handler = createHandler(({ url, modelUrl, isTuned }) => {
  const model = new BedrockModel({
    modelId: BEDROCK_MODEL,
    clientConfig: { endpoint: modelUrl, requestHandler: new NodeHttpHandler() },
    ...(isTuned && { cacheConfig: { strategy: 'auto' } }),
  });
  const tools = createTools(url).map(({ name, description, schema, fetchPage }) =>
    tool({ name, description, inputSchema: schema, callback: fetchPage }),
  );
  const settings = {
    model,
    tools,
    systemPrompt: SYSTEM_PROMPT,
    printer: false,
    ...(isTuned && { contextManager: 'auto' }),
  };
  // An agent contains its conversation, so each run has its own.
  return async (task) => String(await new Agent(settings).invoke(task));
});
