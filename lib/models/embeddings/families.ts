import type { ModelName } from '../model-id.ts';

/** The protocol and limits of a family of embedding models. */
export interface EmbeddingFamily {
  protocol: 'titan' | 'cohere' | 'openai';
  /** The maximum number of texts per request. */
  batchSize: number;
  /** The maximum number of characters per text. */
  maxChars: number;
  /** Undefined if the supported dimensions are unknown. */
  supportedDimensions?: number[];
  /** Whether a request can specify fewer dimensions than the model's default. */
  canReduceDimensions?: boolean;
}

/** A text of this length has fewer than 8,192 tokens, even at two tokens per character. */
const MAX_TEXT_CHARS = 4000;

const BEDROCK_FAMILIES: [RegExp, EmbeddingFamily][] = [
  [
    /titan-embed-text-v2/,
    {
      protocol: 'titan',
      batchSize: 1,
      maxChars: MAX_TEXT_CHARS,
      supportedDimensions: [256, 512, 1024],
      canReduceDimensions: true,
    },
  ],
  [
    /titan-embed-(text-v1|g1-text)/,
    { protocol: 'titan', batchSize: 1, maxChars: MAX_TEXT_CHARS, supportedDimensions: [1536] },
  ],
  [
    /cohere\.embed-v4/,
    {
      protocol: 'cohere',
      batchSize: 96,
      maxChars: MAX_TEXT_CHARS,
      supportedDimensions: [256, 512, 1024, 1536],
      canReduceDimensions: true,
    },
  ],
  [/cohere\.embed-\w+-v3/, { protocol: 'cohere', batchSize: 96, maxChars: 2048, supportedDimensions: [1024] }],
];

/** Returns undefined for a model that is known not to be an embedding model, or whose protocol is unsupported. */
export function findEmbeddingFamily({ provider, name }: ModelName): EmbeddingFamily | undefined {
  if (provider === 'bedrock') return BEDROCK_FAMILIES.find(([pattern]) => pattern.test(name))?.[1];
  if (provider === 'anthropic' || /^(gpt-|o\d)/.test(name)) return undefined;
  const canReduceDimensions = provider === 'openai' && name.startsWith('text-embedding-3');
  return { protocol: 'openai', batchSize: 32, maxChars: MAX_TEXT_CHARS, canReduceDimensions };
}
