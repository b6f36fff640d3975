import { computeHash } from '../core/util/hash.ts';
import { isObject, type Json, type JsonSchema, stringifyJson, toText } from '../core/util/json.ts';
import { type Conversation, filterBlocks } from './conversation.ts';
import { countTextTokens, type PromptPrefix, signReasoning } from './prefixes.ts';
import type { InputUsage } from './prompt-cache.ts';
import type { ScriptedCall, ScriptedReply } from './script.ts';

/** The `text` of a call contains its arguments. `id` has no prefix, since each protocol adds its own. */
export type AnswerPart = { id: string; text: string } & (
  | { type: 'reasoning'; signature: string }
  | { type: 'text' }
  | { type: 'call'; name: string }
);

/** A protocol-independent model turn, which a `WireProtocol` serializes. */
export interface ScriptedAnswer {
  id: string;
  model: string;
  parts: AnswerPart[];
  stop: 'done' | 'calls' | 'truncated' | 'refused';
  serviceTier: string;
  cacheTtl?: string;
  /** `output` includes `reasoning`, and `input` is the sum of `uncached`, `cacheRead` and `cacheWrite`. */
  usage: InputUsage & { input: number; output: number; reasoning: number };
}

export function buildAnswer(
  reply: ScriptedReply,
  conversation: Conversation,
  prompt: PromptPrefix,
  usage: InputUsage,
): ScriptedAnswer {
  const { reasoning = '' } = reply;
  const { text, calls } = buildContent(reply, conversation);
  const createId = (label: string | number): string => computeHash(prompt.hash + label).slice(0, 24);
  const parts: AnswerPart[] = [];
  if (reasoning)
    parts.push({
      type: 'reasoning',
      id: createId('reasoning'),
      text: reasoning,
      signature: signReasoning(reasoning, prompt),
    });
  if (text !== undefined) parts.push({ type: 'text', id: createId('text'), text });
  for (const [index, { tool, input = {} }] of calls.entries()) {
    parts.push({ type: 'call', id: createId(index), name: tool, text: toText(input) });
  }
  const outputTokens = parts.reduce((sum, part) => sum + countTextTokens(part.text), 0);
  return {
    id: createId('answer'),
    model: conversation.model,
    parts,
    stop: reply.stop ?? (calls.length > 0 ? 'calls' : 'done'),
    serviceTier: reply.serviceTier ?? conversation.serviceTier ?? 'default',
    cacheTtl: conversation.cacheTtl,
    usage: { ...usage, input: prompt.tokenCount, output: outputTokens, reasoning: countTextTokens(reasoning) },
  };
}

function buildContent(
  { text, json, calls = [], stop: stopReason }: ScriptedReply,
  { forcedTool, tools, schema }: Conversation,
): { text?: string; calls: ScriptedCall[] } {
  if (json === undefined)
    return { text: text ?? (stopReason === 'refused' ? 'I cannot help with that.' : undefined), calls };
  const forcedToolBlock = filterBlocks('tool', tools).find((tool) => tool.name === forcedTool);
  const encodedJson = stringifyJson(wrapInObject(json, forcedToolBlock?.parameters ?? schema));
  if (forcedToolBlock) return { text, calls: [...calls, { tool: forcedToolBlock.name, input: encodedJson }] };
  return { text: text ? `${text}\n${encodedJson}` : encodedJson, calls };
}

/** Services require an object at the schema root, so clients wrap any other type in a single-property object. */
function wrapInObject(json: Json, schema: JsonSchema | undefined): Json {
  const requiredNames = schema?.required;
  return !isObject(json) && Array.isArray(requiredNames) && requiredNames.length === 1
    ? { [String(requiredNames[0])]: json }
    : json;
}
