import { NodeHttpHandler } from '@smithy/node-http-handler';
import { Agent, BedrockModel, FunctionTool } from '@strands-agents/sdk';
import { callTool } from './shared.mjs';

export async function handler({ agent, userTexts, settings }) {
  const { modelId, modelUrl, isTuned, hasContextManager } = settings;
  const strandsAgent = new Agent({
    model: new BedrockModel({
      modelId,
      clientConfig: { endpoint: modelUrl, requestHandler: new NodeHttpHandler() },
      ...(isTuned && { cacheConfig: { strategy: 'auto' } }),
    }),
    tools: agent.tools.map(
      ({ name, description, parameters: inputSchema }) =>
        new FunctionTool({ name, description, inputSchema, callback: (input) => callTool(settings, name, input) }),
    ),
    systemPrompt: agent.system,
    printer: false,
    ...(hasContextManager && { contextManager: 'auto' }),
  });
  let result;
  for (const text of userTexts) result = await strandsAgent.invoke(text);
  return String(result);
}
