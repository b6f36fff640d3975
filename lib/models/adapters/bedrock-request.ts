import type {
  CachePointBlock,
  ContentBlock,
  ConverseCommandInput,
  Tool,
  ToolConfiguration,
  ToolUseBlock,
} from '@aws-sdk/client-bedrock-runtime';
import type { AssistantPart } from '../../core/messages/messages.ts';
import { isObject, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import {
  formatResultText,
  getCachePointTurns,
  getRequiredTools,
  parseArguments,
  type RequestPlan,
} from '../adapter.ts';
import type { LoadedFile } from '../files.ts';
import type { HistoryTurn, TurnToolResult } from '../history.ts';
import { buildClaudeThinking } from '../thinking.ts';
import { createFileSerializer } from './bedrock-files.ts';

/** A reasoning part's `replay`. Redacted bytes are in base64. */
export type ReasoningReplay = { text: string; signature: string } | { redacted: string };

/** The SDK serializes a `bigint` exactly, though its type omits it. */
export type SdkDocument = ToolUseBlock['input'] & {};

export function buildConverseRequest(plan: RequestPlan): ConverseCommandInput {
  const { config, capabilities, system, schema, reasoning } = plan;
  const cachePointTurns = getCachePointTurns(plan);
  const cachePoint = buildCachePoint(plan);
  const serializeFile = createFileSerializer(capabilities);
  const effort = capabilities.thinking === 'standard' && typeof reasoning === 'string' ? reasoning : undefined;
  const textFormat = schema && {
    type: 'json_schema' as const,
    structure: { jsonSchema: { name: 'answer', schema: stringifyJson(schema) } },
  };
  // Nova rejects `maxTokens` if the reasoning effort is `high`.
  const shouldOmitOutputLimit = capabilities.thinking === 'nova' && reasoning === 'high';
  return {
    modelId: config.name,
    // A model without tiers may reject the field.
    serviceTier: config.serviceTier && capabilities.serviceTiers.length > 0 ? { type: config.serviceTier } : undefined,
    system: system ? [{ text: system }, ...(capabilities.cachePoints === 'none' ? [] : [cachePoint])] : undefined,
    messages: plan.turns.map((turn) => ({
      role: turn.role,
      content: [...toContentBlocks(turn, plan, serializeFile), ...(cachePointTurns.includes(turn) ? [cachePoint] : [])],
    })),
    toolConfig: buildToolConfig(plan),
    inferenceConfig: {
      maxTokens: shouldOmitOutputLimit ? undefined : config.maxOutputTokens,
      temperature: config.temperature,
    },
    outputConfig: textFormat || effort ? { textFormat, effort } : undefined,
    additionalModelRequestFields: buildModelFields(plan) as SdkDocument,
    guardrailConfig: config.guardrail && {
      guardrailIdentifier: config.guardrail.id,
      guardrailVersion: config.guardrail.version,
    },
  };
}

function buildCachePoint({ config }: RequestPlan): { cachePoint: CachePointBlock } {
  return { cachePoint: { type: 'default', ...(config.cacheTtl && { ttl: '1h' }) } };
}

function toContentBlocks(
  turn: HistoryTurn,
  plan: RequestPlan,
  serializeFile: (file: LoadedFile) => ContentBlock,
): ContentBlock[] {
  if (turn.role === 'assistant') return turn.parts.map(toAssistantBlock);
  return [
    ...turn.results.map((result) => toResultBlock(result, plan)),
    ...turn.parts.map((part) => (part.type === 'text' ? { text: part.text } : serializeFile(part))),
  ];
}

function toAssistantBlock(part: AssistantPart): ContentBlock {
  if (part.type === 'text') return { text: part.text };
  if (part.type === 'call')
    return { toolUse: { toolUseId: part.id, name: part.name, input: part.input as SdkDocument } };
  const replay = part.replay as ReasoningReplay;
  return {
    reasoningContent:
      'redacted' in replay ? { redactedContent: Buffer.from(replay.redacted, 'base64') } : { reasoningText: replay },
  };
}

function toResultBlock(
  { callId: toolUseId, text, isError }: TurnToolResult,
  { capabilities }: RequestPlan,
): ContentBlock {
  if (capabilities.resultFormat === 'textWithStatus') {
    return { toolResult: { toolUseId, content: [{ text }], status: isError ? 'error' : 'success' } };
  }
  if (capabilities.resultFormat === 'text')
    return { toolResult: { toolUseId, content: [{ text: formatResultText({ text, isError }) }] } };
  const parsedResult = parseArguments(text);
  const json = isError ? { error: text } : isObject(parsedResult) ? parsedResult : { result: text };
  return { toolResult: { toolUseId, content: [{ json: json as SdkDocument }] } };
}

function buildToolConfig(plan: RequestPlan): ToolConfiguration | undefined {
  const { toolChoice, capabilities, system } = plan;
  const tools = getRequiredTools(plan);
  if (tools.length === 0) return undefined;
  const specs = tools.map(
    ({ name, description, parameters }): Tool => ({
      toolSpec: { name, description, inputSchema: { json: parameters as SdkDocument } },
    }),
  );
  // The cache point after a system prompt covers the tools too.
  const shouldCacheTools = !system && capabilities.cachePoints === 'all';
  return {
    tools: shouldCacheTools ? [...specs, buildCachePoint(plan)] : specs,
    toolChoice: typeof toolChoice === 'object' ? { tool: toolChoice } : undefined,
  };
}

function buildModelFields(plan: RequestPlan): JsonObject | undefined {
  const fields = buildReasoningFields(plan);
  // Converse has no tool choice that forbids calls, but forwards Claude's native `tool_choice`.
  const shouldForbidCalls = plan.toolChoice === 'none' && plan.capabilities.thinking.startsWith('claude');
  return shouldForbidCalls ? { ...fields, tool_choice: { type: 'none' } } : fields;
}

function buildReasoningFields({ reasoning, capabilities }: RequestPlan): JsonObject | undefined {
  if (reasoning === undefined) return undefined;
  switch (capabilities.thinking) {
    case 'standard':
      return undefined;
    case 'reasoning.effort':
      return { reasoning: { effort: reasoning } };
    case 'reasoning_effort':
    case 'reasoning_config':
      return { [capabilities.thinking]: reasoning };
    case 'nova':
      return reasoning === 'none' ? undefined : { reasoningConfig: { type: 'enabled', maxReasoningEffort: reasoning } };
    default:
      return buildClaudeThinking(reasoning, capabilities) as JsonObject | undefined;
  }
}
