import pMap from 'p-map';
import { completeAlert } from '../core/alerts/complete-alert.ts';
import type { Alert } from '../core/manifest/trigger.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import { isObject, type Json, parseJson, stringifyJson } from '../core/util/json.ts';
import { toEpochSeconds } from '../core/util/time.ts';
import { buildAlertPartitionKey, buildRedeliverySortKey } from '../io/storage/keys.ts';
import type { ItemKey, Table, TableItem } from '../io/storage/table.ts';
import { getUniqueId, type Run } from './log/run.ts';
import { getMaskedRun } from './masking/views.ts';
import { addIndexEntries, deleteIndexEntries } from './search/run-index.ts';
import { listEntityValues, toEntityTerm } from './search/terms.ts';
import { markRunForCounting } from './statistics/pending.ts';
import type { Stores } from './stores.ts';

const ITEM_CONCURRENCY = 16;

/** The entity values that this process has indexed, by `created` record, so that a burst writes each of them once. */
const indexedValuesByRun = new WeakMap<Run['created'], Set<string>>();

/** An alert that did not start its own run. Release 0.1.0 only counted such alerts, so its entries have null fields. */
export interface StoredAlert {
  /** `repeat` if the alert was grouped with the run; `redelivered` if it had a known id and different content. */
  outcome: 'repeat' | 'redelivered';
  receivedAt: string | null;
  alert: Alert | null;
  input: Json;
}

/** Each alert is an item, rather than a counter increment, so that an alert stored twice is counted once. */
interface AlertItem extends TableItem {
  /** The key of the run's blob that contains the content, so that counting alerts does not read their content. */
  blob?: string;
  contentHash?: string;
  receivedAt?: number;
  isRedelivery?: boolean;
  /** The alert's entity values that the run's own alert lacks. They are stored before their index entries. */
  entityValues?: string[];
}

export interface AlertDelivery {
  /** Identical for all deliveries with one idempotency key. Sorts by arrival time. */
  sortKey: string;
  /** True if this alert started the run. */
  isInitialAlert: boolean;
  /** Masked, like `input`. */
  alert?: Alert;
  input: Json;
}

/**
 * Stores `delivery` with `run`, unless the same content is already stored.
 * Idempotent. Returns true if the content differs from the first delivery with the same `sortKey`.
 */
export async function storeAlert(stores: Stores, run: Run, delivery: AlertDelivery): Promise<boolean> {
  const { sortKey, isInitialAlert, alert = null, input } = delivery;
  const contentHash = hashContent(input);
  const putItem = async (key: ItemKey, isRedelivery?: boolean): Promise<AlertItem | undefined> => {
    const item: AlertItem = {
      ...key,
      blob: await stores.runs.saveBlob(run, stringifyJson({ alert, input })),
      contentHash,
      isRedelivery,
      entityValues: listAddedValues(run, { alert, input }),
      receivedAt: stores.now(),
      expiresAt: toEpochSeconds(run.expiresAt),
    };
    return (await stores.table.put(item, { expression: 'attribute_not_exists(pk)' })) ? item : undefined;
  };
  const putItemIfAbsent = async (sk: string, isRedelivery?: boolean): Promise<AlertItem> => {
    const key = { pk: buildAlertPartitionKey(getUniqueId(run)), sk };
    const item = (await stores.table.get<AlertItem>(key)) ?? (await putItem(key, isRedelivery));
    if (!item) return putItemIfAbsent(sk, isRedelivery);
    await indexEntityValues(stores.table, run, item.entityValues ?? []);
    return item;
  };
  const firstHash = isInitialAlert ? hashContent(run.created.input) : (await putItemIfAbsent(sortKey)).contentHash;
  if (!isInitialAlert) await markRunForCounting(stores, run);
  if (!firstHash || firstHash === contentHash) return false;
  await putItemIfAbsent(buildRedeliverySortKey(sortKey, contentHash), true);
  return true;
}

/** Returns the number of later alerts that were grouped with `run`. */
export async function countRepeats(table: Table, run: Run): Promise<number> {
  return (await listRepeatTimes(table, run)).length;
}

