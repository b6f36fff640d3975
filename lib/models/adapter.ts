import type { ModelConfig } from '../core/manifest/model.ts';
import type { ToolSpec } from '../core/manifest/tool.ts';
import type { AssistantPart, ModelRefusal, StopReason } from '../core/messages/messages.ts';
import { isTooDeep } from '../core/util/depth.ts';
import { type Json, type JsonSchema, parseJson } from '../core/util/json.ts';
import type { ModelCapabilities } from './capabilities.ts';
import type { TokenCounts } from './cost.ts';
import type { HistoryTurn, TurnToolResult } from './history.ts';
import type { GenerateOptions } from './model.ts';
import type { ReasoningSetting } from './thinking.ts';

const PLACEHOLDER_TOOL = { name: 'unavailable', description: 'Never call this.', parameters: { type: 'object' } };

/** A request that is adapted to one model's capabilities. An adapter only serializes it in its protocol. */
export interface RequestPlan {
  config: ModelConfig;
  capabilities: ModelCapabilities;
  /** The system prompt, or undefined if it is blank. */
  system?: string;
  turns: HistoryTurn[];
  tools: ToolSpec[];
  /** Undefined if the model may choose, or if `tools` is empty. */
  toolChoice?: 'none' | { name: string };
  /** The schema for the provider's native structured output. */
  schema?: JsonSchema;
  /** Overrides `config.reasoning`. */
  reasoning: ReasoningSetting;
  cacheKey: string;
  isAnswerExpected?: boolean;
}

export interface ModelConnection extends GenerateOptions {
  apiKey?: string;
  scriptedUrl?: string;
  /** Called with reasoning text that the server sends separately from the answer text. */
  onReasoning?: (text: string) => void;
}

export interface Completion {
  parts: AssistantPart[];
  /** Excludes `tools`, which is derived from `parts` because servers misreport it. */
  stop: Exclude<StopReason, 'tools'>;
  /** A count is 0 if the server did not report it. */
  tokens: TokenCounts;
  /** The part of `tokens.cacheWriteTokens` that has a long TTL, if the server reported it. */
  longCacheWriteTokens?: number;
  /** The tier that served the request, under the server's name for it. */
  serviceTier?: string | null;
  refusal?: ModelRefusal;
  /** Whether the response identifies its server as Ollama. */
  isOllama?: boolean;
}

export interface ModelAdapter {
  /** Sends one request without retries, and propagates the SDK's errors. */
  createCompletion(plan: RequestPlan, connection: ModelConnection): Promise<Completion>;
}

/** Parses call arguments, or returns `text` if it is invalid or too deeply nested. Blank text means no arguments. */
export function parseArguments(text: string): Json {
  try {
    const value = text.trim() ? parseJson(text) : {};
    return isTooDeep(value) ? text : value;
  } catch {
    return text;
  }
}

/** Returns streamed `blocks` in the order that a non-streamed response would have. */
export function sortByIndex<Block>(blocks: Iterable<[index: number, block: Block]>): Block[] {
  return [...blocks].sort(([a], [b]) => a - b).map(([, block]) => block);
}

/** Creates a refusal by the model or its provider. Its `reason` joins the non-empty `details`. */
export function createRefusal(...details: (string | null | undefined)[]): ModelRefusal {
  const reason = details.filter(Boolean).join(': ');
  return { source: 'model', ...(reason && { reason }) };
}

/**
 * Returns the turns that end in a cache point: the last turn, to write the cache, and the previous user turn, to read
 * it. A single turn has none if it has no tools or `isAnswerExpected`, since a cache write costs extra and no request
 * would read it.
 */
export function getCachePointTurns(plan: RequestPlan): (HistoryTurn | undefined)[] {
  const { capabilities, turns, tools, isAnswerExpected } = plan;
  const isMultiTurn = (tools.length > 0 && !isAnswerExpected) || turns.length > 1;
  return capabilities.cachePoints === 'all' && isMultiTurn ? [turns.at(-1), turns.at(-3)] : [];
}

/**
 * Returns `tools`, or a placeholder tool if there are none and the history has calls. Converse rejects such a history
 * without a tool, and the Messages API may also reject it.
 */
export function getRequiredTools({ tools, turns }: RequestPlan): ToolSpec[] {
  const hasCalls = turns.some((turn) => turn.role === 'user' && turn.results.length > 0);
  return tools.length === 0 && hasCalls ? [PLACEHOLDER_TOOL] : tools;
}

/** Prefixes the text of a failed result with `Error:`, for protocols that have no error flag. */
export function formatResultText({ text, isError }: Pick<TurnToolResult, 'text' | 'isError'>): string {
  return isError && !/^error\b/i.test(text) ? `Error: ${text}` : text;
}
