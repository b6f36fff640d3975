import type { EmbeddingConfig } from '../../core/manifest/memory.ts';

/** Some models embed a query differently from a document. */
export type EmbeddingPurpose = 'query' | 'document';

export interface EmbedRequest extends EmbeddingConfig {
  texts: string[];
  purpose: EmbeddingPurpose;
  apiKey?: string;
  signal: AbortSignal;
}

/** The service's response, before validation. */
export interface EmbedResponse {
  vectors?: (number[] | undefined)[];
  tokenCount?: number;
}

/** Sends one request without retries, and propagates the SDK's errors. */
export type EmbedRequestSender = (request: EmbedRequest) => Promise<EmbedResponse>;
