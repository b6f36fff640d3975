import OpenAI from 'openai';
import type { AssistantPart } from '../../core/messages/messages.ts';
import { isObject, type Json, type JsonObject, toText } from '../../core/util/json.ts';
import { type Completion, createRefusal, type ModelConnection, parseArguments } from '../adapter.ts';
import { NO_TOKENS, type TokenCounts } from '../cost.ts';
import { createIncompleteReplyError, MissingFinishReasonError } from '../errors.ts';
import { addCallDelta, type CallDelta, type DraftCall, toCallParts, toDraftCall } from './chat-calls.ts';
import { END_MARKER } from './read-events.ts';

/** A stream chunk or a non-streamed response, including the nonstandard fields that compatible servers send. */
export interface ChatChunk {
  choices?: {
    delta?: ChatDelta;
    message?: ChatDelta;
    finish_reason?: string | null;
    native_finish_reason?: string | null;
    error?: object;
  }[];
  usage?: OpenAI.CompletionUsage | null;
  error?: object;
  service_tier?: string | null;
  system_fingerprint?: string | null;
}

interface ChatDelta {
  content?: string | { type: string; text?: string }[] | null;
  refusal?: string | null;
  tool_calls?: CallDelta[] | null;
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: JsonObject[] | null;
  extra_content?: Json;
}

/** Gemini returns its native finish reasons, alone or after a prefix, as in `content_filter: PROHIBITED_CONTENT`. */
const STOP_REASONS: [finishReason: RegExp, stop: Completion['stop']][] = [
  [/^(length|max_tokens)$/i, 'truncated'],
  [/^model_(length|context_window_exceeded)$/, 'context_full'],
  [/malformed|unexpected_tool_call|schema_enforcement_failed/i, 'malformed'],
  [/content_filter|refusal|safety|recitation|blocklist|prohibited_content|spii|^sensitive$/i, 'refused'],
];
/** Finish reasons that mean that the server aborted the reply. */
const ABORT_REASONS = ['error', 'abort', 'insufficient_system_resource'];

export async function readChunks(
  chunks: AsyncIterable<ChatChunk> | ChatChunk[],
  { onDelta, onReasoning }: Pick<ModelConnection, 'onDelta' | 'onReasoning'>,
): Promise<Completion> {
  let calls: DraftCall[] = [];
  const reasoning: JsonObject = {};
  let text = '';
  let refusalText = '';
  let finishReason: string | undefined;
  let nativeFinishReason: string | undefined;
  let tokens = NO_TOKENS;
  let serviceTier: Completion['serviceTier'];
  let isOllama = false;
  for await (const chunk of chunks) {
    if (chunk === END_MARKER && !finishReason) throw new MissingFinishReasonError();
    const choice = chunk.choices?.[0];
    const error = chunk.error ?? choice?.error;
    if (error) throw new OpenAI.APIError(undefined, error, undefined, undefined);
    if (chunk.usage?.prompt_tokens || chunk.usage?.completion_tokens) tokens = toTokenCounts(chunk.usage);
    serviceTier = chunk.service_tier ?? serviceTier;
    isOllama ||= chunk.system_fingerprint === 'fp_ollama';
    finishReason = choice?.finish_reason || (Array.isArray(chunks) ? choice?.message && 'stop' : finishReason);
    nativeFinishReason = choice?.native_finish_reason || nativeFinishReason;
    // `message` contains the full reply so far, even in a stream. A non-streamed response may also have an empty `delta`.
    const isFullMessage = !choice?.delta || (Array.isArray(chunks) && Boolean(choice.message));
    const delta = (isFullMessage ? choice?.message : choice?.delta) ?? {};
    addReasoning(reasoning, delta);
    const reasoningText = delta.reasoning || delta.reasoning_content;
    if (reasoningText) onReasoning?.(reasoningText);
    const deltaText = getDeltaText(delta);
    const newText = isFullMessage && deltaText.startsWith(text) ? deltaText.slice(text.length) : deltaText;
    text += newText;
    refusalText += delta.refusal ?? '';
    onDelta?.(newText);
    const callDeltas = (delta.tool_calls ?? []).map(toDraftCall);
    if (isFullMessage && callDeltas.length > 0) calls = callDeltas;
    else for (const callDelta of callDeltas) addCallDelta(calls, callDelta);
  }
  if (!finishReason || ABORT_REASONS.includes(finishReason)) throw createIncompleteReplyError();

  const reasoningParts: AssistantPart[] =
    Object.keys(reasoning).length > 0 ? [{ type: 'reasoning', replay: reasoning }] : [];
  const stopReason = refusalText
    ? 'refused'
    : (STOP_REASONS.find(([reason]) => reason.test(finishReason))?.[1] ?? 'done');
  return {
    parts: [...reasoningParts, { type: 'text', text }, ...toCallParts(calls)],
    stop: stopReason,
    tokens,
    serviceTier,
    refusal: stopReason === 'refused' ? createRefusal(refusalText || nativeFinishReason || finishReason) : undefined,
    isOllama,
  };
}

