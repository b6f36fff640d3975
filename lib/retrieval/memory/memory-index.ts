import { LRUCache } from 'lru-cache';
import { computeHash } from '../../core/util/hash.ts';
import { toEpochSeconds } from '../../core/util/time.ts';
import { buildMemoryIndexSortKey } from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import { extractKeywords } from '../search/keywords.ts';
import type { SearchableEntry } from '../search/rank.ts';
import { toBufferView, type Vector } from '../search/vectors.ts';
import { buildMemorySearchText, MEMORY_KINDS, type Memory } from './memory.ts';

/** Applies per kind, so that many run summaries cannot displace an agent's notes. */
export const MAX_SEARCHED_MEMORIES = 10_000;
/** The maximum delay between an index item's key timestamp and its write, from write latency and clock skew. */
const MAX_WRITE_DELAY_MS = 60_000;
const ENTRY_OVERHEAD_BYTES = 500;

/** Holds the ranking data of a memory, without its text. Items sort by kind, then by write time. */
interface MemoryIndexItem extends TableItem {
  /** Keywords, vector and model hash. The attribute names are short because every cold read is billed for them. */
  k: Uint8Array;
  v?: Uint8Array;
  m?: string;
}

export interface MemoryIndexEntry extends SearchableEntry, Pick<TableItem, 'sk' | 'expiresAt'> {
  id: string;
}

export interface TaggedVector {
  vector: Vector;
  tag: string;
}

/**
 * The entries of one kind, newest first. There are at most `MAX_SEARCHED_MEMORIES + 1`, so that overflow is detectable.
 */
interface IndexCacheEntry {
  entries: MemoryIndexEntry[];
  readAt: number;
}

const cachesByTable = new WeakMap<Table, LRUCache<string, IndexCacheEntry>>();

const hashModelTag = (tag: string): string => computeHash(tag).slice(0, 8);
const stripKindPrefix = ({ sk }: MemoryIndexEntry): string => sk.slice(sk.indexOf('#'));
const compareNewestFirst = (a: MemoryIndexEntry, b: MemoryIndexEntry): number =>
  stripKindPrefix(a) < stripKindPrefix(b) ? 1 : -1;

export function buildMemoryIndexItem(
  pk: string,
  memory: Memory,
  now: number,
  embedding?: TaggedVector,
): MemoryIndexItem {
  return {
    pk,
    sk: buildMemoryIndexSortKey(memory.kind, now, memory.id),
    expiresAt: toEpochSeconds(memory.keptUntil),
    k: toBufferView(extractKeywords(buildMemorySearchText(memory))),
    ...(embedding && { v: toBufferView(embedding.vector), m: hashModelTag(embedding.tag) }),
  };
}

/** The index of one memory namespace, with the vectors of one model. A warm process reads only uncached entries. */
export class MemoryIndex {
  readonly #table: Table;
  readonly #pk: string;
  readonly #modelHash?: string;
  readonly #cache: LRUCache<string, IndexCacheEntry>;

  constructor(table: Table, pk: string, tag?: string) {
    this.#table = table;
    this.#pk = pk;
    this.#modelHash = tag && hashModelTag(tag);
    this.#cache = cachesByTable.getOrInsertComputed(
      table,
      () => new LRUCache({ maxSize: 96 * 2 ** 20, sizeCalculation: estimateCacheEntryBytes }),
    );
  }

  /** Returns entries newest first. Some may refer to memories that have since been deleted. */
  async readEntries(now: number): Promise<{ entries: MemoryIndexEntry[]; hasUnsearchedEntries: boolean }> {
    const entriesByKind = await Promise.all(MEMORY_KINDS.map((kind) => this.#refreshEntries(kind, now)));
    return {
      entries: entriesByKind.flatMap((entries) => entries.slice(0, MAX_SEARCHED_MEMORIES)).sort(compareNewestFirst),
      hasUnsearchedEntries: entriesByKind.some((entries) => entries.length > MAX_SEARCHED_MEMORIES),
    };
  }

  /**
   * Deletes an entry whose memory was deleted or replaced. Concurrent saves can leave such an entry in the table too.
   */
  async deleteEntry({ sk }: MemoryIndexEntry): Promise<void> {
    const key = this.#buildCacheKey(sk.slice(0, sk.indexOf('#')));
    const cacheEntry = this.#cache.peek(key);
    // Invalidate a full cache entry, because an older index entry now fits within the limit.
    if (cacheEntry && cacheEntry.entries.length > MAX_SEARCHED_MEMORIES) this.#cache.delete(key);
    else if (cacheEntry) cacheEntry.entries = cacheEntry.entries.filter((entry) => entry.sk !== sk);
    await this.#table.delete({ pk: this.#pk, sk });
  }

  #buildCacheKey(kind: string): string {
    return `${this.#pk} ${kind} ${this.#modelHash}`;
  }

  async #refreshEntries(kind: string, now: number): Promise<MemoryIndexEntry[]> {
    const cacheEntry = this.#cache.get(this.#buildCacheKey(kind));
    const recentSortKey = buildMemoryIndexSortKey(kind, (cacheEntry?.readAt ?? now) - MAX_WRITE_DELAY_MS);
    const [newerEntries, olderEntries] = await Promise.all([
      this.#queryRange(recentSortKey, `${kind}$`, true),
      // Older entries no longer change, so an eventually consistent read, at half the cost, is sufficient.
      cacheEntry?.entries.filter(({ sk }) => sk < recentSortKey) ?? this.#queryRange(`${kind}#`, recentSortKey, false),
    ]);
    const entries = [...newerEntries, ...olderEntries]
      .filter(({ expiresAt }) => expiresAt * 1000 > now)
      .slice(0, MAX_SEARCHED_MEMORIES + 1);
    this.#cache.set(this.#buildCacheKey(kind), { entries, readAt: now });
    return entries;
  }

  async #queryRange(startSortKey: string, endSortKey: string, isConsistent: boolean): Promise<MemoryIndexEntry[]> {
    const items = this.#table.query<MemoryIndexItem>({
      KeyConditionExpression: 'pk = :pk AND sk BETWEEN :from AND :to',
      ExpressionAttributeValues: { ':pk': this.#pk, ':from': startSortKey, ':to': endSortKey },
      ScanIndexForward: false,
      ConsistentRead: isConsistent,
    });
    const entries: MemoryIndexEntry[] = [];
    for await (const { sk, expiresAt, k: keywordBytes, v: vectorBytes, m: modelHash } of items) {
      const vector = vectorBytes && modelHash === this.#modelHash ? new Int8Array(vectorBytes) : undefined;
      const keywords = new Uint32Array(new Uint8Array(keywordBytes).buffer);
      if (
        entries.push({ sk, id: sk.slice(sk.lastIndexOf('#') + 1), expiresAt, keywords, vector }) > MAX_SEARCHED_MEMORIES
      )
        break;
    }
    return entries;
  }
}

function estimateCacheEntryBytes({ entries }: IndexCacheEntry): number {
  return entries.reduce(
    (sum, { keywords, vector }) => sum + ENTRY_OVERHEAD_BYTES + keywords.byteLength + (vector?.length ?? 0),
    ENTRY_OVERHEAD_BYTES,
  );
}
