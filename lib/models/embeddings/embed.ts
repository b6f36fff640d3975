import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import { estimateBilledTokens } from '../../core/messages/tokens.ts';
import { NO_USAGE, type Usage } from '../../core/messages/usage.ts';
import { computeCostUsd } from '../cost.ts';
import { resolveApiKey } from '../create-model.ts';
import { toModelError } from '../errors.ts';
import { type ModelAccess, ModelError } from '../model.ts';
import { type EmbeddingFamily, findEmbeddingFamily } from './families.ts';
import type { EmbeddingPurpose, EmbedRequest, EmbedRequestSender } from './protocol.ts';

const MAX_CONCURRENT_REQUESTS = 8;
const INITIAL_BACKOFF_MS = 500;
/** Exceeds any per-minute rate limit window. A longer retry delay fails instead of blocking a build or a deployment. */
const MAX_RETRY_AFTER_MS = 120_000;
/** llama.cpp's message, with status 500, for a text that has more tokens than its batch size. */
const INPUT_TOO_LARGE_PATTERN = /too large to process/;
/** Every model accepts a text of this length, so a rejection of one has another cause. */
const MIN_TEXT_CHARS = 100;

const PROTOCOL_LOADERS: Record<EmbeddingFamily['protocol'], () => Promise<EmbedRequestSender>> = {
  titan: async () => (await import('./bedrock.ts')).embedWithTitan,
  cohere: async () => (await import('./bedrock.ts')).embedWithCohere,
  openai: async () => (await import('./openai.ts')).embedWithOpenAi,
};

export interface EmbedOptions extends Pick<ModelAccess, 'getSecret'> {
  signal: AbortSignal;
  /** Called with the usage of each billed request, even if another request fails. */
  recordUsage(usage: Usage): void;
  /** The maximum number of retries of a throttled request. */
  maxRetryCount?: number;
}

/** Returns one vector per text. A text over the model's limit is truncated. Throws only {@link ModelError}. */
export async function embedTexts(
  texts: string[],
  purpose: EmbeddingPurpose,
  embeddings: EmbeddingConfig,
  options: EmbedOptions,
): Promise<number[][]> {
  const { getSecret, signal } = options;
  const { protocol, batchSize, maxChars } = findEmbeddingFamily(embeddings.model) as EmbeddingFamily;
  const [sendRequest, apiKey] = await Promise.all([
    PROTOCOL_LOADERS[protocol](),
    resolveApiKey(embeddings.model, { getSecret }),
  ]);

  const offsets = Array.from({ length: Math.ceil(texts.length / batchSize) }, (_, index) => index * batchSize);
  let firstError: unknown;
  const embedBatchAtOffset = async (offset: number): Promise<number[][]> => {
    if (firstError) return [];
    const truncatedTexts = texts
      .slice(offset, offset + batchSize)
      .map((text) => text.slice(0, maxChars).toWellFormed());
    // Rejecting here would not await the in-flight requests, whose usage must be recorded.
    return embedBatch(sendRequest, { ...embeddings, texts: truncatedTexts, purpose, apiKey, signal }, options).catch(
      (error: unknown) => {
        firstError ??= error;
        return [];
      },
    );
  };
  const batches = await pMap(offsets, embedBatchAtOffset, { concurrency: MAX_CONCURRENT_REQUESTS });
  if (firstError) throw firstError;
  return batches.flat();
}

async function embedBatch(
  sendRequest: EmbedRequestSender,
  request: EmbedRequest,
  options: EmbedOptions,
  retryCount = 0,
): Promise<number[][]> {
  const { model, texts, dimensions, apiKey, signal } = request;
  try {
    const { vectors = [], tokenCount } = await sendRequest(request);
    const usage = { ...NO_USAGE, inputTokens: tokenCount || estimateBilledTokens(texts.join('')) };
    options.recordUsage({ ...usage, costUsd: computeCostUsd(usage, model.price) });
    const dimensionCount = dimensions ?? vectors[0]?.length;
    const validVectors = vectors.filter(
      (vector): vector is number[] =>
        Array.isArray(vector) && vector.length === dimensionCount && vector.every(Number.isFinite),
    );
    if (dimensionCount && validVectors.length === texts.length) return validVectors;
    const expectedDescription = dimensions ? `a vector of ${dimensions} dimensions` : 'a vector';
    throw new ModelError(
      'invalid_request',
      `${model.id} did not return ${expectedDescription} for each text. Check its settings.`,
    );
  } catch (thrownValue) {
    if (thrownValue instanceof ModelError) throw thrownValue;
    if (signal.aborted) throw new ModelError('timeout', `${model.id} did not respond before the deadline.`);
    const error = toModelError(thrownValue, model, apiKey);
    if (error.kind === 'context_full' || INPUT_TOO_LARGE_PATTERN.test(error.message)) {
      return embedWithTruncation(sendRequest, request, options, error);
    }
    const { retryable, kind, retryAfterMs = 0 } = error;
    const shouldRetry = retryable && (kind === 'throttled' || retryAfterMs > 0) && retryAfterMs <= MAX_RETRY_AFTER_MS;
    if (!shouldRetry || retryCount >= (options.maxRetryCount ?? 0)) throw error;
    const backoffMs = INITIAL_BACKOFF_MS * 2 ** retryCount * (1 + Math.random());
    await sleep(Math.max(retryAfterMs, backoffMs), undefined, { signal }).catch(() => Promise.reject(error));
    return embedBatch(sendRequest, request, options, retryCount + 1);
  }
}

/** Handles a batch that was rejected as too long: embeds each text separately, and truncates one that still fails. */
async function embedWithTruncation(
  sendRequest: EmbedRequestSender,
  request: EmbedRequest,
  options: EmbedOptions,
  error: ModelError,
): Promise<number[][]> {
  const [firstText = '', ...otherTexts] = request.texts;
  if (otherTexts.length === 0 && firstText.length <= MIN_TEXT_CHARS) throw error;
  const texts = otherTexts.length > 0 ? request.texts : [firstText.slice(0, firstText.length * 0.75).toWellFormed()];
  const vectors: number[][] = [];
  for (const text of texts) vectors.push(...(await embedBatch(sendRequest, { ...request, texts: [text] }, options)));
  return vectors;
}
