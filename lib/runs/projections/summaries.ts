import { isSameVerdict } from '../../core/alerts/verdict.ts';
import type { Alert, Severity } from '../../core/manifest/trigger.ts';
import { computeHash } from '../../core/util/hash.ts';
import { toEpochSeconds } from '../../core/util/time.ts';
import { buildListPosition, buildShardKey, buildSummaryKey } from '../../io/storage/keys.ts';
import type { IndexName } from '../../io/storage/layout.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import type { RunOutcome, RunStatus } from '../log/records.ts';
import { isOpenStatus, listUndecidedCalls, type Run } from '../log/run.ts';
import type { RunStore } from '../log/store.ts';
import type { PositionRange } from '../search/position-range.ts';
import { addIndexEntries } from '../search/run-index.ts';
import { createPartitionSource, createUnionSource, type SortedSource } from '../search/sorted-source.ts';
import { listCreationTerms, listStateTerms } from '../search/terms.ts';
import { summarizeAlert } from './alert-summary.ts';
import { listFailedCalls } from './failed-calls.ts';
import { findLabel, listFeedback } from './feedback.ts';
import { needsAttention } from './result.ts';
import { findReusedRunId } from './reuse.ts';
import { findVerdict } from './verdict.ts';

/** Spreads the writes of an alert burst over several index partitions. Stored keys depend on the shard count. */
const SHARD_INDEXES = [0, 1, 2, 3];
const EXACT_FILTER_FIELDS = ['agent', 'caller', 'tenantKey', 'status', 'labelled', 'needsAttention'] as const;
export const VERDICT_FILTER_FIELDS = ['verdict', 'label'] as const;
/**
 * Increment this when a summary gains a field or an index term: the backfill then rewrites older summaries from their
 * logs. A summary of this version implies that the run's index entries are stored.
 */
export const SUMMARY_VERSION = 4;

/** A run's entry in a list. It is derived from the log, and may briefly lag behind it. */
export interface RunSummary {
  runId: string;
  agent: string;
  kind: 'agent' | 'workflow';
  caller: string;
  tenant?: string;
  severity?: Severity | null;
  /** Abbreviated if it is large. The run's result has the full alert. */
  alert?: Alert;
  incidentId?: string;
  verdict: string | null;
  label: string | null;
  reusedFrom?: string;
  /** Set if the run has a label, or a denial with a comment. */
  hasFeedback?: boolean;
  /** The workflow run of which this is a step. */
  parentRunId?: string;
  status: RunStatus;
  stopReason: RunOutcome['stopReason'] | null;
  /** True if a write has an unknown outcome that no operator has resolved, or if the run is a disputed sample. */
  needsAttention: boolean;
  createdAt: string;
  updatedAt: string;
  /** Precedes `updatedAt` if a write finished after the run ended. Undefined in a summary from an earlier release. */
  endedAt?: string;
  /** The length of the result's `failedCalls`, if it has any. */
  failedCallCount?: number;
  costUsd: number | null;
  scripted?: boolean;
  dryRun?: boolean;
}

export interface SummaryItem extends TableItem, Partial<Record<IndexName, string>> {
  /** Undefined means version 1. */
  version?: number;
  tenantKey?: string;
  /** Set for a run from release 0.1.0. `templates` is the hash of the `tenant` templates that produced `tenantKey`. */
  legacy?: { workflow?: string; templates?: string };
  /** Set if this replaced a summary of an older version, until the backfill has processed the run. */
  awaitsBackfill?: boolean;
  /** The number of the run's own undecided approvals. Undefined means 0. */
  approvalCount?: number;
  /**
   * Set if the run could start immediately when it was created. Its change from `queued` to `running` is then not
   * written, which saves a write of the item and of each index, so a reader takes that change from the log.
   */
  isStarting?: boolean;
  position: string;
  records: number;
  /**
   * Equal to `records` if a side effect of those records failed.
   * The run then stays in `openRuns`, even if it has ended.
   */
  pendingRecords?: number;
  summary: RunSummary;
}

