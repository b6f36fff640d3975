import type { ContentBlockParam, MessageCreateParams, Tool } from '@anthropic-ai/sdk/resources/messages';
import type { Json, JsonSchema } from '../../core/util/json.ts';
import type { AnswerPart, ScriptedAnswer } from '../answer.ts';
import { createAttachmentBlock, findFileLimitViolation, listImageBlocks } from '../attachments.ts';
import {
  type Conversation,
  type ConversationBlock,
  createToolBlock,
  getLastToolName,
  joinTextBlocks,
  mergeAdjacentTurns,
  parseJsonOrText,
} from '../conversation.ts';
import { findClaudeViolation, findRemovedParameter } from '../model-rules.ts';
import { findBlockViolation, findEmptyContent, findInvalidCallId, findInvalidToolName } from '../request-validation.ts';
import type { ScriptedError } from '../script.ts';
import {
  createEventStreamResponse,
  createJsonWireResponse,
  formatNamedEvent,
  type ServerEvent,
  splitIntoWords,
  type WireProtocol,
  type WireResponse,
} from './protocol.ts';

const STOP_REASONS = { done: 'end_turn', calls: 'tool_use', truncated: 'max_tokens', refused: 'refusal' };

const ERROR_RESPONSES: Record<ScriptedError, Parameters<typeof createErrorResponse>> = {
  throttled: [429, 'rate_limit_error', 'This request would exceed the rate limit for your organization.'],
  unavailable: [529, 'overloaded_error', 'Overloaded'],
  no_capacity: [529, 'overloaded_error', 'Overloaded'],
  auth: [401, 'authentication_error', 'invalid x-api-key'],
  access: [403, 'permission_error', 'Your API key does not have permission to use the specified resource.'],
  quota: [400, 'invalid_request_error', 'Your credit balance is too low to access the Anthropic API.'],
  context_full: [400, 'invalid_request_error', 'prompt is too long: 200001 tokens > 200000 maximum'],
};

export const anthropicProtocol: WireProtocol<MessageCreateParams> = {
  name: 'anthropic',
  path: /^\/v1\/messages$/,
  caching: 'marked',
  parseRequest,
  findViolation: (conversation, body, headers) =>
    findRemovedParameter(body, headers['anthropic-version']) ??
    findClaudeViolation(conversation) ??
    (body.max_tokens ? undefined : 'max_tokens: Field required') ??
    findEmptyContent(body.messages) ??
    findInvalidCallId(conversation, /^[a-zA-Z0-9_-]+$/) ??
    findInvalidToolName(conversation, /^[a-zA-Z0-9_-]{1,128}$/) ??
    findFileLimitViolation('images', listImageBlocks(conversation), 100, 3.75 * 1024 * 1024) ??
    findBlockViolation(conversation, body.thinking?.type),
  buildResponseBody,
  buildStreamResponse,
  buildRejection: (message) => createErrorResponse(400, 'invalid_request_error', message),
  buildErrorResponse: (error) => createErrorResponse(...ERROR_RESPONSES[error]),
};

function createErrorResponse(status: number, type: string, message: string): WireResponse {
  return createJsonWireResponse(status, { type: 'error', error: { type, message } });
}

function parseRequest(body: MessageCreateParams): Conversation {
  const tools = ((body.tools ?? []) as Tool[]).flatMap((tool) => [
    createToolBlock(tool.name, tool.description, tool.input_schema),
    ...readCachePoint(tool),
  ]);
  const turns = mergeAdjacentTurns(
    body.messages.map(({ role, content }) => ({
      role: role === 'assistant' ? role : 'user',
      blocks: readContent(content),
    })),
  );
  turns.at(-1)?.blocks.push(...readCachePoint(body));
  const choice = body.tool_choice;
  const anyToolName = choice?.type === 'any' ? getLastToolName(tools) : undefined;
  return {
    model: body.model,
    stream: Boolean(body.stream),
    serviceTier: body.service_tier && (body.service_tier === 'auto' ? 'priority' : 'default'),
    tools,
    system: readContent(body.system || []),
    turns,
    forcedTool: choice?.type === 'tool' ? choice.name : anyToolName,
    schema: body.output_config?.format?.schema as JsonSchema | undefined,
  };
}

