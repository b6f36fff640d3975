import Anthropic from '@anthropic-ai/sdk';
import type { AssistantPart } from '../../core/messages/messages.ts';
import type { Json } from '../../core/util/json.ts';
import { type Completion, createRefusal, type ModelConnection, type RequestPlan, sortByIndex } from '../adapter.ts';
import { createIncompleteReplyError } from '../errors.ts';
import { joinArgumentFragments } from '../reply/call-arguments.ts';
import { buildMessagesRequest } from './anthropic-request.ts';
import { CLIENT_OPTIONS } from './http.ts';
import { readResponse } from './read-events.ts';

type MessagesResponse = Pick<Anthropic.Message, 'content' | 'stop_reason' | 'stop_details'> & {
  usage?: Partial<Anthropic.Usage>;
};

const STOP_REASONS: Record<string, Completion['stop']> = {
  max_tokens: 'truncated',
  pause_turn: 'truncated',
  refusal: 'refused',
  schema_enforcement_failed: 'malformed',
  model_context_window_exceeded: 'context_full',
};

export async function createCompletion(
  plan: RequestPlan,
  { signal, onDelta, apiKey, scriptedUrl }: ModelConnection,
): Promise<Completion> {
  const baseURL = scriptedUrl ?? plan.config.baseUrl;
  const { messages } = new Anthropic({ ...CLIENT_OPTIONS, baseURL, apiKey, authToken: null });
  const request = buildMessagesRequest(plan);
  const response = await messages.create(onDelta ? { ...request, stream: true } : request, { signal }).asResponse();
  const { reply, events } = await readResponse<MessagesResponse, Anthropic.RawMessageStreamEvent>(response);
  const { content, stop_reason, stop_details, usage } = events
    ? await assembleStream(events, response.headers, onDelta)
    : reply;
  if (!stop_reason) throw createIncompleteReplyError();

  const cacheReadTokens = usage?.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = usage?.cache_creation_input_tokens ?? 0;
  const inputTokens = (usage?.input_tokens ?? 0) + cacheReadTokens + cacheWriteTokens;
  return {
    parts: content.flatMap(toAssistantParts),
    stop: STOP_REASONS[stop_reason] ?? 'done',
    tokens: { inputTokens, outputTokens: usage?.output_tokens ?? 0, cacheReadTokens, cacheWriteTokens },
    longCacheWriteTokens: usage?.cache_creation?.ephemeral_1h_input_tokens,
    serviceTier: usage?.service_tier,
    refusal: stop_reason === 'refusal' ? createRefusal(stop_details?.category, stop_details?.explanation) : undefined,
  };
}

function toAssistantParts(block: Anthropic.ContentBlock): AssistantPart[] {
  if (block.type === 'text') return [{ type: 'text', text: block.text }];
  if (block.type === 'tool_use') return [{ type: 'call', id: block.id, name: block.name, input: block.input as Json }];
  const isSigned = block.type === 'redacted_thinking' || (block.type === 'thinking' && block.signature);
  return isSigned ? [{ type: 'reasoning', replay: block as unknown as Json }] : [];
}

/** Replaces the SDK's stream helper, which completes truncated arguments and so hides the truncation. */
async function assembleStream(
  events: AsyncIterable<Anthropic.RawMessageStreamEvent & { error?: object }>,
  headers: Headers,
  onDelta: ModelConnection['onDelta'],
): Promise<MessagesResponse> {
  const reply: MessagesResponse = { content: [], stop_reason: null, stop_details: null };
  // Some gateways give every block the same index.
  const blocks: [index: number, block: Anthropic.ContentBlock][] = [];
  const fragments = new Map<Anthropic.ToolUseBlock, string[]>();
  for await (const event of events) {
    if (event.error) throw new Anthropic.APIError(undefined, event, undefined, headers);
    // A server may leave the connection open after its last event.
    if (event.type === 'message_stop' && reply.stop_reason) break;
    // `output_tokens` in `message_start` counts only the first output token.
    if (event.type === 'message_start') reply.usage = { ...event.message.usage, output_tokens: 0 };
    if (event.type === 'content_block_start') blocks.push([event.index, event.content_block]);
    if (event.type === 'message_delta') {
      reply.stop_reason ??= event.delta.stop_reason;
      reply.stop_details ??= event.delta.stop_details;
      const usageEntries = Object.entries(event.usage ?? {}).filter(([, count]) => count);
      reply.usage = { ...reply.usage, ...Object.fromEntries(usageEntries) };
    }
    if (event.type !== 'content_block_delta') continue;
    const { delta } = event;
    const [, block] = blocks.findLast(([index]) => index === event.index) ?? [];
    if (block?.type === 'thinking' && delta.type === 'thinking_delta') block.thinking += delta.thinking;
    if (block?.type === 'thinking' && delta.type === 'signature_delta') block.signature = delta.signature;
    if (block?.type === 'tool_use' && delta.type === 'input_json_delta' && delta.partial_json) {
      fragments.getOrInsert(block, []).push(delta.partial_json);
    }
    if (block?.type === 'text' && delta.type === 'text_delta') {
      block.text += delta.text;
      onDelta?.(delta.text);
    }
  }
  for (const [block, texts] of fragments) block.input = joinArgumentFragments(texts);
  return { ...reply, content: sortByIndex(blocks) };
}
