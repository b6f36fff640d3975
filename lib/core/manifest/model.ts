import type { ResourceRequirement, SecretRef } from './requirements.ts';

export type Provider = 'bedrock' | 'openai' | 'anthropic' | 'gemini' | 'ollama' | 'compatible';

export type ReasoningEffort = 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';

/** Prices in US dollars per million tokens. */
export interface TokenRates {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface Price extends TokenRates {
  /** The rates for all tokens of a call whose input exceeds `above` tokens. */
  longContext?: TokenRates & { above: number };
}

export type ServiceTier = 'default' | 'flex' | 'priority';

/** The TTLs that cost more to write than a provider's default TTL. */
export type LongCacheTtl = '1h' | '12h';

export type FileClass = 'image' | 'audio' | 'pdf' | 'docx' | 'xlsx';

export interface ModelConfig {
  /** The id in the definition, such as `bedrock/us.anthropic.claude-sonnet-5-6`. */
  id: string;
  provider: Provider;
  /** The provider's model name: `id` without its prefix. */
  name: string;
  baseUrl?: string;
  apiKey?: SecretRef;
  temperature?: number;
  maxOutputTokens: number;
  /** Set if the definition specifies `maxOutputTokens`, which is then never increased. */
  isOutputLimitFixed?: true;
  /** The idle timeout of a call, if the definition specifies it. */
  idleTimeoutMs?: number;
  /** A reasoning effort level, or a reasoning budget in tokens. */
  reasoning?: ReasoningEffort | number;
  guardrail?: { id: string; version: string };
  /** The maximum total of input and output tokens. */
  contextWindow: number;
  /** The file classes that the model accepts natively, if the definition specifies them. */
  accepts?: FileClass[];
  /** The requested tier. If omitted, the provider chooses one, as the account's settings specify. */
  serviceTier?: ServiceTier;
  /** Omitted for the provider's default TTL. */
  cacheTtl?: LongCacheTtl;
  /** The price on the default tier. */
  price: Price | null;
  /** The price on each other tier that the price list has, keyed by the tier's name. */
  tierPrices?: Record<string, Price>;
  /** Tried in order when this model is throttled or unavailable. */
  fallback: ModelConfig[];
  /** Whether the fallbacks are also tried after a model's refusal. */
  fallbackOnRefusal?: boolean;
  /** The resource requirements of this model and its fallbacks. */
  needs: ResourceRequirement[];
}