function readCachePoint(requestPart: object): ConversationBlock[] {
  const { cache_control: cacheControl } = requestPart as Pick<Tool, 'cache_control'>;
  return cacheControl ? [{ type: 'cachePoint', ttl: cacheControl.ttl }] : [];
}

function readContent(content: string | ContentBlockParam[]): ConversationBlock[] {
  if (typeof content === 'string') return [{ type: 'text', text: content }];
  return content.flatMap((block) => [readBlock(block), ...readCachePoint(block)]);
}

function readBlock(block: ContentBlockParam): ConversationBlock {
  switch (block.type) {
    case 'text':
      return { type: 'text', text: block.text };
    case 'thinking':
      return { type: 'reasoning', text: block.thinking, signature: block.signature ?? '' };
    case 'tool_use':
      return { type: 'call', id: block.id, name: block.name, input: block.input as Json };
    case 'tool_result': {
      const text = joinTextBlocks(readContent((block.content ?? []) as string | ContentBlockParam[]));
      return { type: 'result', id: block.tool_use_id, text, isError: Boolean(block.is_error) };
    }
    default: {
      const { source } = block as { source?: { type: string; media_type: string; data: string } };
      return source?.type === 'base64'
        ? createAttachmentBlock(source.media_type, source.data)
        : createAttachmentBlock('', '');
    }
  }
}

function buildResponseBody({ id, model, parts, stop: stopReason, usage, serviceTier }: ScriptedAnswer): object {
  return {
    id: `msg_${id}`,
    type: 'message',
    role: 'assistant',
    model,
    content: parts.map(serializeBlock),
    stop_reason: STOP_REASONS[stopReason],
    stop_sequence: null,
    usage: {
      ...formatUsage(usage),
      cache_creation: {
        ephemeral_5m_input_tokens: usage.cacheWrite - usage.oneHourCacheWrite,
        ephemeral_1h_input_tokens: usage.oneHourCacheWrite,
      },
      service_tier: serviceTier === 'default' ? 'standard' : serviceTier,
    },
  };
}

function formatUsage({
  uncached: uncachedTokens,
  output: outputTokens,
  cacheRead: cacheReadTokens,
  cacheWrite: cacheWriteTokens,
}: ScriptedAnswer['usage']): object {
  return {
    input_tokens: uncachedTokens,
    output_tokens: outputTokens,
    cache_read_input_tokens: cacheReadTokens,
    cache_creation_input_tokens: cacheWriteTokens,
  };
}

function serializeBlock(part: AnswerPart): object {
  if (part.type === 'text') return { type: 'text', text: part.text };
  if (part.type === 'reasoning') return { type: 'thinking', thinking: part.text, signature: part.signature };
  return { type: 'tool_use', id: `toolu_${part.id}`, name: part.name, input: parseJsonOrText(part.text) };
}

function buildStreamResponse(answer: ScriptedAnswer): WireResponse {
  const { parts, stop: stopReason, usage } = answer;
  const initialMessage = buildResponseBody({ ...answer, parts: [], usage: { ...usage, output: 0 } });
  const events: ServerEvent[] = [
    { type: 'message_start', message: { ...initialMessage, stop_reason: null } },
    ...parts.flatMap(buildBlockEvents),
    {
      type: 'message_delta',
      delta: { stop_reason: STOP_REASONS[stopReason], stop_sequence: null },
      usage: formatUsage(usage),
    },
    { type: 'message_stop' },
  ];
  return createEventStreamResponse(events.map(formatNamedEvent));
}

function buildBlockEvents(part: AnswerPart, index: number): ServerEvent[] {
  const emptyPart = { ...part, text: part.type === 'call' ? '{}' : '', signature: '' };
  return [
    { type: 'content_block_start', index, content_block: serializeBlock(emptyPart) },
    ...buildDeltas(part).map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
}

function buildDeltas(part: AnswerPart): object[] {
  const words = splitIntoWords(part.text);
  if (part.type === 'text') return words.map((text) => ({ type: 'text_delta', text }));
  if (part.type === 'call') return words.map((word) => ({ type: 'input_json_delta', partial_json: word }));
  return [
    ...words.map((thinking) => ({ type: 'thinking_delta', thinking })),
    { type: 'signature_delta', signature: part.signature },
  ];
}
