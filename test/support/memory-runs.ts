import { Table } from '../../lib/io/storage/table.ts';
import { createStores } from '../../lib/runs/stores.ts';
import { MemoryTable } from '../simulation/memory-table.ts';

/** A table and blobs in memory. Each `openStores()` has empty caches, as a cold container has. */
export function createMemoryStorage(now = Date.now) {
  const memoryTable = new MemoryTable();
  const objects = new Map();
  const readMetrics = { bytesRead: 0, readRunIds: new Set() };
  const table = {
    get: async (key) => memoryTable.get(key),
    put: async (...args) => memoryTable.put(...args),
    update: async (...args) => memoryTable.update(...args),
    delete: async (...args) => memoryTable.delete(...args),
    queryPartition: Table.prototype.queryPartition,
    async *query(input) {
      const partitionKey = input.ExpressionAttributeValues[':pk'];
      if (partitionKey?.startsWith('run#')) readMetrics.readRunIds.add(partitionKey.slice('run#'.length));
      for (const item of memoryTable.query(input)) {
        readMetrics.bytesRead += (item.body ?? item.packed)?.length ?? 0;
        yield item;
      }
    },
  };
  const blobs = {
    put: async (key, content) => void objects.set(key, Buffer.from(content)),
    async get(key) {
      readMetrics.bytesRead += objects.get(key).length;
      return objects.get(key);
    },
  };
  return { readMetrics, objects, openStores: () => createStores(table, blobs, now) };
}
