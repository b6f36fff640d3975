import { calcPrice, findProvider, type ModelInfo, type ModelPrice } from '@pydantic/genai-prices';
import type { Price, Provider, TokenRates } from '../core/manifest/model.ts';
import { stringifyJson } from '../core/util/json.ts';
import { normalizeServiceTier } from './billing.ts';
import { getCatalogName, type ModelName, PROFILE_PREFIX_PATTERN } from './model-id.ts';
import { findUnlistedPricing } from './unlisted-pricing.ts';

export interface ModelPricing {
  price?: Price;
  tierPrices?: Record<string, Price>;
  contextWindow?: number;
}

const PRICING_PROVIDER_IDS: Partial<Record<Provider, string>> = {
  bedrock: 'aws',
  openai: 'openai',
  anthropic: 'anthropic',
  gemini: 'google',
};

/** Looks up this exact model in the bundled price list. A known `baseUrl`, such as Groq's, has its own prices. */
export function findModelPricing({ provider, name }: ModelName, baseUrl?: string): ModelPricing {
  if (provider === 'ollama') return { price: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };
  const providerId = (baseUrl && findProvider({ providerApiUrl: baseUrl })?.id) ?? PRICING_PROVIDER_IDS[provider];
  const catalogId = getCatalogName(name).toLowerCase();
  if (!providerId || !catalogId) return {};
  const match = calcPrice({}, catalogId, { providerId });
  if (!match || !isSameModel(catalogId, match.model))
    return (providerId === 'aws' && findUnlistedPricing(catalogId)) || {};
  // Embedding models have no output token price.
  const prices = /embed/.test(catalogId) ? { output_mtok: 0, ...match.model_price } : match.model_price;
  const tierEntries = listServiceTiers(match.model).flatMap((tier) => {
    const tierMatch = calcPrice({}, catalogId, { providerId, priceContext: { service_tier: tier } });
    const tierPrice = tierMatch && toPrice(tierMatch.model_price);
    return tierPrice ? [[tier, tierPrice] as const] : [];
  });
  return {
    price: toPrice(prices),
    ...(tierEntries.length > 0 && { tierPrices: Object.fromEntries(tierEntries) }),
    contextWindow: match.model.context_window,
  };
}

/** Lists the tiers other than the default tier that `model` has rates for. */
function listServiceTiers({ price_variants: variants = [] }: ModelInfo): string[] {
  const tiers = new Set(variants.flatMap(({ when }) => when.service_tier ?? []));
  return [...tiers].filter((tier) => tier !== 'default' && normalizeServiceTier(tier) === tier);
}

/** The price list matches on prefixes, which would assign an older model's price to a new model. */
function isSameModel(name: string, { id, match }: ModelInfo): boolean {
  return getBaseName(name) === getBaseName(id) || stringifyJson(match).includes(stringifyJson({ equals: name }));
}

function getBaseName(name: string): string {
  return name
    .toLowerCase()
    .replace(/^regional\./, '')
    .replace(PROFILE_PREFIX_PATTERN, '')
    .replace(/(-v\d+)?(:\d+)?$/, '')
    .replace(/-(latest|\d{8}|\d{4}-\d\d-\d\d)$/, '')
    .replace(/-0$/, '');
}

function toPrice(prices: ModelPrice): Price | undefined {
  const { input_mtok: input } = prices;
  if (input === undefined || prices.output_mtok === undefined) return undefined;
  const thresholdTokens = typeof input === 'object' ? input.tiers[0]?.start : undefined;
  return {
    ...getRates(prices, 0),
    ...(thresholdTokens ? { longContext: { above: thresholdTokens, ...getRates(prices, thresholdTokens) } } : {}),
  };
}

function getRates(prices: ModelPrice, tokenCount: number): TokenRates {
  const getRate = (key: string): number | undefined => {
    const price = prices[key];
    if (typeof price !== 'object') return price;
    return price.tiers.findLast(({ start }) => start <= tokenCount)?.price ?? price.base;
  };
  const input = getRate('input_mtok') ?? 0;
  return {
    input,
    output: getRate('output_mtok') ?? 0,
    cacheRead: getRate('cache_read_mtok') ?? input,
    cacheWrite: getRate('cache_write_mtok') ?? input,
  };
}
