import type { FileClass, LongCacheTtl, ModelConfig, ReasoningEffort, ServiceTier } from '../core/manifest/model.ts';
import { getCatalogName, type ModelName } from './model-id.ts';

export interface ModelCapabilities {
  temperature: 'always' | 'withoutReasoning' | 'never';
  maxTemperature: number;
  /** The upper bound of an automatic output limit. */
  maxOutputTokens: number;
  /** The default for a model that has no context window in the price list. */
  contextWindow: number;
  /** The limit on the prompt alone, which can be lower than the context window minus the output limit. */
  maxInputTokens: number;
  /** How the request enables reasoning, if the protocol has several ways. The last three are Bedrock field names. */
  thinking:
    | 'standard'
    | 'claudeBudget'
    | 'claudeAdaptive'
    | 'nova'
    | 'reasoning.effort'
    | 'reasoning_effort'
    | 'reasoning_config';
  /** The `thinking.type` that is sent to Claude for `reasoning: none`. */
  thinkingOff: 'disabled' | 'between_tools';
  efforts: readonly ReasoningEffort[];
  acceptsBudget: boolean;
  thinksByDefault: boolean;
  nativeSchema: 'always' | 'withoutTools' | 'never';
  forcedTool: 'always' | 'withoutReasoning' | 'never';
  /** The positions at which the model accepts cache points. */
  cachePoints: 'all' | 'system' | 'none';
  /** The TTLs of the prompt cache, if a request can choose between them. */
  cacheTtls?: { default: string; long: LongCacheTtl };
  /** The tiers that a request can select besides the default tier. */
  serviceTiers: readonly ServiceTier[];
  callIdPattern: RegExp;
  /** Whether user text may directly follow tool results. */
  allowsTextAfterResults: boolean;
  /** Whether a document may be in the same turn as tool results. */
  allowsDocumentsAfterResults: boolean;
  /** Whether the model resolves references to `$defs` in a tool's schema. */
  resolvesReferences: boolean;
  /** Whether a request with tools can be streamed. */
  streamsWithTools: boolean;
  /** Whether a system prompt in the `instructions` of a Responses request is cached. */
  cachesInstructions: boolean;
  /** The format of a tool result on Bedrock. */
  resultFormat: 'text' | 'textWithStatus' | 'json';
  /** The name of the output limit field in a Chat Completions request. */
  outputLimitField: 'max_tokens' | 'max_completion_tokens';
  /** Whether the provider rejects a turn's tool calls if they have no signature. */
  requiresCallSignature: boolean;
  /** The file classes that the model accepts in native format. */
  accepts: readonly FileClass[];
  fileLimits: FileLimits;
  /**
   * Whether the model reads a PDF's page images, besides its text, only with citations enabled. Citations cannot be
   * combined with a native schema.
   */
  requiresPdfCitations: boolean;
}

/** Limits per request. Sizes are measured before base64 encoding, which adds a third. */
interface FileLimits {
  images: { count: number; mb: number; pixels?: number };
  documents: { count: number; mb: number };
  requestMb: number;
}

export const EFFORTS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
const BASE_EFFORTS = ['low', 'medium', 'high'] as const;
/** The values that the `effort` fields of Converse and of Claude accept. */
const LOW_TO_MAX_EFFORTS = [...BASE_EFFORTS, 'xhigh', 'max'] as const;
const NONE_TO_MAX_EFFORTS = ['none', ...LOW_TO_MAX_EFFORTS] as const;

const CLAUDE_IMAGE_LIMITS = { count: 20, mb: 3.75, pixels: 8000 };
const BEDROCK_FILE_LIMITS: FileLimits = {
  images: CLAUDE_IMAGE_LIMITS,
  documents: { count: 5, mb: 4.5 },
  requestMb: 14,
};
const ANTHROPIC_FILE_LIMITS: FileLimits = {
  images: CLAUDE_IMAGE_LIMITS,
  documents: { count: 20, mb: 22 },
  requestMb: 22,
};
const OPENAI_FILE_LIMITS: FileLimits = {
  images: { count: 100, mb: 20 },
  documents: { count: 20, mb: 22 },
  requestMb: 32,
};