/**
 * Converts Groq's error for a call that failed its validation to a reply with that call, so that the model receives a
 * tool error that it can correct.
 */
export function convertRejectedCall(error: unknown): Completion {
  const generation = isObject(error) ? parseArguments(toText(error.failed_generation ?? '')) : null;
  if (!isObject(generation) || typeof generation.name !== 'string')
    return { parts: [], stop: 'malformed', tokens: NO_TOKENS };
  const draft = toDraftCall({ function: { name: generation.name, arguments: generation.arguments } });
  return { parts: toCallParts([draft]), stop: 'done', tokens: NO_TOKENS };
}

function getDeltaText({ content, refusal }: ChatDelta): string {
  const text = Array.isArray(content)
    ? content.map((part) => (/thinking|reasoning/.test(part.type) ? '' : (part.text ?? ''))).join('')
    : content;
  return (text ?? '') + (refusal ?? '');
}

/** Merges the reasoning fields of `delta` into `reasoning`. Each server expects them back under its own field names. */
function addReasoning(reasoning: JsonObject, delta: ChatDelta): void {
  for (const field of ['reasoning', 'reasoning_content'] as const) {
    if (typeof delta[field] === 'string') reasoning[field] = `${reasoning[field] ?? ''}${delta[field]}`;
  }
  if (delta.extra_content) reasoning.extra_content = delta.extra_content;
  for (const detail of delta.reasoning_details ?? []) {
    reasoning.reasoning_details ??= [];
    const details = reasoning.reasoning_details as JsonObject[];
    const lastDetail = details.at(-1);
    if (!lastDetail || lastDetail.type !== detail.type || lastDetail.index !== detail.index || 'data' in detail)
      details.push(detail);
    else {
      for (const [key, value] of Object.entries(detail)) {
        lastDetail[key] =
          key === 'text' || key === 'summary' ? `${lastDetail[key] ?? ''}${value ?? ''}` : lastDetail[key] || value;
      }
    }
  }
}

function toTokenCounts(usage: ChatChunk['usage']): TokenCounts {
  // A token count that is sent as a string would be concatenated to the run's total.
  const promptTokens = Number(usage?.prompt_tokens) || 0;
  const cacheReadTokens = Number(usage?.prompt_tokens_details?.cached_tokens) || 0;
  // Some gateways exclude cached tokens from `prompt_tokens`.
  const inputTokens = cacheReadTokens > promptTokens ? promptTokens + cacheReadTokens : promptTokens;
  return {
    inputTokens,
    // Gemini includes thinking tokens only in `total_tokens`.
    outputTokens: Math.max(
      usage?.completion_tokens ?? 0,
      inputTokens > 0 ? (usage?.total_tokens ?? 0) - inputTokens : 0,
    ),
    cacheReadTokens,
    cacheWriteTokens: Number(usage?.prompt_tokens_details?.cache_write_tokens) || 0,
  };
}
