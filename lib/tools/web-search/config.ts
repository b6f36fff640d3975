import type { SecretRef } from '../../core/manifest/requirements.ts';

export const MAX_BRAVE_WORDS = 50;

export interface WebSearchConfig {
  provider: 'duckduckgo' | 'brave' | 'tavily';
  /** The URL has no trailing slash. */
  baseUrl: string;
  apiKey?: SecretRef;
  maxResults: number;
  allowPrivate?: boolean;
}

export type WebSearchResult = { title: string; url: string; snippet: string };
