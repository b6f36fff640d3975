import { LRUCache } from 'lru-cache';
import { type Json, stringifyJson } from '../core/util/json.ts';
import { getUniqueId, type Run } from './log/run.ts';
import type { RunStore } from './log/store.ts';

const MAX_CACHE_CHARS = 32 * 1024 * 1024;
/** A larger value is counted as this size. If it were not cached, it would be read again for each item of its loop. */
const MAX_ENTRY_CHARS = MAX_CACHE_CHARS / 8;

const caches = new WeakMap<RunStore, LRUCache<string, { value: Json }>>();

/**
 * Returns the result of `computeValue`, which this process calls once for each `key` in an attempt and view of `run`.
 * The value is shared, so it must not be mutated.
 */
export async function getCachedValue<Value extends Json>(
  runs: RunStore,
  run: Run,
  key: string,
  computeValue: () => Promise<Value>,
): Promise<Value> {
  const cache = caches.getOrInsertComputed(runs, () => new LRUCache({ maxSize: MAX_CACHE_CHARS }));
  const view = run.views?.unmasked === run ? 'unmasked' : 'masked';
  const fullKey = `${getUniqueId(run)} ${run.attempt} ${view} ${key}`;
  const cacheEntry = cache.get(fullKey);
  if (cacheEntry) return cacheEntry.value as Value;
  const value = await computeValue();
  cache.set(fullKey, { value }, { size: Math.min(stringifyJson(value).length, MAX_ENTRY_CHARS) });
  return value;
}