/** Defaults for an unknown model: no setting is sent unless it is configured, and few configured ones are rejected. */
const DEFAULT_CAPABILITIES: ModelCapabilities = {
  temperature: 'always',
  maxTemperature: 2,
  maxOutputTokens: 32_000,
  contextWindow: 128_000,
  maxInputTokens: Infinity,
  thinking: 'standard',
  thinkingOff: 'disabled',
  efforts: EFFORTS,
  acceptsBudget: false,
  thinksByDefault: false,
  nativeSchema: 'never',
  forcedTool: 'never',
  cachePoints: 'none',
  serviceTiers: ['flex', 'priority'],
  callIdPattern: /^[\w.:-]{1,64}$/,
  allowsTextAfterResults: true,
  allowsDocumentsAfterResults: true,
  resolvesReferences: false,
  streamsWithTools: true,
  cachesInstructions: true,
  resultFormat: 'text',
  outputLimitField: 'max_tokens',
  requiresCallSignature: false,
  accepts: [],
  fileLimits: { ...OPENAI_FILE_LIMITS, requestMb: 14 },
  requiresPdfCitations: false,
};

const createClaudePattern = (models: string): RegExp => new RegExp(`^(bedrock|anthropic)/.*claude-(${models})`);
const createGptPattern = (models: string): RegExp => new RegExp(`^(openai|compatible|bedrock)/(.*[./:])?(${models})`);

