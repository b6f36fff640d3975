import type { ModelConfig, ReasoningEffort } from '../core/manifest/model.ts';
import type { ModelCapabilities } from './capabilities.ts';

export type ReasoningSetting = ModelConfig['reasoning'];

/** The token budget of each effort, for models that accept only a budget and for automatic output limits. */
const BUDGET_TOKENS_BY_EFFORT: Record<ReasoningEffort, number> = {
  none: 0,
  minimal: 1024,
  low: 4096,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 28_672,
};

export function getThinkingBudget(reasoning: ReasoningEffort | number): number {
  return typeof reasoning === 'number' ? reasoning : BUDGET_TOKENS_BY_EFFORT[reasoning];
}

export function isThinkingEnabled(reasoning: ReasoningSetting, capabilities: ModelCapabilities): boolean {
  return reasoning === undefined ? capabilities.thinksByDefault : reasoning !== 'none';
}

/** Returns the `budget_tokens` to send to Claude, or undefined if the request has no budget. */
export function getClaudeBudget(reasoning: ReasoningSetting, { thinking }: ModelCapabilities): number | undefined {
  if (reasoning === undefined || reasoning === 'none') return undefined;
  const hasBudget = thinking === 'claudeBudget' || (thinking === 'claudeAdaptive' && typeof reasoning === 'number');
  return hasBudget ? getThinkingBudget(reasoning) : undefined;
}

type ClaudeEffort = Exclude<ReasoningEffort, 'none' | 'minimal'>;

type ClaudeThinking =
  | {
      thinking: { type: ModelCapabilities['thinkingOff'] } | { type: 'enabled'; budget_tokens: number };
      output_config?: never;
    }
  | { thinking: { type: 'adaptive' }; output_config: { effort: ClaudeEffort } };

/** Builds Claude's thinking fields, which are the same on Bedrock and in the Anthropic API. */
export function buildClaudeThinking(
  reasoning: ReasoningSetting,
  capabilities: ModelCapabilities,
): ClaudeThinking | undefined {
  if (reasoning === undefined || capabilities.efforts.length === 0) return undefined;
  if (reasoning === 'none') return { thinking: { type: capabilities.thinkingOff } };
  const budget = getClaudeBudget(reasoning, capabilities);
  if (budget) return { thinking: { type: 'enabled', budget_tokens: budget } };
  return { thinking: { type: 'adaptive' }, output_config: { effort: reasoning as ClaudeEffort } };
}
