import type {
  ChatCompletionCreateParams,
  ChatCompletionFunctionTool,
  ChatCompletionMessageFunctionToolCall,
  ChatCompletionMessageParam,
} from 'openai/resources/chat/completions';
import { type JsonSchema, stringifyJson } from '../../core/util/json.ts';
import type { ScriptedAnswer } from '../answer.ts';
import {
  type Conversation,
  type ConversationBlock,
  type ConversationTurn,
  createToolBlock,
  getLastToolName,
  joinTextBlocks,
  mergeAdjacentTurns,
  parseJsonOrText,
} from '../conversation.ts';
import {
  findInvalidCallId,
  findInvalidToolName,
  findResultAfterText,
  type RequestViolation,
} from '../request-validation.ts';
import { getEpochSeconds, isSystemRole, openAiService, readContent, readServiceTier } from './openai.ts';
import { createEventStreamResponse, splitIntoWords, type WireProtocol, type WireResponse } from './protocol.ts';

const STOP_REASONS = { done: 'stop', calls: 'tool_calls', truncated: 'length', refused: 'stop' };

export const chatProtocol: WireProtocol<ChatCompletionCreateParams> = {
  ...openAiService,
  name: 'chat',
  path: /^\/v1\/chat\/completions$/,
  parseRequest,
  findViolation: (conversation, body) =>
    body.messages.map(findMessageViolation).find(Boolean) ??
    findInvalidCallId(conversation, /^.{1,40}$/) ??
    findInvalidToolName(conversation) ??
    findResultAfterText(conversation),
  buildResponseBody,
  buildStreamResponse,
};

function parseRequest(body: ChatCompletionCreateParams): Conversation {
  const { messages, tool_choice: choice, response_format: format } = body;
  const tools = ((body.tools ?? []) as ChatCompletionFunctionTool[]).map(({ function: tool }) =>
    createToolBlock(tool.name, tool.description, tool.parameters),
  );
  const forcedToolName = typeof choice === 'object' && choice.type === 'function' ? choice.function.name : undefined;
  return {
    model: body.model,
    stream: Boolean(body.stream),
    serviceTier: readServiceTier(body.service_tier),
    tools,
    system: messages.filter(({ role }) => isSystemRole(role)).flatMap(({ content }) => readContent(content)),
    turns: mergeAdjacentTurns(messages.filter(({ role }) => !isSystemRole(role)).map(readMessage)),
    forcedTool: choice === 'required' ? getLastToolName(tools) : forcedToolName,
    schema: format?.type === 'json_schema' ? (format.json_schema.schema as JsonSchema) : undefined,
  };
}

function readMessage(message: ChatCompletionMessageParam): ConversationTurn {
  const blocks = readContent(message.content);
  if (message.role === 'tool') {
    const result: ConversationBlock = {
      type: 'result',
      id: message.tool_call_id,
      text: joinTextBlocks(blocks),
      isError: false,
    };
    return { role: 'user', blocks: [result] };
  }
  if (message.role !== 'assistant') return { role: 'user', blocks };
  for (const { id, function: call } of (message.tool_calls ?? []) as ChatCompletionMessageFunctionToolCall[]) {
    blocks.push({ type: 'call', id, name: call.name, input: parseJsonOrText(call.arguments) });
  }
  return { role: 'assistant', blocks };
}

function findMessageViolation(message: ChatCompletionMessageParam, index: number): RequestViolation {
  const { tool_calls: calls, refusal } = message.role === 'assistant' ? message : {};
  if (calls?.length === 0) return `messages[${index}].tool_calls is an empty array.`;
  if (calls?.some((call) => call.type === 'function' && typeof call.function.arguments !== 'string')) {
    return `The arguments in messages[${index}].tool_calls must be a string.`;
  }
  const hasContent = typeof message.content === 'string' || message.content?.length;
  return hasContent || calls || refusal ? undefined : `The content of messages[${index}] is empty.`;
}

/** Reasoning is sent unsigned in `reasoning_content`, as compatible servers do. */
function getFieldName(type: 'text' | 'reasoning', { stop: stopReason }: ScriptedAnswer): string {
  if (type === 'reasoning') return 'reasoning_content';
  return stopReason === 'refused' ? 'refusal' : 'content';
}

function buildToolCalls({ parts }: ScriptedAnswer): ChatCompletionMessageFunctionToolCall[] {
  return parts
    .filter((part) => part.type === 'call')
    .map(({ id, name, text }) => ({ id: `call_${id}`, type: 'function', function: { name, arguments: text } }));
}

function buildEnvelope({ id, model, serviceTier }: ScriptedAnswer, object: string, fields: object): object {
  return { id: `chatcmpl-${id}`, object, created: getEpochSeconds(), model, service_tier: serviceTier, ...fields };
}

function formatUsage({ usage }: ScriptedAnswer): object {
  return {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
    completion_tokens_details: { reasoning_tokens: usage.reasoning },
  };
}

function buildResponseBody(answer: ScriptedAnswer): object {
  const message: Record<string, unknown> = { role: 'assistant', content: null, refusal: null };
  for (const { type, text } of answer.parts) if (type !== 'call') message[getFieldName(type, answer)] = text;
  const calls = buildToolCalls(answer);
  if (calls.length > 0) message.tool_calls = calls;
  const choices = [{ index: 0, message, finish_reason: STOP_REASONS[answer.stop] }];
  return buildEnvelope(answer, 'chat.completion', { choices, usage: formatUsage(answer) });
}

function buildStreamResponse(answer: ScriptedAnswer, body: ChatCompletionCreateParams): WireResponse {
  const deltas = [
    { role: 'assistant' },
    ...answer.parts.flatMap(({ type, text }) =>
      type === 'call' ? [] : splitIntoWords(text).map((word) => ({ [getFieldName(type, answer)]: word })),
    ),
    ...buildToolCalls(answer).flatMap((call, index) => [
      { tool_calls: [{ ...call, index, function: { ...call.function, arguments: '' } }] },
      ...splitIntoWords(call.function.arguments).map((word) => ({
        tool_calls: [{ index, function: { arguments: word } }],
      })),
    ]),
  ];
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason: STOP_REASONS[answer.stop] }] },
    ...(body.stream_options?.include_usage ? [{ choices: [], usage: formatUsage(answer) }] : []),
  ];
  const data = chunks.map((chunk) => stringifyJson(buildEnvelope(answer, 'chat.completion.chunk', chunk)));
  return createEventStreamResponse([...data, '[DONE]'].map((line) => `data: ${line}`));
}
