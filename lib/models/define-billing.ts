/** Compiles the settings that determine the cost of a call: `price`, `serviceTier` and `cacheTtl`. */
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { ModelConfig, ServiceTier, TokenRates } from '../core/manifest/model.ts';
import type { ModelCapabilities } from './capabilities.ts';
import { scalePrice } from './cost.ts';
import type { ModelPricing } from './pricing.ts';

interface BillingSettings {
  price?: Pick<TokenRates, 'input' | 'output'> & Partial<TokenRates>;
  serviceTier?: ServiceTier;
  cacheTtl?: string | number;
}

type BillingConfig = Pick<ModelConfig, 'price' | 'tierPrices' | 'serviceTier' | 'cacheTtl'>;

export function compileBilling(
  settings: BillingSettings,
  model: Pick<ModelConfig, 'id' | 'provider'>,
  capabilities: ModelCapabilities,
  pricing: ModelPricing,
  context: CompileContext,
): BillingConfig {
  checkServiceTier(settings, model, capabilities, pricing, context.getChild('serviceTier'));
  return {
    serviceTier: settings.serviceTier,
    cacheTtl: compileCacheTtl(settings.cacheTtl, model.id, capabilities, context.getChild('cacheTtl')),
    ...compilePrices(settings.price, pricing),
  };
}

/** A custom price is that of the default tier. Each other tier differs from it by the same ratio as in the price list. */
function compilePrices(
  customRates: BillingSettings['price'],
  { price: listPrice, tierPrices }: ModelPricing,
): BillingConfig {
  if (!customRates) return { price: listPrice ?? null, tierPrices };
  const price = { cacheRead: customRates.input, cacheWrite: customRates.input, ...customRates };
  if (!listPrice || !tierPrices) return { price };
  const tierEntries = Object.entries(tierPrices).map(([tier, tierPrice]) => [
    tier,
    scalePrice(price, (rateName) => (listPrice[rateName] > 0 ? tierPrice[rateName] / listPrice[rateName] : 1)),
  ]);
  return { price, tierPrices: Object.fromEntries(tierEntries) };
}

function checkServiceTier(
  { serviceTier, price: customRates }: BillingSettings,
  { id, provider }: Pick<ModelConfig, 'id' | 'provider'>,
  { serviceTiers }: ModelCapabilities,
  pricing: ModelPricing,
  context: CompileContext,
): void {
  if (serviceTier === undefined || serviceTier === 'default') return;
  // The price list has every tier of OpenAI's models, and no other source has the tiers of a compatible server.
  const needsListedRates = (provider === 'openai' || provider === 'compatible') && pricing.price && !customRates;
  if (!serviceTiers.includes(serviceTier)) {
    context.reportDiagnostic(
      `${id} has no ${serviceTier} tier.`,
      'Remove serviceTier, or use a model that has this tier, such as openai/gpt-6-luna.',
    );
  } else if (needsListedRates && !pricing.tierPrices?.[serviceTier]) {
    context.reportDiagnostic(
      `The price list has no ${serviceTier} tier for ${id}.`,
      'Remove serviceTier. If the provider does offer this tier for the model, set price: { input, output }.',
    );
  }
}

/** `cacheTtl` is a minimum, so it selects the shortest of the model's TTLs that is at least as long. */
function compileCacheTtl(
  cacheTtl: BillingSettings['cacheTtl'],
  modelId: string,
  { cacheTtls }: ModelCapabilities,
  context: CompileContext,
): ModelConfig['cacheTtl'] {
  if (cacheTtl === undefined) return undefined;
  const ttlMs = context.parseDuration(cacheTtl);
  if (!cacheTtls) {
    context.reportDiagnostic(
      `The prompt cache of ${modelId} has no TTL setting.`,
      'Remove cacheTtl, or use Claude 4.5 or later, or GPT-5.6 or later through openai/.',
    );
    return undefined;
  }
  if (ttlMs > context.parseDuration(cacheTtls.long)) {
    context.reportDiagnostic(
      `A cacheTtl of ${cacheTtl} exceeds the longest TTL of ${modelId}.`,
      `Use ${cacheTtls.long} or less.`,
    );
  }
  return ttlMs > context.parseDuration(cacheTtls.default) ? cacheTtls.long : undefined;
}