/** Returns the arrival time of each repeat, in epoch milliseconds. It is 0 for one that release 0.1.0 counted. */
export async function listRepeatTimes(table: Table, run: Run): Promise<number[]> {
  const items = await Array.fromAsync(queryAlertItems(table, run));
  return items.flatMap(({ receivedAt = 0, isRedelivery }) => (isRedelivery ? [] : receivedAt));
}

/** Yields the alerts after `afterSortKey`, oldest first. `readAlert` fetches an alert's content. */
export async function* listAlerts(
  { table, blobs }: Stores,
  run: Run,
  { afterSortKey = ' ', pageSize }: { afterSortKey?: string; pageSize: number },
): AsyncGenerator<{ sortKey: string; readAlert(): Promise<StoredAlert> }> {
  const items = table.query<AlertItem>({
    KeyConditionExpression: 'pk = :pk AND sk > :after',
    ExpressionAttributeValues: { ':pk': buildAlertPartitionKey(getUniqueId(run)), ':after': afterSortKey },
    Limit: pageSize,
  });
  for await (const { sk, blob: blobKey, receivedAt, isRedelivery } of items) {
    const readAlert = async (): Promise<StoredAlert> => ({
      outcome: isRedelivery ? 'redelivered' : 'repeat',
      receivedAt: receivedAt ? new Date(receivedAt).toISOString() : null,
      ...(blobKey ? parseJson((await blobs.get(blobKey)).toString()) : { alert: null, input: null }),
    });
    yield { sortKey: sk, readAlert };
  }
}

/** Makes `run` findable by the alerts that an earlier release stored with it. Idempotent. */
export async function indexStoredAlerts({ table, runs }: Stores, run: Run): Promise<void> {
  if (!run.created.alert) return;
  const indexItem = async (item: AlertItem): Promise<void> => {
    if (!item.blob) return;
    const entityValues = item.entityValues ?? listAddedValues(run, await runs.readJsonBlob<StoredAlert>(item.blob));
    const isStored =
      item.entityValues || (await table.put({ ...item, entityValues }, { expression: 'attribute_exists(pk)' }));
    if (isStored) await indexEntityValues(table, run, entityValues);
  };
  await pMap(queryAlertItems(table, run), indexItem, { concurrency: ITEM_CONCURRENCY });
}

/** Deletes the alert items of `run` and their index entries. Their blobs are deleted with the run's other blobs. */
export async function deleteAlerts(table: Table, run: Run): Promise<void> {
  if (!run.created.alert) return;
  const items = await Array.fromAsync(queryAlertItems(table, run));
  const entityValues = new Set(items.flatMap((item) => item.entityValues ?? []));
  await deleteIndexEntries(table, run, [...entityValues].map(toEntityTerm));
  await pMap(items, (item) => table.delete(item), { concurrency: ITEM_CONCURRENCY });
}

function queryAlertItems(table: Table, run: Run): AsyncGenerator<AlertItem> {
  return table.queryPartition(buildAlertPartitionKey(getUniqueId(run)));
}

function listAddedValues(run: Run, { alert, input }: Pick<StoredAlert, 'alert' | 'input'>): string[] {
  const runValues = listEntityValues(getMaskedRun(run).created.alert);
  return alert ? listEntityValues(completeAlert(alert, input)).filter((value) => !runValues.includes(value)) : [];
}

async function indexEntityValues(table: Table, run: Run, values: string[]): Promise<void> {
  const indexedValues = indexedValuesByRun.getOrInsertComputed(run.created, () => new Set());
  const newValues = values.filter((value) => !indexedValues.has(value));
  await addIndexEntries(table, run, newValues.map(toEntityTerm));
  for (const value of newValues) indexedValues.add(value);
}

/** Ignores the fields of an EventBridge envelope that change when an event is published again. */
function hashContent(input: Json): string {
  const isEvent = isObject(input) && 'detail-type' in input;
  return computeFingerprint(isEvent ? { ...input, id: null, time: null, 'replay-name': null } : input);
}
