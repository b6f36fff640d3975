import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { toEpochSeconds } from '../../core/util/time.ts';
import { buildMemoryPartitionKey, MEMORY_SORT_KEY_PREFIX } from '../../io/storage/keys.ts';
import type { ItemKey, Table, TableItem } from '../../io/storage/table.ts';
import { addToTenantIndex } from '../../runs/tenants/tenant-index.ts';
import { type EmbeddingAccess, tryEmbedTexts } from '../search/embed-texts.ts';
import { rankEntries } from '../search/rank.ts';
import { computeMemoryId } from './identity.ts';
import { buildMemorySearchText, type Memory } from './memory.ts';
import { buildMemoryIndexItem, MemoryIndex, type MemoryIndexEntry } from './memory-index.ts';

const MEMORY_VERSION = 2;

export interface MemoryItem extends TableItem {
  /** Undefined if release 0.1.0 wrote the item. */
  version?: typeof MEMORY_VERSION;
  /** The sort key of the memory's index item. */
  card: string;
  body: string;
  /** Set by `updateCorrectionFlag`. */
  correctionFlag?: 0 | 1;
}

export interface MemoryStoreAccess extends EmbeddingAccess {
  table: Table;
  now(): number;
}

export interface MemorySearchResult {
  memories: Memory[];
  /** True if a kind has more than `MAX_SEARCHED_MEMORIES` memories, so that the oldest were not searched. */
  hasUnsearchedMemories: boolean;
  /** The embedding error that caused a fallback to keyword search. */
  embeddingErrorMessage?: string;
}

/**
 * The memories of one tenant, agent, caller and scope. Each memory is two items: its text, and a small index item for
 * ranking. Only index items are cached, so no process can return a memory that another process has deleted.
 */
export class MemoryStore {
  readonly #pk: string;
  readonly #tenantKey?: string;
  readonly #embeddingConfig?: EmbeddingConfig;
  readonly #access: MemoryStoreAccess;

  constructor(
    namespace: string,
    embeddingConfig: EmbeddingConfig | undefined,
    access: MemoryStoreAccess,
    tenantKey?: string,
  ) {
    this.#pk = buildMemoryPartitionKey(namespace, tenantKey);
    this.#tenantKey = tenantKey;
    this.#embeddingConfig = embeddingConfig;
    this.#access = access;
  }

  /** Replaces any memory with the same id. Returns the embedding error if `memory` was saved without a vector. */
  async saveMemory(memory: Memory): Promise<string | undefined> {
    const { table, now } = this.#access;
    const existingItem = await this.#getItem(memory.id);
    const isUnchanged =
      existingItem && buildMemorySearchText(parseJson(existingItem.body)) === buildMemorySearchText(memory);
    if (isUnchanged && (await table.get(this.#buildIndexKey(existingItem)))) return undefined;

    const { vectors, embeddingErrorMessage } = await tryEmbedTexts(
      [buildMemorySearchText(memory)],
      'document',
      this.#embeddingConfig,
      this.#access,
    );
    const [vector] = vectors;
    const indexItem = buildMemoryIndexItem(
      this.#pk,
      memory,
      now(),
      vector && this.#embeddingConfig && { vector, tag: this.#embeddingConfig.tag },
    );
    // With this write order, a crash leaves no index item that `deleteMemory` cannot find.
    if (existingItem) await table.delete(this.#buildIndexKey(existingItem));
    const expiresAt = toEpochSeconds(memory.keptUntil);
    await addToTenantIndex(table, this.#tenantKey, { pk: this.#pk, expiresAt });
    const body = stringifyJson(memory);
    await table.put<MemoryItem>({
      ...this.#buildItemKey(memory.id),
      version: MEMORY_VERSION,
      expiresAt,
      card: indexItem.sk,
      body,
    });
    await table.put(indexItem);
    return embeddingErrorMessage;
  }

  /** Returns the `limit` best matches for `text`, or the latest memories if `text` is empty. */
  async searchMemories(text: string, limit: number): Promise<MemorySearchResult> {
    const index = new MemoryIndex(this.#access.table, this.#pk, this.#embeddingConfig?.tag);
    const [{ entries, hasUnsearchedEntries }, { vectors, embeddingErrorMessage }] = await Promise.all([
      index.readEntries(this.#access.now()),
      tryEmbedTexts([text], 'query', text ? this.#embeddingConfig : undefined, this.#access),
    ]);
    const candidates = text ? rankEntries(entries, { text, vector: vectors[0] }) : entries;

    const loadMemory = async (entry: MemoryIndexEntry): Promise<Memory[]> => {
      const item = await this.#getItem(entry.id);
      if (item?.card === entry.sk) return [{ ...parseJson<Memory>(item.body), isCorrected: item.correctionFlag === 1 }];
      await index.deleteEntry(entry);
      return [];
    };
    const memories: Memory[] = [];
    while (memories.length < limit && candidates.length > 0) {
      memories.push(...(await Promise.all(candidates.splice(0, limit - memories.length).map(loadMemory))).flat());
    }
    return { memories, hasUnsearchedMemories: hasUnsearchedEntries, embeddingErrorMessage };
  }

  /**
   * Returns false if `id` does not exist. Deleting a note also deletes the summary of its run, which repeats the note.
   */
  async deleteMemory(id: string): Promise<boolean> {
    const item = await this.#getItem(id);
    if (!item) return false;
    const { kind, runId }: Memory = parseJson(item.body);
    if (kind === 'note') await this.deleteMemory(computeMemoryId(runId));
    await this.#access.table.delete(this.#buildIndexKey(item));
    await this.#access.table.delete(item);
    return true;
  }

  #getItem(id: string): Promise<MemoryItem | undefined> {
    return this.#access.table.get(this.#buildItemKey(id));
  }

  #buildItemKey(id: string): ItemKey {
    return { pk: this.#pk, sk: MEMORY_SORT_KEY_PREFIX + id };
  }

  #buildIndexKey({ card: indexSortKey }: MemoryItem): ItemKey {
    return { pk: this.#pk, sk: indexSortKey };
  }
}
