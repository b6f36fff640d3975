import pMap from 'p-map';
import type { Approval } from '../../core/approvals/approval.ts';
import { addEarlierOutcome } from '../earlier-attempt.ts';
import { listUndecidedCalls } from '../log/run.ts';
import { READ_CONCURRENCY } from '../log/store.ts';
import { buildApproval } from '../projections/approval.ts';
import { readApprovalSummaryItems, type SummaryItem } from '../projections/summaries.ts';
import { upgradeOutdatedSummary } from '../projections/summary-migration.ts';
import type { Stores } from '../stores.ts';
import type { SearchAccess } from './search-runs.ts';

interface ApprovalQuery {
  /** The order of the runs, by creation time. */
  order: 'newest' | 'oldest';
  /** The maximum number of runs on the page. */
  limit: number;
  afterPosition?: string;
}

/** Returns one page of the undecided approvals, and their `total`. Only the logs of the page's runs are read. */
export async function listUndecidedApprovals(
  stores: Stores,
  { order, limit, afterPosition }: ApprovalQuery,
  { canAccess, findTemplate }: Pick<SearchAccess, 'canAccess' | 'findTemplate'>,
): Promise<{ approvals: Approval[]; total: number; afterPosition?: string }> {
  const isBefore = (a: string, b: string): boolean => (order === 'oldest' ? a < b : a > b);
  const currentItems = await pMap(
    await readApprovalSummaryItems(stores.table, stores.now()),
    (item) => upgradeOutdatedSummary(stores, item, findTemplate),
    { concurrency: READ_CONCURRENCY },
  );
  const items = currentItems
    .filter(
      ({ approvalCount, summary, tenantKey }) => approvalCount && canAccess({ caller: summary.caller, tenantKey }),
    )
    .sort((a, b) => (isBefore(a.position, b.position) ? -1 : 1));
  const remainingItems = items.filter(({ position }) => !afterPosition || isBefore(afterPosition, position));
  const pageItems = remainingItems.slice(0, limit);
  const approvals = (
    await pMap(pageItems, (item) => readApprovals(stores, item), { concurrency: READ_CONCURRENCY })
  ).flat();
  return {
    approvals,
    // A summary may lag behind its log, so the page's runs are counted from their logs.
    total: countApprovals(items) - countApprovals(pageItems) + approvals.length,
    afterPosition: remainingItems.length > limit ? pageItems.at(-1)?.position : undefined,
  };
}

async function readApprovals({ runs, now }: Stores, { summary }: SummaryItem): Promise<Approval[]> {
  const run = await runs.find(summary.runId);
  // A later run, possibly of another tenant, may have the id of a deleted one.
  if (run?.created.at !== Date.parse(summary.createdAt)) return [];
  return Promise.all(listUndecidedCalls(run).map((call) => addEarlierOutcome(runs, buildApproval(run, call, now()))));
}

function countApprovals(items: SummaryItem[]): number {
  return items.reduce((total, { approvalCount = 0 }) => total + approvalCount, 0);
}
