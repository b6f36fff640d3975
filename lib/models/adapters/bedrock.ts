import {
  type ContentBlock,
  ConverseCommand,
  type ConverseResponse,
  ConverseStreamCommand,
  type ConverseStreamOutput,
} from '@aws-sdk/client-bedrock-runtime';
import { mapValues, toObject } from '../../core/json-schema/keywords.ts';
import type { AssistantPart } from '../../core/messages/messages.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import { type Completion, createRefusal, type ModelConnection, type RequestPlan, sortByIndex } from '../adapter.ts';
import { NO_TOKENS } from '../cost.ts';
import { createIncompleteReplyError } from '../errors.ts';
import { joinArgumentFragments } from '../reply/call-arguments.ts';
import { getBedrockClient, UnstreamedReplyError } from './bedrock-client.ts';
import { buildConverseRequest, type ReasoningReplay, type SdkDocument } from './bedrock-request.ts';

type PartialConverseResponse = Partial<
  Pick<ConverseResponse, 'output' | 'stopReason' | 'usage' | 'serviceTier' | 'additionalModelResponseFields'>
>;

const STOP_REASONS: Record<string, Completion['stop']> = {
  max_tokens: 'truncated',
  guardrail_intervened: 'refused',
  content_filtered: 'refused',
  refusal: 'refused',
  schema_enforcement_failed: 'malformed',
  malformed_model_output: 'malformed',
  malformed_tool_use: 'malformed',
  model_context_window_exceeded: 'context_full',
};

/** Bedrock may report a schema enforcement failure as an error, whereas the Messages API returns a stop reason. */
const SCHEMA_ENFORCEMENT_ERROR_PATTERN = /schema[_ ]enforcement/i;

export async function createCompletion(plan: RequestPlan, connection: ModelConnection): Promise<Completion> {
  try {
    return toCompletion(await sendRequest(plan, connection));
  } catch (error) {
    if (error instanceof UnstreamedReplyError) return toCompletion(error.body as PartialConverseResponse);
    if (SCHEMA_ENFORCEMENT_ERROR_PATTERN.test(String(error)))
      return { parts: [], stop: 'malformed', tokens: NO_TOKENS };
    throw error;
  }
}

async function sendRequest(
  plan: RequestPlan,
  { signal, onDelta, scriptedUrl }: ModelConnection,
): Promise<PartialConverseResponse> {
  const client = getBedrockClient(plan.config, scriptedUrl);
  const request = buildConverseRequest(plan);
  const options = { abortSignal: signal };
  return onDelta
    ? assembleStream((await client.send(new ConverseStreamCommand(request), options)).stream ?? [], onDelta)
    : client.send(new ConverseCommand(request), options);
}

function toCompletion(reply: PartialConverseResponse): Completion {
  const { output, stopReason, usage } = reply;
  if (!stopReason) throw createIncompleteReplyError();
  const stop = STOP_REASONS[stopReason] ?? 'done';
  const { inputTokens = 0, outputTokens = 0, cacheReadInputTokens = 0, cacheWriteInputTokens = 0 } = usage ?? {};
  return {
    parts: output?.message?.content?.flatMap(toAssistantParts) ?? [],
    stop,
    refusal: stop === 'refused' ? toRefusal(reply) : undefined,
    tokens: {
      inputTokens: inputTokens + cacheReadInputTokens + cacheWriteInputTokens,
      outputTokens,
      cacheReadTokens: cacheReadInputTokens,
      cacheWriteTokens: cacheWriteInputTokens,
    },
    longCacheWriteTokens: usage?.cacheDetails?.length
      ? (usage.cacheDetails.find(({ ttl }) => ttl === '1h')?.inputTokens ?? 0)
      : undefined,
    serviceTier: reply.serviceTier?.type,
  };
}

function toRefusal({ stopReason, additionalModelResponseFields }: PartialConverseResponse): Completion['refusal'] {
  if (stopReason === 'guardrail_intervened') return { source: 'guardrail' };
  const details = toObject(additionalModelResponseFields as Json).stop_details;
  const { category, explanation } = toObject(details) as Record<string, string | null>;
  return createRefusal(category ?? stopReason, explanation);
}

