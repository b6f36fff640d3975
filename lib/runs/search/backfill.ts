// Indexes and counts the runs whose summaries an earlier release wrote.

import pMap from 'p-map';
import { DAY_MS, toEpochSeconds } from '../../core/util/time.ts';
import { buildBackfillKey } from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import { indexStoredAlerts } from '../alerts.ts';
import {
  listSummaryItems,
  needsBackfill,
  type RunFilter,
  readOldestSummaryItems,
  SUMMARY_VERSION,
  type SummaryItem,
} from '../projections/summaries.ts';
import { upgradeOutdatedSummary } from '../projections/summary-migration.ts';
import { isRunCounted, markRunForCounting } from '../statistics/pending.ts';
import type { Stores } from '../stores.ts';
import type { FindTenantTemplate } from '../tenants/tenant.ts';

/** How long functions of the earlier release may still write: a stack update, and then Lambda's maximum timeout. */
export const UPDATE_GRACE_MS = 30 * 60_000;
const BACKFILL_CONCURRENCY = 8;
const STATE_RETENTION_MS = 36_500 * DAY_MS;

/** Each stored state is independently valid, so overwriting a concurrent write can only cause repeated work. */
interface BackfillState extends TableItem {
  startedAt: number;
  /** The unfinished pass, which has processed every run from the newest to `afterPosition`. */
  pass?: { startedAt: number; afterPosition: string };
  isComplete?: boolean;
}

const completedTables = new WeakSet<Table>();

/**
 * Continues the backfill until `deadlineMs`, in epoch milliseconds. Returns true if every older run is indexed and
 * marked for counting. Passes repeat until one has started {@link UPDATE_GRACE_MS} after the first.
 */
export async function advanceBackfill(
  stores: Stores,
  findTemplate: FindTenantTemplate,
  deadlineMs: number,
): Promise<boolean> {
  const { table, now } = stores;
  if (completedTables.has(table)) return true;
  const state = (await table.get<BackfillState>(buildBackfillKey(SUMMARY_VERSION))) ?? (await createState(stores));
  if (state.isComplete) {
    completedTables.add(table);
    return true;
  }
  const { startedAt = now(), afterPosition } = state.pass ?? {};
  const lastPosition = await backfillRuns(stores, { afterPosition }, findTemplate, deadlineMs);
  const isComplete = !lastPosition && startedAt >= state.startedAt + UPDATE_GRACE_MS;
  const pass = lastPosition ? { startedAt, afterPosition: lastPosition } : undefined;
  await table.put<BackfillState>({ ...state, pass, isComplete });
  // The earlier release may have written a summary since a previous call processed its position.
  return isComplete || (!lastPosition && !afterPosition);
}

/**
 * Backfills the runs that `filter` selects, newest first, and at least one. Returns the position of the last one if
 * `deadlineMs` passed before the end.
 */
export async function backfillRuns(
  stores: Stores,
  filter: Pick<RunFilter, 'caller' | 'sinceMs' | 'untilMs' | 'afterPosition'>,
  findTemplate: FindTenantTemplate,
  deadlineMs: number,
): Promise<string | undefined> {
  let lastPosition: string | undefined;
  async function* listItemsUntilDeadline(): AsyncGenerator<SummaryItem> {
    for await (const item of listSummaryItems(stores.table, filter, stores.now())) {
      if (lastPosition && stores.now() >= deadlineMs) return;
      lastPosition = item.position;
      if (needsBackfill(item)) yield item;
    }
    lastPosition = undefined;
  }
  await pMap(listItemsUntilDeadline(), (item) => backfillRun(stores, item, findTemplate), {
    concurrency: BACKFILL_CONCURRENCY,
  });
  return lastPosition;
}

/** The state is stored before any run is backfilled, because a backfilled summary has the current version. */
async function createState({ table, now }: Stores): Promise<BackfillState> {
  const state = {
    ...buildBackfillKey(SUMMARY_VERSION),
    startedAt: now(),
    isComplete: !(await readOldestSummaryItems(table)).some(needsBackfill),
    expiresAt: toEpochSeconds(now() + STATE_RETENTION_MS),
  };
  const isWritten = await table.put<BackfillState>(state, { expression: 'attribute_not_exists(pk)' });
  return isWritten ? state : ((await table.get<BackfillState>(state)) as BackfillState);
}

async function backfillRun(stores: Stores, item: SummaryItem, findTemplate: FindTenantTemplate): Promise<void> {
  const run = await stores.runs.find(item.summary.runId);
  if (!run) return;
  await indexStoredAlerts(stores, run);
  if (isRunCounted(run)) await markRunForCounting(stores, run);
  // The summary is written last, so that a later call repeats the steps above after a crash.
  await upgradeOutdatedSummary(stores, item, findTemplate, { isBackfilled: true });
}
