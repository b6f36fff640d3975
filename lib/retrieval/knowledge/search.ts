import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { rankEntries, type SearchQuery } from '../search/rank.ts';
import type { Passage } from './datasource.ts';
import { createPassageMasker } from './mask-passages.ts';
import { decodePassage, PACK_FILE, type PackedPassage, unpackPassages } from './pack.ts';

/** An asset's directory name is its content hash, so a cached index never becomes stale. */
const indexCache = new LRUCache<string, PackedPassage[]>({
  max: 16,
  memoMethod: (directory) => unpackPassages(readFileSync(join(directory, PACK_FILE))),
});

/**
 * Returns the `limit` highest-ranked passages of the index that is deployed in `directory`, with the columns in
 * `redactedNames` masked.
 */
export function searchIndex(
  directory: string,
  query: SearchQuery,
  limit: number,
  redactedNames: string[] = [],
): Passage[] {
  const entries = indexCache.memo(directory);
  const matches = rankEntries(entries, query).slice(0, limit);
  const maskedTexts = new Map<PackedPassage, string>();
  if (redactedNames.length > 0) {
    for (const [location = '', documentMatches] of Map.groupBy(matches, (match) => decodePassage(match).location)) {
      const documentEntries = listDocumentEntries(entries, documentMatches[0] as PackedPassage);
      const maskPassage = createPassageMasker(location, documentEntries.map(decodePassage), redactedNames);
      for (const match of documentMatches) maskedTexts.set(match, maskPassage(documentEntries.indexOf(match)));
    }
  }
  return matches.map((match) => {
    const { separator: _separator, ...passage } = decodePassage(match);
    return { ...passage, text: maskedTexts.get(match) ?? passage.text };
  });
}

/** Returns all entries of the document that contains `entry`. They are adjacent in `entries`. */
function listDocumentEntries(entries: PackedPassage[], entry: PackedPassage): PackedPassage[] {
  const { location } = decodePassage(entry);
  const isInDocument = (otherEntry: PackedPassage | undefined): boolean =>
    otherEntry !== undefined && decodePassage(otherEntry).location === location;
  let start = entries.indexOf(entry);
  let end = start + 1;
  while (isInDocument(entries[start - 1])) start--;
  while (isInDocument(entries[end])) end++;
  return entries.slice(start, end);
}
