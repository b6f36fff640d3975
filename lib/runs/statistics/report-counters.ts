import pMap from 'p-map';
import { REDACTED } from '../../core/masking/masks.ts';
import type { Stores } from '../stores.ts';
import { ALL_TENANTS_SCOPE, type Counter, type CounterDimension, NO_TENANT_SCOPE, readCounters } from './counters.ts';
import { type AlertDimension, isAlertDimension, type RunDimension } from './dimensions.ts';
import { readCountersVersion } from './fold.ts';

const READ_CONCURRENCY = 16;

export interface CounterFilter {
  /** If undefined, selects the top-level runs of all agents. */
  agent?: string;
  /** If undefined, selects all tenants and the runs without one. */
  tenantKeys?: string[];
  /** The first and the last UTC day. */
  since: string;
  until: string;
  groupBy?: RunDimension | AlertDimension;
}

export interface ReportCounters {
  totals: Counter[];
  /** The counters of each value of `groupBy`. */
  groups?: Map<string | null, Counter[]>;
  /** False if a fold was changing the counters while they were read. */
  isConsistent: boolean;
}

/** Reads the counters that match `filter`. `checkReadCount` may throw to stop a read that has grown too large. */
export async function readReportCounters(
  stores: Stores,
  filter: CounterFilter,
  checkReadCount: (counterCount: number) => void,
): Promise<ReportCounters> {
  const { agent, tenantKeys, groupBy } = filter;
  let readCount = 0;
  const readDimension = async (scopes: Iterable<string>, dimension: CounterDimension): Promise<Counter[]> => {
    const counters: Counter[] = [];
    const readScope = async (scope: string): Promise<void> => {
      for await (const counter of readCounters(stores, scope, dimension, filter)) {
        checkReadCount(++readCount);
        if (agent ? counter.agent === agent : !counter.isChild) counters.push(counter);
      }
    };
    await pMap(scopes, readScope, { concurrency: READ_CONCURRENCY });
    return counters;
  };

  const version = await readCountersVersion(stores);
  const totals = await readDimension(tenantKeys ?? [ALL_TENANTS_SCOPE], 'totals');
  let groups: ReportCounters['groups'];
  if (isAlertDimension(groupBy)) {
    const scopes = new Set(
      totals.flatMap(({ hasAlert, tenantKey }) => (hasAlert ? (tenantKey ?? NO_TENANT_SCOPE) : [])),
    );
    // A run without an alert has no counters but its totals, whose `value` is null.
    const counters = [...totals.filter(({ hasAlert }) => !hasAlert), ...(await readDimension(scopes, groupBy))];
    groups = Map.groupBy(counters, ({ value }) => value);
  } else if (groupBy) groups = Map.groupBy(totals, (counter) => getRunDimensionValue(counter, groupBy));
  return { totals, groups, isConsistent: version !== undefined && version === (await readCountersVersion(stores)) };
}

function getRunDimensionValue(counter: Counter, dimension: RunDimension): string | null {
  if (dimension !== 'tenant') return String(counter[dimension]);
  return counter.tenant ?? (counter.tenantKey ? REDACTED : null);
}
