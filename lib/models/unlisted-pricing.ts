/** Pricing for the Bedrock model ids that are missing from the bundled price list. Delete an entry once it is listed. */
import type { Price, TokenRates } from '../core/manifest/model.ts';
import { PROFILE_PREFIX_PATTERN } from './model-id.ts';

/** `rates` are in US dollars per million tokens. `contextWindow` defaults to that of `getModelCapabilities`. */
type PricingEntry = [
  rates: [input: number, output: number, cacheRead: number, cacheWrite?: number],
  contextWindow?: number,
];

/** Keyed by Bedrock model id, which has the form `<vendor>.<model name>`. */
const PRICING_ENTRIES = new Map<string, PricingEntry>([
  ['openai.gpt-6-cyber', [[20, 100, 2, 25]]],
  ['openai.gpt-6.2-cyber', [[40, 200, 2, 50]]],
  ['moonshotai.kimi-k3.1', [[4, 20, 0.2, 5], 1_000_000]],
  ['zai.glm-5.3', [[1.68, 5.28, 0.312, 2.1], 1_000_000]],
  ['zai.glm-5.4', [[1.4, 4.4, 0.26, 1.75], 1_000_000]],
  ['cohere.embed-v4', [[0.12, 0, 0.12]]],
  ['cohere.embed-english-v3', [[0.1, 0, 0.1]]],
  ['cohere.embed-multilingual-v3', [[0.1, 0, 0.1]]],
]);

const GPT_LONG_CONTEXT_TOKENS = 272_000;
/** Bedrock's surcharge outside a `global.` profile, which Cohere's models do not have. */
const REGIONAL_FACTOR = 1.1;

export function findUnlistedPricing(bedrockId: string): { price: Price; contextWindow?: number } | undefined {
  const id = bedrockId.replace(PROFILE_PREFIX_PATTERN, '').replace(/(-v1)?:\d+$/, '');
  const entry = PRICING_ENTRIES.get(id);
  if (!entry) return undefined;
  const [[input, output, cacheRead, cacheWrite = input], contextWindow] = entry;
  const isRegional = !bedrockId.startsWith('global.') && !id.startsWith('cohere.');
  const rates = scaleRates({ input, output, cacheRead, cacheWrite }, isRegional ? REGIONAL_FACTOR : 1);
  const longContext = { above: GPT_LONG_CONTEXT_TOKENS, ...scaleRates(rates, 2, 1.5) };
  return { price: id.startsWith('openai.') ? { ...rates, longContext } : rates, contextWindow };
}

function scaleRates(rates: TokenRates, inputFactor: number, outputFactor = inputFactor): TokenRates {
  const scaleRate = (rate: number, factor: number): number => Number((rate * factor).toFixed(6));
  return {
    input: scaleRate(rates.input, inputFactor),
    output: scaleRate(rates.output, outputFactor),
    cacheRead: scaleRate(rates.cacheRead, inputFactor),
    cacheWrite: scaleRate(rates.cacheWrite, inputFactor),
  };
}
