import type { BlobStore } from '../io/storage/blobs.ts';
import type { Table } from '../io/storage/table.ts';
import { RunStore } from './log/store.ts';
import type { FindRedactSetting } from './masking/vault.ts';

/** All persistent state, and the clock against which it expires. */
export interface Stores {
  table: Table;
  blobs: BlobStore;
  runs: RunStore;
  /** The current time in epoch milliseconds. */
  now(): number;
}

export function createStores(
  table: Table,
  blobs: BlobStore,
  now: () => number = Date.now,
  findRedactSetting?: FindRedactSetting,
): Stores {
  return { table, blobs, now, runs: new RunStore(table, blobs, now, findRedactSetting) };
}
