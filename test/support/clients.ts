import Anthropic from '@anthropic-ai/sdk';
import { BedrockRuntimeClient, ConverseCommand, ConverseStreamCommand } from '@aws-sdk/client-bedrock-runtime';
import { afterEach } from '@jest/globals';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import OpenAI from 'openai';
import { startScriptedModel } from '../../lib/testing/index.ts';

const models = [];
afterEach(() => Promise.all(models.splice(0).map((model) => model.close())));

export async function startTestModel(script, options = {}) {
  const model = await startScriptedModel(Array.isArray(script) ? { replies: script } : script, options);
  models.push(model);
  return model;
}

const OBJECT_SCHEMA = { type: 'object' };
const createOpenAiClient = (url) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'none', maxRetries: 0 });
const createAnthropicClient = (url) => new Anthropic({ baseURL: url, apiKey: 'none', maxRetries: 0 });
const createBedrockClient = (endpoint) =>
  new BedrockRuntimeClient({
    endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'none', secretAccessKey: 'none' },
    requestHandler: new NodeHttpHandler(),
    maxAttempts: 1,
  });

/*
 * Each client builds the same kinds of message in its protocol, and sends them with its real SDK. `parseResponse`
 * returns a protocol-independent result, whose `historyMessages` contains the messages to append to the history.
 */

export const bedrockClient = {
  name: 'bedrock',
  createUserMessage: (text) => ({ role: 'user', content: [{ text }] }),
  createCallMessages: (...calls) => [
    {
      role: 'assistant',
      content: calls.map(({ id, name = 'look', input = {} }) => ({ toolUse: { toolUseId: id, name, input } })),
    },
  ],
  createResultMessages: (...results) => [
    { role: 'user', content: results.map(([toolUseId, text]) => ({ toolResult: { toolUseId, content: [{ text }] } })) },
  ],
  buildRequest: (messages, { system = 'Be brief.', tools = ['look'], forcedToolName, schema } = {}) => ({
    modelId: 'arn:aws:bedrock:us-east-1:111122223333:custom-model/m',
    system: [{ text: system }],
    messages,
    toolConfig: {
      tools: tools.map((name) => ({
        toolSpec: { name, description: 'Looks.', inputSchema: { json: schema ?? OBJECT_SCHEMA } },
      })),
      toolChoice: forcedToolName && { tool: { name: forcedToolName } },
    },
    outputConfig:
      schema && !forcedToolName
        ? { textFormat: { type: 'json_schema', structure: { jsonSchema: { schema: JSON.stringify(schema) } } } }
        : undefined,
  }),
  sendRequest: (url, request) => createBedrockClient(url).send(new ConverseCommand(request)),
  async streamRequest(url, request, onText) {
    const blocks = [];
    const response = {};
    for await (const event of (await createBedrockClient(url).send(new ConverseStreamCommand(request))).stream) {
      Object.assign(response, event.messageStop, event.metadata);
      const {
        contentBlockIndex: index,
        start: blockStart,
        delta,
      } = event.contentBlockStart ?? event.contentBlockDelta ?? {};
      if (index === undefined) continue;
      blocks[index] ??= { text: '', ...blockStart };
      blocks[index].text += delta?.text ?? delta?.toolUse?.input ?? delta?.reasoningContent?.text ?? '';
      blocks[index].signature = delta?.reasoningContent?.signature;
      if (delta?.text) onText(delta.text);
    }
    const content = blocks.map(({ text, toolUse, signature }) => {
      if (toolUse) return { toolUse: { ...toolUse, input: JSON.parse(text) } };
      return signature ? { reasoningContent: { reasoningText: { text, signature } } } : { text };
    });
    return { ...response, output: { message: { role: 'assistant', content } } };
  },
  parseResponse: ({ output: { message }, stopReason, usage }) => ({
    historyMessages: [message],
    text: message.content.find((block) => block.text)?.text,
    reasoning: message.content[0]?.reasoningContent?.reasoningText.text,
    calls: message.content.flatMap(({ toolUse: call }) => (call ? { ...call, id: call.toolUseId } : [])),
    stop: stopReason,
    tokens: [usage.inputTokens, usage.cacheReadInputTokens, usage.cacheWriteInputTokens, usage.outputTokens],
  }),
};

export const anthropicClient = {
  name: 'anthropic',
  createUserMessage: (text) => ({ role: 'user', content: [{ type: 'text', text }] }),
  createCallMessages: (...calls) => [
    { role: 'assistant', content: calls.map((call) => ({ type: 'tool_use', name: 'look', input: {}, ...call })) },
  ],
  createResultMessages: (...results) => [
    { role: 'user', content: results.map(([id, content]) => ({ type: 'tool_result', tool_use_id: id, content })) },
  ],
  buildRequest: (messages, { system = 'Be brief.', tools = ['look'], forcedToolName, schema } = {}) => ({
    model: 'm',
    max_tokens: 2000,
    system,
    messages,
    tools: tools.map((name) => ({ name, description: 'Looks.', input_schema: schema ?? OBJECT_SCHEMA })),
    tool_choice: forcedToolName && { type: 'tool', name: forcedToolName },
    output_config: schema && !forcedToolName ? { format: { type: 'json_schema', schema } } : undefined,
  }),
  sendRequest: (url, request) => createAnthropicClient(url).messages.create(request),
  streamRequest: (url, request, onText) =>
    createAnthropicClient(url).messages.stream(request).on('text', onText).finalMessage(),
  parseResponse: ({ content, stop_reason, usage }) => ({
    historyMessages: [{ role: 'assistant', content }],
    text: content.find((block) => block.text)?.text,
    reasoning: content[0]?.thinking,
    calls: content.filter((block) => block.type === 'tool_use'),
    stop: stop_reason,
    tokens: [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens, usage.output_tokens],
  }),
};

