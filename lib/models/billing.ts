/** Prices a call by the tier that served it and the TTL of its cache writes. */
import type { ModelConfig, Price } from '../core/manifest/model.ts';
import type { Completion } from './adapter.ts';
import { computeCostUsd, NO_TOKENS, scalePrice, type TokenCounts } from './cost.ts';

/** The names that providers report for the default tier and the priority tier. */
const TIER_ALIASES = new Map([
  ['standard', 'default'],
  ['on_demand', 'default'],
  ['fast', 'priority'],
]);

/** A tier's price as a multiple of the default price, where the price list has none. The first match applies. */
const TIER_FACTORS: [modelIdPattern: RegExp, tier: string, factor: number][] = [
  // Source: the comments of @pydantic/genai-prices on this model.
  [/^bedrock\/.*amazon\.ergo/, 'flex', 1],
  // Source: https://aws.amazon.com/bedrock/pricing/, as third parties quote it. The price list has no Bedrock tiers.
  [/^bedrock\//, 'flex', 0.5],
  [/^bedrock\//, 'priority', 1.75],
  // Source: the rates and comments of @pydantic/genai-prices for the newest models of these providers.
  [/^(openai|gemini)\//, 'flex', 0.5],
  [/^openai\//, 'priority', 2],
  [/^gemini\//, 'priority', 1.8],
];

/**
 * Returns the rate of a cache write with a long TTL, as a multiple of the input rate. The source is
 * @pydantic/genai-prices: each `cache_write_1h_mtok` of Claude, and its comments on the 12-hour rates of GPT-6.1 Terra
 * (2.5) and of later models (2). GPT models that it has no such comment on are given the higher rate.
 */
function getLongCacheWriteFactor(modelId: string): number {
  return /^openai\/gpt-(5|6(?!\.[2-9]))/.test(modelId) ? 2.5 : 2;
}

/** Returns the tier that a reply reports under its common name, or undefined if `reportedTier` names no tier. */
export function normalizeServiceTier(reportedTier: unknown): string | undefined {
  if (typeof reportedTier !== 'string' || !/^\w{1,32}$/.test(reportedTier)) return undefined;
  const tier = reportedTier.toLowerCase();
  return tier === 'auto' ? undefined : (TIER_ALIASES.get(tier) ?? tier);
}

/**
 * Returns the price of a call that `servedTier` served. If that tier is not known, returns the higher of the requested
 * tier's price and the default price, since either may apply. A tier that is paid for in advance, such as reserved
 * capacity, has the default price.
 */
function getTierPrice({ id, price, tierPrices = {}, serviceTier }: ModelConfig, servedTier?: string): Price | null {
  const tier = servedTier ?? (serviceTier === 'priority' ? serviceTier : 'default');
  if (Object.hasOwn(tierPrices, tier)) return tierPrices[tier] as Price;
  const factor = TIER_FACTORS.find(([pattern, name]) => name === tier && pattern.test(id))?.[2];
  return price && factor ? scalePrice(price, () => factor) : price;
}

/** Returns the cost of a call, or null if the model has no price. If the reply reports no TTL, the requested one applies. */
export function computeCallCostUsd(
  config: ModelConfig,
  tokens: TokenCounts,
  reply: Pick<Completion, 'serviceTier' | 'longCacheWriteTokens'> = {},
): number | null {
  return computeCostUsd(tokens, getTierPrice(config, normalizeServiceTier(reply.serviceTier)), {
    tokenCount: reply.longCacheWriteTokens ?? (config.cacheTtl ? tokens.cacheWriteTokens : 0),
    inputFactor: getLongCacheWriteFactor(config.id),
  });
}

/** Returns the cost of a prompt that has not been sent yet, or null if the model has no price. */
export function estimatePromptCostUsd(config: ModelConfig, cachedTokens: number, newTokens: number): number | null {
  const cacheWriteTokens = config.cacheTtl ? newTokens : 0;
  const tokens = {
    ...NO_TOKENS,
    inputTokens: cachedTokens + newTokens,
    cacheReadTokens: cachedTokens,
    cacheWriteTokens,
  };
  return computeCallCostUsd(config, tokens);
}
