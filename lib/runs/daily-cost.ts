import type { RunLimits } from '../core/manifest/agent.ts';
import { DAY_MS, toEpochSeconds, toUtcDate } from '../core/util/time.ts';
import { buildDailyCostKey } from '../io/storage/keys.ts';
import type { ItemKey, Table, TableItem } from '../io/storage/table.ts';
import type { Run } from './log/run.ts';
import type { Stores } from './stores.ts';
import { isUnresolvedTenant } from './tenants/tenant-key.ts';

const TTL_MS = 3 * DAY_MS;
const NANO_USD_PER_USD = 1e9;

/**
 * An agent's cost in one UTC day, for all tenants or for one, in billionths of a dollar. `spent` is the total, and
 * `run_<id>` is the part of a running run's cost that the total includes. Every update is conditional on `run_<id>`, so
 * no update is applied twice.
 */
interface DailyCostCounter extends TableItem {
  spent?: number;
  [runKey: `run_${string}`]: number | undefined;
}

/** The tenant limit is checked first, so that a tenant over its limit reserves nothing from the agent's limit. */
const DAILY_LIMITS = ['tenantDailyCostUsd', 'dailyCostUsd'] as const;

type DailyLimit = (typeof DAILY_LIMITS)[number];

/**
 * Reserves the cost of `run` so far, plus `nextCallUsd`, under each daily limit that the run started with. Returns
 * false if that would exceed a limit. The amounts come from `limits`, so that a run can be resumed after a limit is
 * raised.
 */
export async function reserveDailyCost(
  table: Table,
  run: Run,
  nextCallUsd: number,
  limits: RunLimits,
  nowMs: number,
): Promise<boolean> {
  for (const limit of listDailyLimits(run)) {
    const limitUsd = limits[limit];
    if (
      limitUsd &&
      !(await reserveCounterCost(table, buildCounterKey(run, limit, nowMs), run, nextCallUsd, limitUsd, nowMs))
    )
      return false;
  }
  return true;
}

/** Replaces the reservations of a paused or ended run with its actual cost. */
export async function finalizeCostReservation(stores: Stores, pausedRun: Run): Promise<void> {
  for (const limit of listDailyLimits(pausedRun))
    await finalizeCounterCost(stores, buildCounterKey(pausedRun, limit, stores.now()), pausedRun);
}

/**
 * Counts the cost of the record that `run` added to `previousRun`, if no reservation covers it. Examples are a tool
 * that runs after an approval, a reply that arrives after a cancellation, and a call that spans midnight.
 */
export async function countUnreservedCost(stores: Stores, previousRun: Run, run: Run): Promise<void> {
  const addedNanoUsd = Math.round(((run.usage.costUsd ?? 0) - (previousRun.usage.costUsd ?? 0)) * NANO_USD_PER_USD);
  const nowMs = stores.now();
  const lastRecord = run.records.at(-1);
  const isReserved =
    lastRecord?.type === 'replied' && toUtcDate(lastRecord.at - lastRecord.durationMs) === toUtcDate(nowMs);
  if (addedNanoUsd <= 0 || isReserved) return;
  for (const limit of listDailyLimits(run)) {
    const key = buildCounterKey(run, limit, nowMs);
    const addUnreservedCost = (): Promise<boolean> =>
      stores.table.update(key, 'SET expiresAt = :expiry ADD spent :added', {
        expression: `attribute_not_exists(run_${run.id})`,
        values: { ':added': addedNanoUsd, ':expiry': toEpochSeconds(nowMs + TTL_MS) },
      });
    // Another writer may finalize the reservation between the two calls, from a log without this record.
    while (!(await addUnreservedCost()) && !(await finalizeCounterCost(stores, key, run)));
  }
}

function listDailyLimits({ agentSnapshot }: Run): DailyLimit[] {
  return DAILY_LIMITS.filter((limit) => agentSnapshot?.limits[limit]);
}

async function reserveCounterCost(
  table: Table,
  key: ItemKey,
  run: Run,
  nextCallUsd: number,
  limitUsd: number,
  nowMs: number,
): Promise<boolean> {
  const costNanoUsd = Math.round((run.usage.costUsd ?? 0) * NANO_USD_PER_USD);
  const reservedNanoUsd = costNanoUsd + Math.round(nextCallUsd * NANO_USD_PER_USD);
  for (;;) {
    const counter = await table.get<DailyCostCounter>(key);
    const countedNanoUsd = counter?.[`run_${run.id}`];
    // Cost from before the run entered this counter is in another day's counter, or was finalized at its last pause.
    const addedNanoUsd = reservedNanoUsd - (countedNanoUsd ?? costNanoUsd);
    const maxTotalNanoUsd = Math.round(limitUsd * NANO_USD_PER_USD) - addedNanoUsd;
    if ((counter?.spent ?? 0) > maxTotalNanoUsd) return false;
    const unchangedCondition =
      countedNanoUsd === undefined ? `attribute_not_exists(run_${run.id})` : `run_${run.id} = :counted`;
    const expiresAt = toEpochSeconds(nowMs + TTL_MS);
    const isReserved = await table.update(key, `SET run_${run.id} = :reserved, expiresAt = :expiry ADD spent :added`, {
      expression: `${unchangedCondition} AND (attribute_not_exists(spent) OR spent <= :maxTotal)`,
      values: {
        ':reserved': reservedNanoUsd,
        ':added': addedNanoUsd,
        ':maxTotal': maxTotalNanoUsd,
        ':expiry': expiresAt,
        ...(countedNanoUsd !== undefined && { ':counted': countedNanoUsd }),
      },
    });
    if (isReserved) return true;
  }
}

/** Returns true if the run's full cost is now counted, or will be counted when it next pauses. */
async function finalizeCounterCost(stores: Stores, key: ItemKey, pausedRun: Run): Promise<boolean> {
  const countedNanoUsd = (await stores.table.get<DailyCostCounter>(key))?.[`run_${pausedRun.id}`];
  if (countedNanoUsd === undefined) return false;
  // Read the run after the counter: if the run is running again, the reservation belongs to its next call.
  const run = await stores.runs.read(pausedRun.id);
  if (!run.closed && run.status !== 'waiting') return true;
  return stores.table.update(key, `REMOVE run_${run.id} ADD spent :added`, {
    expression: `run_${run.id} = :counted`,
    values: {
      ':counted': countedNanoUsd,
      ':added': Math.round((run.usage.costUsd ?? 0) * NANO_USD_PER_USD) - countedNanoUsd,
    },
  });
}

function buildCounterKey({ created: { agent, keys } }: Run, limit: DailyLimit, nowMs: number): ItemKey {
  // Runs with no tenant or an unresolved tenant share a counter, so that omitting the tenant cannot bypass the limit.
  const tenantKey = keys?.tenant && !isUnresolvedTenant(keys.tenant) ? keys.tenant : 'none';
  return buildDailyCostKey(agent, toUtcDate(nowMs), limit === 'dailyCostUsd' ? undefined : tenantKey);
}
