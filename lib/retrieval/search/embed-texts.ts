import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import type { Usage } from '../../core/messages/usage.ts';
import { embedTexts } from '../../models/embeddings/embed.ts';
import type { EmbeddingPurpose } from '../../models/embeddings/protocol.ts';
import type { ModelAccess } from '../../models/model.ts';
import { quantizeVector, type Vector } from './vectors.ts';

/** Reserves most of a tool's timeout for the fallback to keyword search. */
const EMBEDDING_TIMEOUT_MS = 10_000;

export interface EmbeddingAccess extends ModelAccess {
  signal?: AbortSignal;
  recordUsage(usage: Usage): void;
}

export interface EmbeddingAttempt {
  /** One vector for each text, or empty. */
  vectors: Vector[];
  /** The error message, if an embedding model is configured and the request failed. */
  embeddingErrorMessage?: string;
}

/** Embeds `texts` during a run. Never throws, because a run can fall back to keyword search. */
export async function tryEmbedTexts(
  texts: string[],
  purpose: EmbeddingPurpose,
  embeddings: EmbeddingConfig | undefined,
  { getSecret, scriptedUrl, signal, recordUsage }: EmbeddingAccess,
): Promise<EmbeddingAttempt> {
  if (!embeddings || scriptedUrl) return { vectors: [] };
  const timeoutController = new AbortController();
  const timer = setTimeout(() => timeoutController.abort(), EMBEDDING_TIMEOUT_MS);
  try {
    const combinedSignal = AbortSignal.any(signal ? [signal, timeoutController.signal] : [timeoutController.signal]);
    const vectors = await embedTexts(texts, purpose, embeddings, {
      getSecret,
      recordUsage,
      signal: combinedSignal,
    });
    return { vectors: vectors.map(quantizeVector) };
  } catch (error) {
    return { vectors: [], embeddingErrorMessage: (error as Error).message };
  } finally {
    clearTimeout(timer);
  }
}

/** Returns the `warning` field that a search adds to its result when embedding failed. */
export function buildFallbackWarning(embeddingErrorMessage: string | undefined): { warning?: string } {
  return embeddingErrorMessage ? { warning: `Searched by keywords alone. ${embeddingErrorMessage}` } : {};
}
