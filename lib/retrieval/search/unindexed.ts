import { LRUCache } from 'lru-cache';
import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { type EmbeddingAccess, tryEmbedTexts } from './embed-texts.ts';
import { extractKeywords } from './keywords.ts';
import { rankEntries, type SearchableEntry } from './rank.ts';
import type { Vector } from './vectors.ts';

/** Bounds the embedding cost of one search. */
const MAX_EMBEDDED_PASSAGES = 128;

/** Avoids embedding a passage again in a later search. */
const vectorCache = new LRUCache<string, Vector>({ max: 4096 });

export interface UnindexedSearchResult<T> {
  rankedPassages: T[];
  /** The number of passages included in semantic search. Keyword search includes all passages. */
  embeddedCount: number;
  embeddingErrorMessage?: string;
}

/** Searches `passages` without an index. Cached vectors are shared only between searches with the same `owner`. */
export async function searchUnindexedPassages<T extends { text: string }>(
  passages: T[],
  query: string,
  { embeddings, owner }: { embeddings?: EmbeddingConfig; owner: string },
  access: EmbeddingAccess,
): Promise<UnindexedSearchResult<T>> {
  const entries = passages.map((passage): SearchableEntry & { passage: T } => ({
    passage,
    keywords: extractKeywords(passage.text),
  }));
  const queryEmbedding = await tryEmbedTexts([query], 'query', embeddings, access);
  const [vector] = queryEmbedding.vectors;
  const selectedEntries = vector ? selectEntriesToEmbed(entries, query) : [];

  const buildCacheKey = ({ passage }: { passage: T }): string =>
    computeFingerprint([owner, embeddings?.tag, passage.text]);
  for (const entry of selectedEntries) entry.vector = vectorCache.get(buildCacheKey(entry));
  const uncachedEntries = selectedEntries.filter((entry) => !entry.vector);
  const texts = uncachedEntries.map(({ passage }) => passage.text);
  const passageEmbeddings = await tryEmbedTexts(texts, 'document', vector && embeddings, access);
  uncachedEntries.forEach((entry, index) => {
    entry.vector = passageEmbeddings.vectors[index];
    vectorCache.set(buildCacheKey(entry), entry.vector);
  });

  const embeddingErrorMessage = queryEmbedding.embeddingErrorMessage ?? passageEmbeddings.embeddingErrorMessage;
  const rankedEntries = rankEntries(entries, { text: query, vector: embeddingErrorMessage ? undefined : vector });
  return {
    rankedPassages: rankedEntries.map(({ passage }) => passage),
    embeddedCount: embeddingErrorMessage ? 0 : selectedEntries.length,
    embeddingErrorMessage,
  };
}

/** Above `MAX_EMBEDDED_PASSAGES`, selects the top keyword matches and an evenly spaced sample of the other entries. */
function selectEntriesToEmbed<T extends SearchableEntry>(entries: T[], text: string): T[] {
  if (entries.length <= MAX_EMBEDDED_PASSAGES) return entries;
  const topEntries = new Set(rankEntries(entries, { text }).slice(0, MAX_EMBEDDED_PASSAGES / 2));
  const otherEntries = entries.filter((entry) => !topEntries.has(entry));
  const sampleSize = MAX_EMBEDDED_PASSAGES - topEntries.size;
  return [
    ...topEntries,
    ...Array.from(
      { length: sampleSize },
      (_, index) => otherEntries[Math.floor((index * otherEntries.length) / sampleSize)] as T,
    ),
  ];
}
