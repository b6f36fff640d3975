/** Checks for specific models and API versions. They are independent of `CAPABILITY_RULES`, in order to test it. */
import type { ConverseRequest } from '@aws-sdk/client-bedrock-runtime';
import { listSubschemas, toList, toObject } from '../core/json-schema/keywords.ts';
import { isObject, type Json } from '../core/util/json.ts';
import type { Conversation } from './conversation.ts';
import type { RequestViolation } from './request-validation.ts';

const SAMPLING_REMOVED_VERSION = '2026-10-21';
const MAX_OPTIONAL_PROPERTIES = 12;

export function findRemovedParameter(body: object, apiVersion: string | string[] = ''): RequestViolation {
  const name = ['temperature', 'top_p', 'top_k'].find((parameter) => parameter in body);
  return name && apiVersion >= SAMPLING_REMOVED_VERSION
    ? `${name} is not supported in API version ${apiVersion}.`
    : undefined;
}

export function findClaudeViolation({ model, forcedTool, schema }: Conversation): RequestViolation {
  if (forcedTool && /claude-((sonnet|opus)-5-[56]|fable-5-[12])\b/.test(model)) {
    return `${model} does not support a tool_choice that forces tool use.`;
  }
  const isTooComplex = model.includes('claude-') && countOptionalProperties(schema ?? {}) > MAX_OPTIONAL_PROPERTIES;
  return isTooComplex ? 'Schema is too complex.' : undefined;
}

export function findConverseViolation({ model }: Conversation, body: ConverseRequest): RequestViolation {
  const contents = (body.messages ?? []).map(({ content = [] }) => content);
  const fields = toObject(body.additionalModelRequestFields as Json | undefined);
  if (fields.tool_choice && body.toolConfig?.toolChoice) return 'tool_choice conflicts with toolConfig.toolChoice.';
  const hasDocumentWithResult = contents.some(
    (blocks) => blocks.some(({ toolResult }) => toolResult) && blocks.some(({ document }) => document),
  );
  if (hasDocumentWithResult && model.includes('claude-'))
    return 'A document cannot be in the same turn as a toolResult.';
  const hasCachePointAfterResult = contents.some((blocks) =>
    blocks.some(({ cachePoint }, index) => cachePoint && blocks[index - 1]?.toolResult),
  );
  return hasCachePointAfterResult && /amazon\.nova|openai\./.test(model)
    ? 'A cachePoint cannot follow a toolResult.'
    : undefined;
}

export function findEffortViolation({ model }: Conversation, effort: string | null | undefined): RequestViolation {
  const isRejected =
    (effort === 'minimal' && /^gpt-(5\.\d|6)/.test(model)) ||
    (effort === 'none' && /^gpt-(6[\d.]*-astra|6\.\d-(sol|terra))/.test(model));
  return isRejected ? `Unsupported value: '${effort}' is not supported with the '${model}' model.` : undefined;
}

function countOptionalProperties(schema: Json): number {
  if (!isObject(schema)) return 0;
  const ownCount = Object.keys(toObject(schema.properties)).length - toList(schema.required).length;
  return listSubschemas(schema).reduce((count, [child]) => count + countOptionalProperties(child), ownCount);
}
