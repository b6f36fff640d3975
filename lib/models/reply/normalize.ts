import {
  type AssistantMessage,
  type AssistantPart,
  getMessageCalls,
  getMessageText,
} from '../../core/messages/messages.ts';
import { isObject, type Json, type JsonSchema } from '../../core/util/json.ts';
import type { Completion, RequestPlan } from '../adapter.ts';
import { normalizeServiceTier } from '../billing.ts';
import type { ModelReply } from '../model.ts';
import type { PlannedRequest } from '../plan.ts';
import { normalizeArguments, removeRepeatedCalls } from './call-arguments.ts';
import { hasCitations, removeCitationTags } from './citations.ts';
import { decodeHarmony } from './harmony.ts';
import { createQuotationCheck } from './quotation.ts';
import { extractCallMarkup, isMalformedCall, parseTextCalls } from './text-calls.ts';
import { getThinkingTags, removeThinking, UNMARKED_THINKING_MODEL_PATTERN } from './thinking-tags.ts';
import { computeUsage } from './usage.ts';

/** Bedrock returns this model's reasoning in a separate block, and the text may start with an unclosed `<think>`. */
const UNCLOSED_TAG_MODEL_PATTERN = /^bedrock\/.*kimi-k2/;

type ReplyContent = Pick<Completion, 'parts' | 'stop'>;

/**
 * Converts any adapter's completion to the reply that the loop records.
 * Text that is valid against `outputSchema` is an answer, even if it has the shape of a call.
 */
export async function normalizeReply(
  completion: Completion,
  { plan, toAnswer, restoreNames }: PlannedRequest,
  outputSchema?: JsonSchema,
): Promise<ModelReply> {
  const { config } = plan;
  const { refusal } = completion;
  const rawCompletion = { ...completion, parts: normalizeCalls(completion.parts) };
  const { parts, stop: stopReason } = await convertTextCalls(removeMarkup(rawCompletion, plan), plan, outputSchema);
  // Removing markup can make arguments parsable, and calls parsed from text are not yet normalized.
  const restoredParts = restoreNames(removeRepeatedCalls(normalizeCalls(parts)));
  const message: AssistantMessage = {
    role: 'assistant',
    model: config.id,
    parts: toAnswer?.(restoredParts) ?? restoredParts,
  };
  const serviceTier = normalizeServiceTier(completion.serviceTier);
  return {
    message,
    stop: stopReason === 'done' && getMessageCalls(message).length > 0 ? 'tools' : stopReason,
    usage: computeUsage(rawCompletion, plan),
    ...(serviceTier && (config.serviceTier || serviceTier !== 'default') && { serviceTier }),
    ...(refusal && { refusal }),
  };
}

function normalizeCalls(parts: AssistantPart[]): AssistantPart[] {
  return parts.map((part) => (part.type === 'call' ? { ...part, input: normalizeArguments(part.input) } : part));
}

function removeMarkup({ parts: rawParts, stop: stopReason }: ReplyContent, plan: RequestPlan): ReplyContent {
  const isQuoted = createQuotationCheck(plan.turns);
  const options = {
    pairs: getThinkingTags(plan.config.id),
    startsInThinking:
      UNMARKED_THINKING_MODEL_PATTERN.test(plan.config.id) && !rawParts.some(({ type }) => type === 'reasoning'),
    isQuoted,
  };
  const mayHaveUnclosedTag = stopReason === 'done' && UNCLOSED_TAG_MODEL_PATTERN.test(plan.config.id);
  const toAnswerText = (text: string): string => {
    const decodedText = mayHaveUnclosedTag ? text.replace(/^\s*<think>(?!.*<\/think>)\s*/s, '') : decodeHarmony(text);
    return removeThinking(decodedText !== text && isQuoted(text) ? text : decodedText, options);
  };
  const parts = (hasCitations(plan) ? removeCitationTags(rawParts) : rawParts)
    .map((part) => (part.type === 'text' ? { ...part, text: toAnswerText(part.text) } : part))
    .filter((part) => part.type !== 'text' || part.text !== '');
  const isOnlyThinking = getMessageText({ parts: rawParts }) !== '' && parts.every(({ type }) => type === 'reasoning');
  return { parts, stop: stopReason === 'done' && isOnlyThinking ? 'malformed' : stopReason };
}

/** Converts only a finished reply, since the calls of a truncated reply may be incomplete. */
async function convertTextCalls(
  content: ReplyContent,
  plan: RequestPlan,
  outputSchema?: JsonSchema,
): Promise<ReplyContent> {
  if (content.stop !== 'done' || plan.tools.length === 0 || getMessageCalls(content).length > 0) return content;
  const toolNames = plan.tools.map(({ name }) => name);
  const text = getMessageText(content);
  const textCalls = parseTextCalls(text);
  const offeredCalls = textCalls?.calls.filter(({ name }) => toolNames.includes(name)) ?? [];
  if (offeredCalls.length === 0 && !isMalformedCall(text, toolNames)) return content;
  if (createQuotationCheck(plan.turns)(extractCallMarkup(text))) return content;
  // With a native schema, unmarked JSON is the answer, which conforms to `plan.schema`.
  const json = textCalls?.unmarkedJson;
  if (json !== undefined && (plan.schema || (outputSchema && (await isAnswer(json, outputSchema))))) return content;
  // A call after prose is marked `malformed` and requested again instead of run, since it may be only an example.
  if (offeredCalls.length !== textCalls?.calls.length) return { ...content, stop: 'malformed' };
  return { stop: 'done', parts: [...content.parts.filter(({ type }) => type !== 'text'), ...offeredCalls] };
}

/** A schema whose properties are all optional would accept any call, so it must also list the keys of `value`. */
async function isAnswer(value: Json, schema: JsonSchema): Promise<boolean> {
  // The validator is slow to load, and few replies need it.
  const [{ listSchemaViolations }, { conformValue }, { describeProperties }] = await Promise.all([
    import('../../core/json-schema/validate.ts'),
    import('../../core/json-schema/conform.ts'),
    import('../../core/json-schema/declared.ts'),
  ]);
  const hasListedKeys = !isObject(value) || Object.keys(value).some(describeProperties(schema).acceptsName);
  return hasListedKeys && listSchemaViolations(schema, conformValue(schema, value)).length === 0;
}