export interface RunFilter extends Omit<PositionRange, 'pageSize'> {
  agent?: string;
  caller?: string;
  tenantKey?: string;
  status?: RunStatus;
  verdict?: string;
  label?: string;
  labelled?: boolean;
  needsAttention?: boolean;
  /** Selects only runs that have not ended. */
  open?: boolean;
  /** With `open`, also selects ended runs whose side effects failed. */
  includesPending?: boolean;
}

export async function writeSummary(
  table: Table,
  run: Run,
  { hasPendingSideEffects = false, isStarting = false } = {},
): Promise<void> {
  const item = buildSummaryItem(run, hasPendingSideEffects);
  const storedItem = item.records > 1 ? await table.get<SummaryItem>(item) : undefined;
  if (storedItem?.isStarting && !hasPendingSideEffects && hasJustStarted(run)) return;
  await addMissingEntries(table, run, item, storedItem);
  await table.put(
    {
      ...item,
      awaitsBackfill: (storedItem && needsBackfill(storedItem)) || undefined,
      isStarting: (run.revision === 1 && (isStarting || storedItem?.isStarting)) || undefined,
    },
    {
      expression: 'attribute_not_exists(pk) OR records < :records OR pendingRecords = :records',
      values: { ':records': item.records },
    },
  );
}

function hasJustStarted({ status, records }: Run): boolean {
  const lastType = records.at(-1)?.type;
  return status === 'running' && (lastType === 'started' || lastType === 'outlined');
}

/** Returns `item` with the status `running`, if it has `isStarting` and its run has started since. */
export async function refreshStartingSummary(runs: RunStore, item: SummaryItem): Promise<SummaryItem> {
  // One unreadable log must not fail a whole list.
  const run = item.isStarting ? await runs.find(item.summary.runId).catch(() => undefined) : undefined;
  if (!run || run.status === 'queued') return item;
  return { ...item, summary: { ...item.summary, status: 'running', updatedAt: new Date(run.updatedAt).toISOString() } };
}

/**
 * Adds the index entries that `item` needs and `storedItem` does not imply. Call it before storing `item`. The entry of
 * a replaced verdict or label is kept, because a concurrent writer may rely on it.
 */
export async function addMissingEntries(
  table: Table,
  run: Run,
  item: SummaryItem,
  storedItem: SummaryItem | undefined,
): Promise<void> {
  const isIndexed = storedItem?.version === SUMMARY_VERSION && storedItem.position === item.position;
  const storedTerms = new Set(isIndexed ? listStateTerms(storedItem.summary).map(String) : []);
  const stateTerms = listStateTerms(item.summary).filter((term) => !storedTerms.has(String(term)));
  await addIndexEntries(table, run, isIndexed ? stateTerms : [...listCreationTerms(run), ...stateTerms]);
}

export function needsBackfill({ version = 1, awaitsBackfill = false }: SummaryItem): boolean {
  return version < SUMMARY_VERSION || awaitsBackfill;
}

export function buildSummaryItem(run: Run, hasPendingSideEffects: boolean): SummaryItem {
  const { agent, kind, caller, tenant, keys, alert, parent, scripted, dryRun, at: createdAtMs } = run.created;
  const summary: RunSummary = {
    runId: run.id,
    agent,
    kind,
    caller,
    tenant,
    severity: alert?.severity,
    alert: alert && summarizeAlert(alert),
    incidentId: run.created.incident?.id,
    verdict: findVerdict(run),
    label: findLabel(run),
    reusedFrom: findReusedRunId(run),
    hasFeedback: listFeedback(run).length > 0 || undefined,
    parentRunId: parent?.runId,
    status: run.status,
    stopReason: run.closed?.ending.stopReason ?? null,
    needsAttention: needsAttention(run),
    createdAt: new Date(createdAtMs).toISOString(),
    updatedAt: new Date(run.updatedAt).toISOString(),
    endedAt: run.closed && new Date(run.closed.at).toISOString(),
    failedCallCount: listFailedCalls(run).length || undefined,
    costUsd: run.usage.costUsd,
    scripted,
    dryRun,
  };
  const shard = Number.parseInt(computeHash(run.id).slice(0, 2), 16) % SHARD_INDEXES.length;
  return {
    ...buildSummaryKey(run.id),
    expiresAt: toEpochSeconds(run.expiresAt),
    position: buildListPosition(summary),
    allRuns: buildShardKey(shard),
    callerRuns: buildShardKey(shard, caller),
    openRuns: run.closed && !hasPendingSideEffects ? undefined : buildShardKey(shard),
    records: run.records.length,
    pendingRecords: hasPendingSideEffects ? run.records.length : undefined,
    version: SUMMARY_VERSION,
    approvalCount: listUndecidedCalls(run).length || undefined,
    tenantKey: keys?.tenant,
    legacy: keys ? undefined : { workflow: parent?.workflow },
    summary,
  };
}

