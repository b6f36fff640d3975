import { pMapIterable } from 'p-map';
import { computeFingerprint } from '../../core/util/hash.ts';
import { indexStoredFeedback } from '../feedback/feedback-index.ts';
import { replayRunLog } from '../log/replay.ts';
import type { Stores } from '../stores.ts';
import { type FindTenantTemplate, readOwner } from '../tenants/tenant.ts';
import {
  addMissingEntries,
  buildSummaryItem,
  listSummaryItems,
  needsBackfill,
  type RunFilter,
  refreshStartingSummary,
  SUMMARY_VERSION,
  type SummaryItem,
} from './summaries.ts';

const UPGRADE_CONCURRENCY = 8;

/** Like `listSummaryItems`, but first rewrites each outdated summary. Use it when the result depends on the tenant. */
export function listCurrentSummaries(
  stores: Stores,
  filter: Omit<RunFilter, 'tenantKey'>,
  findTemplate: FindTenantTemplate,
): AsyncIterable<SummaryItem> {
  return pMapIterable(
    listSummaryItems(stores.table, filter, stores.now()),
    (item) => upgradeOutdatedSummary(stores, item, findTemplate),
    { concurrency: UPGRADE_CONCURRENCY },
  );
}

function isOutdated(
  { version = 1, legacy: legacyMetadata, summary }: SummaryItem,
  findTemplate: FindTenantTemplate,
): boolean {
  if (version < SUMMARY_VERSION) return true;
  return (
    legacyMetadata !== undefined &&
    legacyMetadata.templates !== hashTemplates(findTemplate, summary.agent, legacyMetadata.workflow)
  );
}

/** Returns the current form of `item`, and stores it if it differs. `isBackfilled` clears its `awaitsBackfill`. */
export async function upgradeOutdatedSummary(
  stores: Stores,
  item: SummaryItem,
  findTemplate: FindTenantTemplate,
  { isBackfilled = false } = {},
): Promise<SummaryItem> {
  if (!isBackfilled && !isOutdated(item, findTemplate)) return refreshStartingSummary(stores.runs, item);
  const latestRun = await stores.runs.find(item.summary.runId);
  if (!latestRun) return item;
  // A summary of later records would make reconciliation treat their side effects as applied.
  const run = replayRunLog(latestRun.id, latestRun.records.slice(0, item.records));
  const { tenant, tenantKey } = await readOwner(stores.runs, run, findTemplate);
  const { legacy: legacyMetadata, summary, ...itemFields } = buildSummaryItem(run, item.pendingRecords !== undefined);
  const upgradedItem: SummaryItem = {
    ...itemFields,
    tenantKey,
    isStarting: item.isStarting,
    awaitsBackfill: (!isBackfilled && needsBackfill(item)) || undefined,
    summary: { ...summary, tenant },
    legacy: legacyMetadata && {
      ...legacyMetadata,
      templates: hashTemplates(findTemplate, summary.agent, legacyMetadata.workflow),
    },
  };
  await indexStoredFeedback(stores.table, latestRun, tenantKey);
  await addMissingEntries(stores.table, run, upgradedItem, item);
  await stores.table.put(upgradedItem, { expression: 'records = :records', values: { ':records': item.records } });
  return upgradedItem;
}

function hashTemplates(findTemplate: FindTenantTemplate, agent: string, workflow: string | undefined): string {
  return computeFingerprint([findTemplate(agent), workflow && findTemplate(workflow)]);
}
