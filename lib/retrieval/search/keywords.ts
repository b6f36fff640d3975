import { extractTerms } from './terms.ts';

/**
 * The distinct terms of a text, sorted, in four bytes each: a 28-bit hash, then a 4-bit count.
 * This format is stored and searched without conversion, so a cold start builds no index.
 */
export type Keywords = Uint32Array;

const COUNT_BITS = 4;
const MAX_COUNT = 2 ** COUNT_BITS - 1;
/** The standard BM25 parameters. */
const BM25_K1 = 1.2;
const BM25_B = 0.75;

export function extractKeywords(text: string): Keywords {
  const counts = new Map<number, number>();
  for (const hash of extractTerms(text).map(hashTerm)) counts.set(hash, (counts.get(hash) ?? 0) + 1);
  return new Uint32Array([...counts].map(([hash, count]) => (hash << COUNT_BITS) | Math.min(count, MAX_COUNT))).sort();
}

/** FNV-1a, folded to 28 bits. */
function hashTerm(term: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < term.length; index++) hash = Math.imul(hash ^ term.charCodeAt(index), 0x01000193);
  return (hash ^ (hash >>> 28)) & 0xfffffff;
}

/** Returns the BM25 score of each of `texts`. The length of a text is its number of distinct terms. */
export function computeKeywordScores(texts: Keywords[], query: string): Float64Array {
  const queryKeywords = extractKeywords(query);
  const meanLength = texts.reduce((sum, { length }) => sum + length, 0) / texts.length;
  const postingsByTerm = Array.from(queryKeywords, (): [index: number, weight: number][] => []);
  texts.forEach((keywords, index) => {
    const lengthNormalization = BM25_K1 * (1 - BM25_B + (BM25_B * keywords.length) / meanLength);
    for (let termIndex = 0; termIndex < queryKeywords.length; termIndex++) {
      const count = getTermCount((queryKeywords[termIndex] as number) >>> COUNT_BITS, keywords);
      if (count > 0) postingsByTerm[termIndex]?.push([index, count / (count + lengthNormalization)]);
    }
  });

  const scores = new Float64Array(texts.length);
  for (const postings of postingsByTerm) {
    const inverseDocumentFrequency = Math.log(1 + (texts.length - postings.length + 0.5) / (postings.length + 0.5));
    for (const [index, weight] of postings)
      scores[index] = (scores[index] as number) + inverseDocumentFrequency * weight;
  }
  return scores;
}

function getTermCount(hash: number, keywords: Keywords): number {
  let lowIndex = 0;
  let highIndex = keywords.length;
  while (lowIndex < highIndex) {
    const middleIndex = (lowIndex + highIndex) >>> 1;
    const entry = keywords[middleIndex] as number;
    if (entry >>> COUNT_BITS === hash) return entry & MAX_COUNT;
    if (entry >>> COUNT_BITS < hash) lowIndex = middleIndex + 1;
    else highIndex = middleIndex;
  }
  return 0;
}