/** Whether the summary, which is the last side effect, covers the run's `revision` and records no failure. */
export async function areSideEffectsApplied(table: Table, { id, revision }: Run): Promise<boolean> {
  const item = await table.get<SummaryItem>(buildSummaryKey(id));
  return item !== undefined && item.records >= revision && !item.pendingRecords;
}

/**
 * Yields the stored items newest first, and fetches pages only as they are consumed. An item may have an older
 * {@link SUMMARY_VERSION}, and its status is stale without {@link refreshStartingSummary}.
 */
export async function* listSummaryItems(table: Table, filter: RunFilter, nowMs: number): AsyncGenerator<SummaryItem> {
  const seekItem = createSummarySource(table, filter);
  for (let head = await seekItem(filter.afterPosition); head; head = await seekItem(head.position)) {
    const item = head.item as SummaryItem;
    if (item.expiresAt * 1000 > nowMs && matchesFilter(item, filter)) yield item;
  }
}

/** Reads the narrowest table index that contains the runs of `filter`. */
export function createSummarySource(table: Table, filter: RunFilter): SortedSource {
  const indexName: IndexName = filter.caller ? 'callerRuns' : isOpenFilter(filter) ? 'openRuns' : 'allRuns';
  return createUnionSource(
    SHARD_INDEXES.map((shard) =>
      createPartitionSource(table, { indexName, partitionKey: buildShardKey(shard, filter.caller) }, filter),
    ),
  );
}

/** Returns the oldest summary of each shard. */
export async function readOldestSummaryItems(table: Table): Promise<SummaryItem[]> {
  const readOldestItem = async (shard: number): Promise<SummaryItem[]> => {
    const items = table.query<SummaryItem>({
      IndexName: 'allRuns' satisfies IndexName,
      KeyConditionExpression: 'allRuns = :shard',
      ExpressionAttributeValues: { ':shard': buildShardKey(shard) },
      Limit: 1,
    });
    const { value: item } = await items.next();
    return item ? [item] : [];
  };
  return (await Promise.all(SHARD_INDEXES.map(readOldestItem))).flat();
}

/** Returns the summaries of the open runs that have an `approvalCount`, or whose version may predate that field. */
export async function readApprovalSummaryItems(table: Table, nowMs: number): Promise<SummaryItem[]> {
  const readShard = (shard: number): Promise<SummaryItem[]> =>
    Array.fromAsync(
      table.query<SummaryItem>({
        IndexName: 'openRuns' satisfies IndexName,
        KeyConditionExpression: 'openRuns = :shard',
        FilterExpression: 'attribute_exists(approvalCount) OR attribute_not_exists(version) OR version < :version',
        ExpressionAttributeValues: { ':shard': buildShardKey(shard), ':version': SUMMARY_VERSION },
      }),
    );
  return (await Promise.all(SHARD_INDEXES.map(readShard))).flat().filter(({ expiresAt }) => expiresAt * 1000 > nowMs);
}

export function isOpenFilter({ open, status }: RunFilter): boolean {
  return open || (status !== undefined && isOpenStatus(status));
}

/** Checks every field of `filter` other than its position range, which is a key condition. */
export function matchesFilter(
  { summary, tenantKey }: Pick<SummaryItem, 'summary' | 'tenantKey'>,
  filter: RunFilter,
): boolean {
  if (filter.open && !filter.includesPending && summary.stopReason) return false;
  const values = { ...summary, tenantKey, labelled: Boolean(summary.label) };
  return (
    EXACT_FILTER_FIELDS.every((field) => filter[field] === undefined || filter[field] === values[field]) &&
    VERDICT_FILTER_FIELDS.every((field) => !filter[field] || isSameVerdict(filter[field], summary[field] ?? ''))
  );
}
