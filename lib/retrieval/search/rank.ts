import { computeKeywordScores, type Keywords } from './keywords.ts';
import { computeCosineSimilarity, type Vector } from './vectors.ts';

export interface SearchableEntry {
  keywords: Keywords;
  vector?: Vector;
}

export interface SearchQuery {
  text: string;
  /** Must come from the same embedding model as the entries' vectors. */
  vector?: Vector;
}

/** Returns the matching entries, best first. Keyword and semantic scores have equal weight. The sort is stable. */
export function rankEntries<T extends SearchableEntry>(entries: T[], { text, vector }: SearchQuery): T[] {
  const scores = computeKeywordScores(
    entries.map(({ keywords }) => keywords),
    text,
  );
  const cosines = vector ? entries.map((entry) => computeCosineSimilarity(vector, entry.vector)) : [];
  const bestScore = scores.reduce((max, score) => Math.max(max, score), Number.MIN_VALUE);
  // Models differ in their baseline similarity for unrelated texts, so normalize from the minimum cosine.
  const validCosines = cosines.filter((cosine) => !Number.isNaN(cosine));
  const minCosine = validCosines.reduce((a, b) => Math.min(a, b), 1);
  const cosineRange = validCosines.reduce((a, b) => Math.max(a, b), minCosine) - minCosine;

  const matches: { entry: T; score: number }[] = [];
  entries.forEach((entry, index) => {
    const keywordScore = (scores[index] as number) / bestScore;
    const cosine = cosines[index] ?? Number.NaN;
    // An entry without a vector counts its keyword score twice, so that it can still rank first.
    const semanticScore = Number.isNaN(cosine) || cosineRange === 0 ? keywordScore : (cosine - minCosine) / cosineRange;
    if (keywordScore > 0 || cosine > 0) matches.push({ entry, score: keywordScore + semanticScore });
  });
  return matches.sort((a, b) => b.score - a.score).map(({ entry }) => entry);
}
