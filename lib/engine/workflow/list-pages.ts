import pMap from 'p-map';
import { applyPatches, listPatches, type Patch } from '../../core/masking/patches.ts';
import { type Json, stringifyJson } from '../../core/util/json.ts';
import type { LoopItemsPage } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getMaskedRun } from '../../runs/masking/views.ts';
import { getCachedValue } from '../../runs/value-cache.ts';

/** A page ends with the first item at which its total size reaches this number of characters. */
const TARGET_PAGE_CHARS = 64 * 1024;
const WRITE_CONCURRENCY = 8;

/** Stores a loop's list, so that a process can read one item without the rest. The blobs contain only `maskedItems`. */
export function saveListPages(runs: RunStore, run: Run, items: Json[], maskedItems: Json[]): Promise<LoopItemsPage[]> {
  const startIndexes = computePageStartIndexes(items);
  const savePage = async (startIndex: number, pageIndex: number): Promise<LoopItemsPage> => {
    const endIndex = startIndexes[pageIndex + 1];
    const maskedPage = maskedItems.slice(startIndex, endIndex);
    const patches = listItemPatches(maskedPage, items.slice(startIndex, endIndex));
    const blobKey = await runs.saveBlob(run, stringifyJson(maskedPage));
    return { startIndex, blob: blobKey, ...(patches.length > 0 && { patches }) };
  };
  return pMap(startIndexes, savePage, { concurrency: WRITE_CONCURRENCY });
}

/** Returns the item at `index`, unmasked if `pages` are from the run's unmasked view. */
export async function readPagedItem(runs: RunStore, run: Run, pages: LoopItemsPage[], index: number): Promise<Json> {
  const {
    startIndex,
    blob: blobKey,
    patches = [],
  } = pages.findLast((page) => page.startIndex <= index) as LoopItemsPage;
  const maskedPage = await getCachedValue(runs, getMaskedRun(run), `page ${blobKey}`, () =>
    runs.readJsonBlob<Json[]>(blobKey),
  );
  return applyPatches({ items: maskedPage }, patches).items[index - startIndex] ?? null;
}

function computePageStartIndexes(items: Json[]): number[] {
  const startIndexes: number[] = [];
  let pageChars = TARGET_PAGE_CHARS;
  for (const [index, item] of items.entries()) {
    if (pageChars >= TARGET_PAGE_CHARS) {
      startIndexes.push(index);
      pageChars = 0;
    }
    pageChars += stringifyJson(item).length;
  }
  return startIndexes;
}

function listItemPatches(maskedPage: Json[], items: Json[]): Patch[] {
  const patches = listPatches({ items: maskedPage }, { items });
  // A query on a masked field selects different items, and patches encode neither key order nor `[]` versus `{}`.
  const isExact = stringifyJson(applyPatches({ items: maskedPage }, patches)) === stringifyJson({ items });
  return isExact ? patches : [[['items'], items]];
}
