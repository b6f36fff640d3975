import type { Price, TokenRates } from '../core/manifest/model.ts';
import { roundUsd, type Usage } from '../core/messages/usage.ts';

export type TokenCounts = Omit<Usage, 'modelCalls' | 'costUsd'>;

/** The unit that `roundUsd` rounds to. A priced call is never rounded down to 0. */
const MIN_COST_USD = 1e-9;

export const NO_TOKENS: TokenCounts = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };

/**
 * Returns the cost of one call in US dollars, or null if `price` is null. `longCacheWrite` is the part of
 * `tokens.cacheWriteTokens` that has a long TTL, with its rate as a multiple of the input rate.
 */
export function computeCostUsd(
  tokens: TokenCounts,
  price: Price | null,
  longCacheWrite = { tokenCount: 0, inputFactor: 0 },
): number | null {
  if (!price) return null;
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = tokens;
  const rates = price.longContext && inputTokens > price.longContext.above ? price.longContext : price;
  const uncachedTokens = Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens);
  const cacheWriteCost =
    Math.max(0, cacheWriteTokens - longCacheWrite.tokenCount) * rates.cacheWrite +
    longCacheWrite.tokenCount * longCacheWrite.inputFactor * rates.input;
  const inputCost = uncachedTokens * rates.input + cacheReadTokens * rates.cacheRead + cacheWriteCost;
  const costUsd = (inputCost + outputTokens * rates.output) / 1e6;
  return costUsd > 0 ? Math.max(roundUsd(costUsd), MIN_COST_USD) : 0;
}

/** Multiplies each rate of `price` by the result of `getFactor` for that rate. */
export function scalePrice(price: Price, getFactor: (rateName: keyof TokenRates) => number): Price {
  const scaleRates = (rates: TokenRates): TokenRates => ({
    input: rates.input * getFactor('input'),
    output: rates.output * getFactor('output'),
    cacheRead: rates.cacheRead * getFactor('cacheRead'),
    cacheWrite: rates.cacheWrite * getFactor('cacheWrite'),
  });
  const { longContext } = price;
  return { ...scaleRates(price), ...(longContext && { longContext: { ...longContext, ...scaleRates(longContext) } }) };
}
