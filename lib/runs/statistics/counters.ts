import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { DAY_MS, toEpochSeconds } from '../../core/util/time.ts';
import { buildCounterPartitionKey, buildCounterSortKey } from '../../io/storage/keys.ts';
import type { ItemKey, TableItem } from '../../io/storage/table.ts';
import type { Stores } from '../stores.ts';
import { addCounts } from './counts.ts';
import { ALERT_DIMENSIONS, type AlertDimension } from './dimensions.ts';
import type { Cell, Cohort, RunFacts } from './facts.ts';

/** This scope has a copy of each tenant's totals, from which a report of all tenants also reads the tenant keys. */
export const ALL_TENANTS_SCOPE = 'all';
export const NO_TENANT_SCOPE = 'none';
/** Exceeds the time for which a slow writer may still apply an earlier batch. */
const TOMBSTONE_TTL_MS = DAY_MS;

export type CounterDimension = AlertDimension | 'totals';

export interface Counter extends Cohort, Cell {
  /** The value of the alert field. Null for the totals, and for the alerts that have no value. */
  value: string | null;
}

export interface BatchedItem extends TableItem {
  /** The last batch that wrote the item. */
  batchNumber: number;
}

interface CounterItem extends BatchedItem {
  /** A {@link Counter} as JSON. Undefined in a tombstone. */
  body?: string;
}

export interface CounterDelta {
  key: ItemKey;
  counter: Counter;
}

/** An emptied item keeps its `batchNumber` for `TOMBSTONE_TTL_MS`, so that a slow writer cannot create it again. */
export function getTombstoneExpiry({ now }: Stores): number {
  return toEpochSeconds(now() + TOMBSTONE_TTL_MS);
}

/** Writes `item`, unless its batch or a later one has already done so. */
export function putBatchedItem<Item extends BatchedItem>({ table }: Stores, item: Item): Promise<boolean> {
  return table.put(item, {
    expression: 'attribute_not_exists(pk) OR batchNumber < :batchNumber',
    values: { ':batchNumber': item.batchNumber },
  });
}

/** Returns the net change of each counter when, for each of `changes`, `previous` is replaced with `current`. */
export function computeDeltas(changes: { previous?: RunFacts; current?: RunFacts }[]): CounterDelta[] {
  const deltas = new Map<string, CounterDelta>();
  const addFacts = (facts: RunFacts | undefined, factor: number): void => {
    for (const { key, counter } of facts ? listContributions(facts) : []) {
      const delta = deltas.getOrInsert(`${key.pk} ${key.sk}`, { key, counter: { ...counter, counts: {} } });
      addCounts(delta.counter.counts, counter.counts, factor);
    }
  };
  for (const { previous: previousFacts, current: currentFacts } of changes) {
    addFacts(previousFacts, -1);
    addFacts(currentFacts, 1);
  }
  return [...deltas.values()].filter(({ counter }) => Object.keys(counter.counts).length > 0);
}

function* listContributions({ cohort, cells, alertValues }: RunFacts): Generator<CounterDelta> {
  const scope = cohort.tenantKey ?? NO_TENANT_SCOPE;
  const targets: [scope: string, dimension: CounterDimension, value: string | null][] = [
    [ALL_TENANTS_SCOPE, 'totals', null],
  ];
  if (cohort.tenantKey) targets.push([scope, 'totals', null]);
  for (const [dimension, values] of Object.entries(alertValues ?? {}) as [AlertDimension, string[]][])
    for (const value of values.length > 0 ? values : [null]) targets.push([scope, dimension, value]);
  for (const { counts, ...verdictAndLabel } of cells)
    for (const [targetScope, dimension, value] of targets) {
      const identity = { ...cohort, ...verdictAndLabel, value };
      const key = {
        pk: buildCounterPartitionKey(targetScope, dimension),
        sk: buildCounterSortKey(cohort.day, identity),
      };
      yield { key, counter: { ...identity, counts } };
    }
}

/** Idempotent for one `batchNumber`. Every earlier batch must be finished. */
export async function applyDelta(stores: Stores, batchNumber: number, { key, counter }: CounterDelta): Promise<void> {
  if (counter.expiry.end * 1000 <= stores.now()) return;
  const item = await stores.table.get<CounterItem>(key);
  if (item && item.batchNumber >= batchNumber) return;
  const counts = addCounts(item?.body ? parseJson<Counter>(item.body).counts : {}, counter.counts);
  const content = Object.values(counts).some((count = 0) => count > 0)
    ? { body: stringifyJson({ ...counter, counts }), expiresAt: counter.expiry.end }
    : { expiresAt: getTombstoneExpiry(stores) };
  await putBatchedItem<CounterItem>(stores, { ...key, batchNumber, ...content });
}

/** Yields the unexpired counters from `firstDay` to `lastDay`, inclusive. */
export async function* readCounters(
  { table, now }: Stores,
  scope: string,
  dimension: CounterDimension,
  { since: firstDay, until: lastDay }: { since: string; until: string },
): AsyncGenerator<Counter> {
  const items = table.query<CounterItem>({
    KeyConditionExpression: 'pk = :pk AND sk BETWEEN :since AND :until',
    ExpressionAttributeValues: {
      ':pk': buildCounterPartitionKey(scope, dimension),
      ':since': firstDay,
      ':until': `${lastDay}~`,
    },
  });
  for await (const { body, expiresAt } of items) if (body && expiresAt * 1000 > now()) yield parseJson<Counter>(body);
}

/**
 * Empties the counters of `tenantKey` that include expired runs, which can no longer be subtracted. Call it after the
 * tenant's other runs are deleted and folded.
 */
export async function eraseExpiredCounts(stores: Stores, tenantKey: string): Promise<void> {
  const { table, now } = stores;
  const clearCounter = async (key: ItemKey): Promise<void> => {
    const item = await table.get<CounterItem>(key);
    if (!item) return;
    const { batchNumber } = item;
    const condition = { expression: 'batchNumber = :batchNumber', values: { ':batchNumber': batchNumber } };
    await table.put<CounterItem>({ ...key, batchNumber, expiresAt: getTombstoneExpiry(stores) }, condition);
  };
  const eraseDimension = async (dimension: CounterDimension): Promise<void> => {
    const items = table.queryPartition<CounterItem>(buildCounterPartitionKey(tenantKey, dimension));
    for await (const { pk, sk, body } of items) {
      if (!body || parseJson<Counter>(body).expiry.start > toEpochSeconds(now())) continue;
      // The copy is emptied first, because a repeated call finds it only through the original.
      if (dimension === 'totals')
        await clearCounter({ pk: buildCounterPartitionKey(ALL_TENANTS_SCOPE, dimension), sk });
      await clearCounter({ pk, sk });
    }
  };
  for (const dimension of ['totals', ...ALERT_DIMENSIONS] as const) await eraseDimension(dimension);
}
