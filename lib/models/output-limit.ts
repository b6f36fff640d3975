import type { ModelConfig } from '../core/manifest/model.ts';
import { getMessageCalls, getMessageText } from '../core/messages/messages.ts';
import { getModelCapabilities, type ModelCapabilities } from './capabilities.ts';
import type { ModelReply } from './model.ts';
import { getClaudeBudget, getThinkingBudget, isThinkingEnabled, type ReasoningSetting } from './thinking.ts';

const ANSWER_TOKENS = 8192;
/** Anthropic's recommended output limit for the efforts `xhigh` and `max`. */
const HIGHEST_EFFORT_TOKENS = 64_000;

/**
 * Returns the smallest output limit that allows thinking and an answer, since Bedrock reserves the entire limit against
 * the account's quota.
 */
export function computeOutputLimit(
  reasoning: ReasoningSetting,
  capabilities: ModelCapabilities,
  contextWindow: number,
): number {
  const thinkingTokens = isThinkingEnabled(reasoning, capabilities) ? getThinkingBudget(reasoning ?? 'medium') : 0;
  const tokens = reasoning === 'xhigh' || reasoning === 'max' ? HIGHEST_EFFORT_TOKENS : ANSWER_TOKENS + thinkingTokens;
  const limit = Math.min(tokens, capabilities.maxOutputTokens, Math.floor(contextWindow / 4));
  const budget = typeof reasoning === 'number' ? reasoning : (getClaudeBudget(reasoning, capabilities) ?? 0);
  return limit > budget ? limit : budget + ANSWER_TOKENS;
}

/** Returns up to twice `config.maxOutputTokens`, or undefined if it is user-configured or at the model's maximum. */
export function findRaisedOutputLimit(config: ModelConfig): number | undefined {
  const { maxOutputTokens, contextWindow, isOutputLimitFixed } = config;
  const limit = Math.min(
    2 * maxOutputTokens,
    getModelCapabilities(config).maxOutputTokens,
    Math.floor(contextWindow / 2),
  );
  return !isOutputLimitFixed && limit > maxOutputTokens ? limit : undefined;
}

/** Whether the reply was truncated before any text or call, as during reasoning, and the output limit can be raised. */
export function canRaiseOutputLimit(
  { stop: stopReason, message }: Pick<ModelReply, 'stop' | 'message'>,
  model: ModelConfig,
): boolean {
  if (stopReason !== 'truncated' || getMessageCalls(message).length > 0 || getMessageText(message).trim()) return false;
  return findRaisedOutputLimit(model.fallback.find(({ id }) => id === message.model) ?? model) !== undefined;
}