function toTokenCounts(
  inputTokens,
  { cached_tokens: cacheReadTokens, cache_write_tokens: cacheWriteTokens },
  outputTokens,
) {
  return [inputTokens - cacheReadTokens - cacheWriteTokens, cacheReadTokens, cacheWriteTokens, outputTokens];
}

export const responsesClient = {
  name: 'responses',
  createUserMessage: (content) => ({ role: 'user', content }),
  createCallMessages: (...calls) =>
    calls.map(({ id, name = 'look' }) => ({ type: 'function_call', call_id: id, name, arguments: '{}' })),
  createResultMessages: (...results) =>
    results.map(([id, output]) => ({ type: 'function_call_output', call_id: id, output })),
  buildRequest: (input, { system = 'Be brief.', tools = ['look'], forcedToolName, schema } = {}) => ({
    model: 'm',
    store: false,
    instructions: system,
    input,
    tools: tools.map((name) => ({
      type: 'function',
      name,
      description: 'Looks.',
      parameters: schema ?? OBJECT_SCHEMA,
    })),
    tool_choice: forcedToolName && { type: 'function', name: forcedToolName },
    text: schema && !forcedToolName ? { format: { type: 'json_schema', name: 'answer', schema } } : undefined,
  }),
  sendRequest: (url, request) => createOpenAiClient(url).responses.create(request),
  streamRequest: (url, request, onText) =>
    createOpenAiClient(url)
      .responses.stream(request)
      .on('response.output_text.delta', ({ delta }) => onText(delta))
      .finalResponse(),
  parseResponse({ output, status, incomplete_details, usage }) {
    const part = output.find((item) => item.type === 'message')?.content[0];
    return {
      historyMessages: output,
      text: part?.text,
      reasoning: output[0]?.summary?.[0].text,
      calls: output.flatMap((item) =>
        item.call_id ? { ...item, id: item.call_id, input: JSON.parse(item.arguments) } : [],
      ),
      stop: part?.refusal ? 'refusal' : (incomplete_details?.reason ?? status),
      tokens: toTokenCounts(usage.input_tokens, usage.input_tokens_details, usage.output_tokens),
    };
  },
};

export const chatCompletionsClient = {
  name: 'chat',
  createUserMessage: responsesClient.createUserMessage,
  createCallMessages: (...calls) => [
    {
      role: 'assistant',
      tool_calls: calls.map(({ id, name = 'look' }) => ({ id, type: 'function', function: { name, arguments: '{}' } })),
    },
  ],
  createResultMessages: (...results) => results.map(([id, content]) => ({ role: 'tool', tool_call_id: id, content })),
  buildRequest: (messages, { system = 'Be brief.', tools = ['look'], forcedToolName, schema } = {}) => ({
    model: 'm',
    messages: [{ role: 'system', content: system }, ...messages],
    tools: tools.map((name) => ({
      type: 'function',
      function: { name, description: 'Looks.', parameters: schema ?? OBJECT_SCHEMA },
    })),
    tool_choice: forcedToolName && { type: 'function', function: { name: forcedToolName } },
    response_format:
      schema && !forcedToolName ? { type: 'json_schema', json_schema: { name: 'answer', schema } } : undefined,
  }),
  sendRequest: (url, request) => createOpenAiClient(url).chat.completions.create(request),
  async streamRequest(url, request, onText) {
    let reasoning = '';
    const completion = await createOpenAiClient(url)
      .chat.completions.stream({ ...request, stream_options: { include_usage: true } })
      .on('content', onText)
      .on('chunk', ({ choices }) => {
        reasoning += choices[0]?.delta.reasoning_content ?? '';
      })
      .finalChatCompletion();
    completion.choices[0].message.reasoning_content = reasoning;
    return completion;
  },
  parseResponse: ({ choices: [{ message, finish_reason }], usage }) => ({
    historyMessages: [message],
    text: message.content ?? undefined,
    reasoning: message.reasoning_content,
    calls: (message.tool_calls ?? []).map(({ id, function: call }) => ({
      id,
      ...call,
      input: JSON.parse(call.arguments),
    })),
    stop: message.refusal ? 'refusal' : finish_reason,
    tokens: toTokenCounts(usage.prompt_tokens, usage.prompt_tokens_details, usage.completion_tokens),
  }),
};

export const clients = [bedrockClient, anthropicClient, responsesClient, chatCompletionsClient];

export async function sendConversation(client, url, messages = [client.createUserMessage('Hello')], options = {}) {
  return client.parseResponse(await client.sendRequest(url, client.buildRequest(messages, options)));
}

/** Resolves to the status, error code and message of the SDK's error, or to 'accepted' if `promise` fulfills. */
export function describeSdkFailure(promise) {
  return promise.then(
    () => 'accepted',
    (error) =>
      `${error.status ?? error.$metadata?.httpStatusCode} ${error.code ?? error.type ?? error.name}: ${error.message}`,
  );
}
