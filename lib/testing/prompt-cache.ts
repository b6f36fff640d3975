import { LRUCache } from 'lru-cache';
import type { PromptPrefixes } from './prefixes.ts';

const MIN_CACHEABLE_TOKENS = 1024;

/** `marked` caches at the request's cache points; `automatic` caches after every block. */
export type CachingMode = 'marked' | 'automatic';

/** `uncached`, `cacheRead` and `cacheWrite` are the parts of a prompt's tokens, and do not overlap. */
export interface InputUsage {
  uncached: number;
  cacheRead: number;
  cacheWrite: number;
  /** The part of `cacheWrite` that precedes a cache point with a TTL of one hour. */
  oneHourCacheWrite: number;
}

export class PromptCache {
  readonly #cachedPrefixKeys = new LRUCache<string, true>({ max: 10_000 });

  /** Counts the longest cached prefix as a cache read, and caches the prefixes of this request. */
  computeInputUsage(model: string, { steps, fullPrompt }: PromptPrefixes, cachingMode: CachingMode): InputUsage {
    const cacheablePrefixes = steps
      .filter(
        ({ block, prefixAfter }) =>
          prefixAfter.tokenCount >= MIN_CACHEABLE_TOKENS &&
          (cachingMode === 'automatic' || block.type === 'cachePoint'),
      )
      .map(({ prefixAfter }) => prefixAfter);
    const cachedTokens = cacheablePrefixes.at(-1)?.tokenCount ?? 0;
    const cacheHit = steps.findLast(
      ({ prefixAfter }) =>
        prefixAfter.tokenCount <= cachedTokens && this.#cachedPrefixKeys.get(model + prefixAfter.hash),
    );
    for (const { hash } of cacheablePrefixes) this.#cachedPrefixKeys.set(model + hash, true);
    const cacheRead = cacheHit?.prefixAfter.tokenCount ?? 0;
    const oneHourPoint = steps.findLast(({ block }) => block.type === 'cachePoint' && block.ttl === '1h');
    const oneHourTokens = oneHourPoint?.prefixAfter.tokenCount ?? 0;
    return {
      uncached: fullPrompt.tokenCount - cachedTokens,
      cacheRead,
      cacheWrite: cachedTokens - cacheRead,
      oneHourCacheWrite: oneHourTokens >= MIN_CACHEABLE_TOKENS ? Math.max(0, oneHourTokens - cacheRead) : 0,
    };
  }
}
