import { randomUUID } from 'node:crypto';
import { BedrockRuntimeClient } from '@aws-sdk/client-bedrock-runtime';
import { ChatBedrockConverse } from '@langchain/aws';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { createAgent, tool } from 'langchain';
import { BEDROCK_MODEL, MAX_STEPS, SYSTEM_PROMPT } from '../workloads/tools.mjs';
import { createTools } from './shared.mjs';

export function createLangGraphAgent({ url, modelUrl }, { toText = JSON.stringify, ...options }) {
  // ChatBedrockConverse ignores `clientOptions.endpoint`, so it receives a configured client.
  const client = new BedrockRuntimeClient({ endpoint: modelUrl, requestHandler: new NodeHttpHandler() });
  const agent = createAgent({
    model: new ChatBedrockConverse({ model: BEDROCK_MODEL, client }),
    systemPrompt: SYSTEM_PROMPT,
    tools: createTools(url).map(({ fetchPage, ...spec }) =>
      tool(async (input) => toText(await fetchPage(input)), spec),
    ),
    ...options,
  });
  return async (content) => {
    const config = { configurable: { thread_id: randomUUID() }, recursionLimit: MAX_STEPS * 4 };
    const { messages } = await agent.invoke({ messages: [{ role: 'user', content }] }, config);
    return messages.at(-1).text;
  };
}
