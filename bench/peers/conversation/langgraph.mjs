import { BedrockRuntimeClient } from '@aws-sdk/client-bedrock-runtime';
import { ChatBedrockConverse } from '@langchain/aws';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { createFilesystemMiddleware } from 'deepagents';
import { bedrockPromptCachingMiddleware, createAgent, tool } from 'langchain';
import { MAX_STEPS } from '../../workloads/tools.mjs';
import { callTool } from './shared.mjs';

/** Strands' threshold. With the middleware's default of 20,000, few results would be offloaded. */
const MAX_RESULT_TOKENS = 1500;

export async function handler({ agent, userTexts, settings }) {
  // ChatBedrockConverse ignores `clientOptions.endpoint`, so it receives a configured client.
  const client = new BedrockRuntimeClient({ endpoint: settings.modelUrl, requestHandler: new NodeHttpHandler() });
  const graph = createAgent({
    model: new ChatBedrockConverse({ model: settings.modelId, client }),
    systemPrompt: agent.system,
    tools: agent.tools.map(({ name, description, parameters: schema }) =>
      tool((input) => callTool(settings, name, input), { name, description, schema }),
    ),
    middleware: [
      createFilesystemMiddleware({ tools: ['read_file', 'grep'], toolTokenLimitBeforeEvict: MAX_RESULT_TOKENS }),
      bedrockPromptCachingMiddleware(),
    ],
  });
  let state = { messages: [] };
  for (const content of userTexts) {
    const messages = [...state.messages, { role: 'user', content }];
    state = await graph.invoke({ ...state, messages }, { recursionLimit: MAX_STEPS * 4 });
  }
  return state.messages.at(-1).text;
}