function toAssistantParts({ text, toolUse, reasoningContent, citationsContent }: ContentBlock): AssistantPart[] {
  if (citationsContent) return (citationsContent.content ?? []).map(({ text = '' }) => ({ type: 'text', text }));
  if (text !== undefined) return [{ type: 'text', text }];
  if (toolUse) {
    return [
      {
        type: 'call',
        id: toolUse.toolUseId ?? '',
        name: toolUse.name ?? '',
        input: toJson((toolUse.input ?? {}) as Json),
      },
    ];
  }
  const { reasoningText, redactedContent } = reasoningContent ?? {};
  let replay: ReasoningReplay | undefined;
  // `redactedContent` is still a base64 string if the SDK did not deserialize the body.
  if (typeof redactedContent === 'string') replay = { redacted: redactedContent };
  else if (redactedContent) replay = { redacted: Buffer.from(redactedContent).toString('base64') };
  // Unsigned reasoning cannot be sent back.
  if (reasoningText?.signature) replay = { text: reasoningText.text ?? '', signature: reasoningText.signature };
  return replay ? [{ type: 'reasoning', replay }] : [];
}

/**
 * The SDK deserializes a high-precision decimal as a `NumericValue`, which cannot be stored. A large integer is already
 * a `bigint`.
 */
function toJson(document: Json): Json {
  if (Array.isArray(document)) return document.map(toJson);
  if (!isObject(document)) return document;
  const isDecimal = document.type === 'bigDecimal' && document.constructor?.name === 'NumericValue';
  return isDecimal ? Number(document.string) : mapValues(document, toJson);
}

interface DraftBlock {
  toolUse?: { toolUseId: string | undefined; name: string | undefined };
  text: string;
  fragments: string[];
  reasoningText: string;
  signature: string;
  redactedChunks: Uint8Array[];
}

/** Assembles `events` into the equivalent non-streamed response. */
async function assembleStream(
  events: AsyncIterable<ConverseStreamOutput> | ConverseStreamOutput[],
  onDelta: (text: string) => void,
): Promise<PartialConverseResponse> {
  const reply: PartialConverseResponse = {};
  const drafts: [index: number, draft: DraftBlock][] = [];
  for await (const { contentBlockStart, contentBlockDelta, messageStop, metadata } of events) {
    reply.stopReason ??= messageStop?.stopReason;
    reply.additionalModelResponseFields ??= messageStop?.additionalModelResponseFields;
    reply.usage ??= metadata?.usage;
    reply.serviceTier ??= metadata?.serviceTier;
    const block = contentBlockStart ?? contentBlockDelta;
    if (!block) continue;
    const { contentBlockIndex: index = 0 } = block;
    let draft = drafts.findLast(([draftIndex]) => draftIndex === index)?.[1];
    // Some gateways give every block the same index.
    if (!draft || contentBlockStart?.start?.toolUse) {
      const toolUse = contentBlockStart?.start?.toolUse;
      draft = { toolUse, text: '', fragments: [], reasoningText: '', signature: '', redactedChunks: [] };
      drafts.push([index, draft]);
    }
    const { text = '', toolUse, reasoningContent } = contentBlockDelta?.delta ?? {};
    draft.text += text;
    if (toolUse?.input) draft.fragments.push(toolUse.input);
    draft.reasoningText += reasoningContent?.text ?? '';
    draft.signature += reasoningContent?.signature ?? '';
    if (reasoningContent?.redactedContent) draft.redactedChunks.push(reasoningContent.redactedContent);
    onDelta(text);
  }
  return { ...reply, output: { message: { role: 'assistant', content: sortByIndex(drafts).map(toContentBlock) } } };
}

function toContentBlock({
  toolUse,
  text,
  fragments,
  reasoningText,
  signature,
  redactedChunks,
}: DraftBlock): ContentBlock {
  if (toolUse) return { toolUse: { ...toolUse, input: joinArgumentFragments(fragments) as SdkDocument } };
  if (redactedChunks.length > 0) return { reasoningContent: { redactedContent: Buffer.concat(redactedChunks) } };
  return signature ? { reasoningContent: { reasoningText: { text: reasoningText, signature } } } : { text };
}