/** Every rule that matches `provider/name` applies, and later rules override earlier ones. */
const CAPABILITY_RULES: [RegExp, Partial<ModelCapabilities>][] = [
  [
    /^bedrock\//,
    { maxTemperature: 1, allowsTextAfterResults: false, maxOutputTokens: 4096, efforts: LOW_TO_MAX_EFFORTS },
  ],
  [/^openai\//, { nativeSchema: 'always', forcedTool: 'always' }],
  [/^(ollama|compatible|gemini)\//, { callIdPattern: /^\S+$/ }],
  [/^(ollama|compatible)\//, { thinksByDefault: true, maxOutputTokens: 8192, nativeSchema: 'always' }],
  [/^ollama\//, { contextWindow: 32_768 }],
  [/^gemini\//, { nativeSchema: 'withoutTools', forcedTool: 'always', acceptsBudget: true, thinksByDefault: true }],
  [/^gemini\/(models\/)?gemini-(?![12]\.)/, { requiresCallSignature: true }],

  // A Claude model that matches no later rule has the restrictions of the newest one.
  [
    /^anthropic\/|^bedrock\/.*claude-/,
    {
      temperature: 'never',
      maxTemperature: 1,
      maxOutputTokens: 128_000,
      contextWindow: 200_000,
      thinking: 'claudeAdaptive',
      efforts: LOW_TO_MAX_EFFORTS,
      thinksByDefault: true,
      cachePoints: 'all',
      callIdPattern: /^[\w-]{1,64}$/,
      allowsTextAfterResults: true,
      resolvesReferences: true,
      resultFormat: 'textWithStatus',
    },
  ],
  [
    createClaudePattern('3|\\w+-4'),
    {
      temperature: 'withoutReasoning',
      maxOutputTokens: 64_000,
      thinking: 'claudeBudget',
      efforts: EFFORTS,
      acceptsBudget: true,
      thinksByDefault: false,
      forcedTool: 'withoutReasoning',
    },
  ],
  [createClaudePattern('3-(?!7)'), { efforts: [], acceptsBudget: false, maxOutputTokens: 4096, cachePoints: 'none' }],
  [createClaudePattern('opus-4-(0|1|2025)'), { maxOutputTokens: 32_000 }],
  [createClaudePattern('\\w+-4-[6-9]'), { thinking: 'claudeAdaptive', efforts: ['none', ...BASE_EFFORTS, 'max'] }],
  [
    createClaudePattern('\\w+-4-[7-9]|(sonnet|opus)-5(?!-\\d\\b)|haiku-5-5'),
    { temperature: 'never', efforts: NONE_TO_MAX_EFFORTS, acceptsBudget: false, forcedTool: 'always' },
  ],
  [createClaudePattern('opus-4-7'), { forcedTool: 'withoutReasoning' }],
  [/^bedrock\/.*claude-sonnet-5(?!-\d\b)/, { forcedTool: 'withoutReasoning' }],
  [createClaudePattern('sonnet-5-5'), { efforts: NONE_TO_MAX_EFFORTS, thinkingOff: 'between_tools' }],
  // Sonnet 4.6 and Haiku 4.5 also accept a schema, but their output does not reliably conform to it.
  [createClaudePattern('sonnet-4-5|opus-4-[56]|(sonnet|opus|haiku)-5'), { nativeSchema: 'always' }],
  [/^anthropic\/claude-fable-/, { nativeSchema: 'always' }],
  // The API version that the SDK requests rejects a temperature for every model.
  [/^anthropic\//, { temperature: 'never' }],

  [createGptPattern('gpt-\\d|o[1-9]($|-)'), { resolvesReferences: true }],
  [createGptPattern('gpt-[34]'), { efforts: [], thinksByDefault: false, maxOutputTokens: 8192 }],
  [createGptPattern('gpt-3|gpt-4($|-)|gpt-4o-2024-05'), { nativeSchema: 'never', maxOutputTokens: 4096 }],
  [
    createGptPattern('gpt-[5-9]|o[1-9]($|-)'),
    { temperature: 'never', thinksByDefault: true, maxOutputTokens: 64_000, outputLimitField: 'max_completion_tokens' },
  ],
  [createGptPattern('gpt-[5-9]'), { maxOutputTokens: 128_000, maxInputTokens: 922_000 }],
  [createGptPattern('gpt-5($|-|\\.[1-3]|\\.4-(mini|nano))'), { maxInputTokens: 272_000 }],
  [createGptPattern('gpt-(5\\.\\d|[6-9])'), { temperature: 'withoutReasoning', efforts: NONE_TO_MAX_EFFORTS }],
  [createGptPattern('gpt-5\\.[1-4]'), { thinksByDefault: false }],
  // Reasoning cannot be disabled on these models.
  [
    createGptPattern('gpt-([\\d.]+-(astra|pro|chat)|5\\.1-codex|6\\.\\d-(sol|terra))'),
    { temperature: 'never', efforts: LOW_TO_MAX_EFFORTS, thinksByDefault: true },
  ],
  [createGptPattern('gpt-6[\\d.]*-(astra|sol|terra|luna|cyber)'), { contextWindow: 1_000_000 }],
  [/^openai\/gpt-6[\d.]*-(astra|sol|terra|luna|cyber)/, { contextWindow: 1_050_000 }],
  [createGptPattern('gpt-(6\\.[2-9]|[7-9])'), { cachesInstructions: false }],
  // Bedrock caches implicitly for these models, and rejects a cache point after a tool result.
  [/^bedrock\/.*gpt-[5-9]/, { temperature: 'never', thinking: 'reasoning.effort' }],
  [
    /^bedrock\/.*gpt-oss/,
    { thinking: 'reasoning_effort', efforts: BASE_EFFORTS, thinksByDefault: true, maxOutputTokens: 16_000 },
  ],

  [
    /^bedrock\/.*amazon\.nova/,
    {
      efforts: [],
      forcedTool: 'always',
      cachePoints: 'system',
      allowsTextAfterResults: true,
      resultFormat: 'textWithStatus',
    },
  ],
  [
    /^bedrock\/.*amazon\.nova-2/,
    { thinking: 'nova', efforts: ['none', ...BASE_EFFORTS], forcedTool: 'withoutReasoning', maxOutputTokens: 32_000 },
  ],
  [/^bedrock\/.*(meta\.llama|writer\.|amazon\.titan|mistral\.)/, { efforts: [] }],
  [/^bedrock\/.*(meta\.llama3-\d+b|amazon\.titan)/, { maxOutputTokens: 2048 }],
  [/^bedrock\/.*(deepseek\.r1|thinking|minimax)/, { thinksByDefault: true, maxOutputTokens: 16_000 }],
  [/^bedrock\/.*kimi-k3/, { thinksByDefault: true, maxOutputTokens: 32_000 }],
  [
    /^bedrock\/.*(xai\.grok|amazon\.ergo)/,
    { thinking: 'reasoning.effort', temperature: 'never', maxOutputTokens: 32_000 },
  ],
  [/^bedrock\/.*xai\.grok/, { efforts: [...BASE_EFFORTS, 'xhigh'], thinksByDefault: true }],
  [
    /^bedrock\/.*qwen3(?!-coder)/,
    { thinking: 'reasoning_config', efforts: ['none', ...BASE_EFFORTS], maxOutputTokens: 16_000 },
  ],
  // Only the effort `high` enables reasoning on these models.
  [
    /^bedrock\/.*(deepseek\.v3|glm)/,
    { thinking: 'reasoning_effort', efforts: ['none', 'high'], maxOutputTokens: 16_000 },
  ],
  [/^bedrock\/.*glm-(5\.[3-9]|[6-9])/, { efforts: LOW_TO_MAX_EFFORTS, thinksByDefault: true, maxOutputTokens: 32_000 }],
  [/^bedrock\/.*(meta\.llama|mistral\.|cohere\.command|ai21\.|writer\.)/, { streamsWithTools: false }],
  [/^bedrock\/.*(qwen3|mistral-large-3|minimax|kimi|glm)/, { nativeSchema: 'always' }],
  [/^(bedrock|compatible)\/.*(stral|ixtral)/i, { callIdPattern: /^[a-zA-Z0-9]{9}$/, allowsTextAfterResults: false }],
  [/^bedrock\/.*mistral\./, { resultFormat: 'json' }],

  [/^ollama\/|^bedrock\/.*claude-/, { serviceTiers: [] }],
  [/^anthropic\//, { serviceTiers: ['priority'] }],
  [
    /^anthropic\/(?!claude-3-(?!7))|^bedrock\/.*claude-[a-z]+-(4-[5-9]|[5-9])/,
    { cacheTtls: { default: '5m', long: '1h' } },
  ],
  [/^openai\/gpt-(5\.[6-9]|[6-9])/, { cacheTtls: { default: '30m', long: '12h' } }],

  [/^bedrock\//, { fileLimits: BEDROCK_FILE_LIMITS }],
  [/^anthropic\//, { fileLimits: ANTHROPIC_FILE_LIMITS }],
  [/^openai\//, { fileLimits: OPENAI_FILE_LIMITS }],
  [
    /^anthropic\/|^bedrock\/.*claude-|^openai\/(ft:)?(gpt-(4o|4\.|[5-9])|o4|o[13](?!-mini))/,
    { accepts: ['image', 'pdf'] },
  ],
  [/^bedrock\/.*claude-/, { requiresPdfCitations: true, allowsDocumentsAfterResults: false }],
  [createClaudePattern('3-(?!7)'), { accepts: ['image'], requiresPdfCitations: false }],
  [createClaudePattern('3-5-haiku'), { accepts: [] }],
  [/^bedrock\/.*amazon\.nova-(2-)?(lite|pro|premier)/, { accepts: ['image', 'pdf', 'docx', 'xlsx'] }],
  [/^bedrock\/.*(llama4|llama3-2-(11|90)b|pixtral|qwen3-vl|gpt-(5\.[6-9]|[6-9]))/, { accepts: ['image'] }],
  [/^(ollama|compatible)\/.*(llava|vision|pixtral|qwen[\d.]*-?vl)/i, { accepts: ['image'] }],
  [/^gemini\/(models\/)?gemini-/, { accepts: ['image', 'audio'] }],
];

export function getModelCapabilities({
  provider,
  name,
  accepts,
}: ModelName & Pick<ModelConfig, 'accepts'>): ModelCapabilities {
  const id = `${provider}/${getCatalogName(name)}`;
  const overrides = CAPABILITY_RULES.filter(([pattern]) => pattern.test(id)).map(([, override]) => override);
  return Object.assign({}, DEFAULT_CAPABILITIES, ...overrides, accepts && { accepts });
}
