import pMap from 'p-map';
import type { Json } from '../../core/util/json.ts';
import { buildIndexPartitionKey, buildSummaryKey } from '../../io/storage/keys.ts';
import type { Table } from '../../io/storage/table.ts';
import type { Run } from '../log/run.ts';
import { READ_CONCURRENCY } from '../log/store.ts';
import {
  createSummarySource,
  isOpenFilter,
  matchesFilter,
  type RunFilter,
  type RunSummary,
  type SummaryItem,
} from '../projections/summaries.ts';
import { upgradeOutdatedSummary } from '../projections/summary-migration.ts';
import type { Stores } from '../stores.ts';
import type { FindTenantTemplate, ResourceOwner } from '../tenants/tenant.ts';
import { advanceBackfill, backfillRuns } from './backfill.ts';
import { extractRunId, type IndexTerm } from './run-index.ts';
import { createPartitionSource, createUnionSource, joinSources, type SortedSource } from './sorted-source.ts';
import {
  INCIDENT_TERM,
  LEGACY_TENANT_TERM,
  listEntityFilterValues,
  listStateTerms,
  toAgentTerm,
  toEntityTerm,
  toTenantTerm,
} from './terms.ts';
import { getSummaryContent, listMissingWords, splitWords } from './text-match.ts';

/** A page ends at any of these limits, with a cursor, even if it has fewer runs than were requested. */
export const MAX_SCANNED_RUNS = 1000;
export const MAX_SEARCHED_LOGS = 200;
const MAX_SCAN_DURATION_MS = 5000;
/** The time limit of the shared backfill, and separately of the backfill of the requested range. */
const BACKFILL_DURATION_MS = 2000;

export interface RunSearch extends RunFilter {
  entity?: string;
  isInIncident?: boolean;
  /** Words that must all occur in the run. */
  search?: string;
  limit: number;
}

/** The requester's read permissions. */
export interface SearchAccess {
  canAccess(owner: ResourceOwner): boolean;
  /** For a tenant-restricted requester: each accessible run has one of `tenantKeys`, or was started by `caller`. */
  restriction?: { tenantKeys: string[]; caller: string };
  /** Returns the parts of `run` that `search` may match. */
  getReadableContent(run: Run): Json;
  findTemplate: FindTenantTemplate;
}

export interface SearchPage {
  runs: RunSummary[];
  /** Set unless the search has reached the oldest run. */
  afterPosition?: string;
}

interface Candidate {
  position: string;
  /** Undefined if the run does not match. */
  readSummary?: () => Promise<SummaryItem | undefined>;
}

/** Returns one page of the runs that match `query`, newest first. */
export async function searchRuns(stores: Stores, query: RunSearch, access: SearchAccess): Promise<SearchPage> {
  const { sources, usesTerms } = selectSources(stores.table, query, access);
  const indexedPosition = usesTerms ? await ensureRunsIndexed(stores, query, access) : undefined;
  const candidates = listCandidates(stores, sources, query.afterPosition, indexedPosition);
  const page = await collectPage(stores, candidates, query, access);
  return { runs: page.runs, afterPosition: page.afterPosition ?? indexedPosition };
}

/** The first source restricts the requester, if any does, so that a cursor does not depend on inaccessible runs. */
function selectSources(
  table: Table,
  query: RunSearch,
  { restriction }: SearchAccess,
): { sources: SortedSource[]; usesTerms: boolean } {
  const { caller, tenantKey, agent, entity, label, labelled, sinceMs, untilMs } = query;
  let usesTerms = false;
  const createTermSource = (terms: IndexTerm[]): SortedSource => {
    usesTerms = true;
    const partitionKeys = terms.map(buildIndexPartitionKey);
    return createUnionSource(
      partitionKeys.map((partitionKey) => createPartitionSource(table, { partitionKey }, query)),
    );
  };
  const createTenantSource = (tenantKeys: string[]): SortedSource =>
    createTermSource([...tenantKeys.map(toTenantTerm), LEGACY_TENANT_TERM]);

  const sources: SortedSource[] = [];
  if (caller) sources.push(createSummarySource(table, query));
  if (tenantKey) sources.push(createTenantSource([tenantKey]));
  if (restriction && sources.length === 0) {
    const callerSource = createSummarySource(table, { caller: restriction.caller, sinceMs, untilMs });
    sources.push(createUnionSource([callerSource, createTenantSource(restriction.tenantKeys)]));
  }
  if (isOpenFilter(query)) sources.push(createSummarySource(table, { open: true, sinceMs, untilMs }));
  if (entity !== undefined) sources.push(createTermSource(listEntityFilterValues(entity).map(toEntityTerm)));
  if (query.isInIncident) sources.push(createTermSource([INCIDENT_TERM]));
  const terms = [...listStateTerms(query, labelled === true && !label), ...(agent ? [toAgentTerm(agent)] : [])];
  sources.push(...terms.map((term) => createTermSource([term])));
  if (sources.length === 0) sources.push(createSummarySource(table, query));
  return { sources, usesTerms };
}

/** Returns the oldest position down to which the runs of `query` are indexed, or undefined if all of them are. */
async function ensureRunsIndexed(
  stores: Stores,
  { caller, sinceMs, untilMs, afterPosition }: RunSearch,
  { findTemplate }: SearchAccess,
): Promise<string | undefined> {
  if (await advanceBackfill(stores, findTemplate, stores.now() + BACKFILL_DURATION_MS)) return undefined;
  const range = { caller, sinceMs, untilMs, afterPosition };
  return backfillRuns(stores, range, findTemplate, stores.now() + BACKFILL_DURATION_MS);
}

async function* listCandidates(
  { table, now }: Stores,
  [leadSource, ...otherSources]: SortedSource[],
  afterPosition: string | undefined,
  indexedPosition = '',
): AsyncGenerator<Candidate> {
  const joinedItems = joinSources(leadSource as SortedSource, otherSources, afterPosition);
  for await (const { position, item, isInEverySource } of joinedItems) {
    if (position < indexedPosition) return;
    const readSummary = async (): Promise<SummaryItem | undefined> => {
      if ('summary' in item) return item as SummaryItem;
      const summaryItem = await table.get<SummaryItem>(buildSummaryKey(extractRunId(position)));
      // A later run may have the id of an expired one.
      return summaryItem?.position === position ? summaryItem : undefined;
    };
    yield isInEverySource && item.expiresAt * 1000 > now() ? { position, readSummary } : { position };
  }
}

/** Verifies `candidates` in parallel batches, until the page is full or a scan limit is reached. */
async function collectPage(
  stores: Stores,
  candidates: AsyncGenerator<Candidate>,
  query: RunSearch,
  access: SearchAccess,
): Promise<SearchPage> {
  const words = splitWords(query.search ?? '');
  const deadlineMs = stores.now() + MAX_SCAN_DURATION_MS;
  const runs: RunSummary[] = [];
  let scannedCount = 0;
  let logCount = 0;
  const hasReachedLimit = (): boolean =>
    scannedCount >= MAX_SCANNED_RUNS || logCount >= MAX_SEARCHED_LOGS || stores.now() >= deadlineMs;

  const verifyCandidate = async ({ readSummary }: Candidate): Promise<RunSummary | undefined> => {
    const storedItem = await readSummary?.();
    if (!storedItem) return undefined;
    const item = await upgradeOutdatedSummary(stores, storedItem, access.findTemplate);
    const { summary, tenantKey } = item;
    if (!matchesFilter(item, query) || !access.canAccess({ caller: summary.caller, tenantKey })) return undefined;
    const missingWords = words.length > 0 ? listMissingWords(words, getSummaryContent(summary)) : words;
    if (missingWords.length === 0) return summary;
    logCount += 1;
    const run = await stores.runs.find(summary.runId);
    return run && listMissingWords(missingWords, access.getReadableContent(run)).length === 0 ? summary : undefined;
  };

  for (let iteratorResult = await candidates.next(); !iteratorResult.done;) {
    // A batch reads more than the page needs only once earlier candidates have failed to match.
    const mismatchCount = scannedCount - runs.length;
    const batchSize = Math.min(READ_CONCURRENCY, query.limit - runs.length + mismatchCount);
    const batch: Candidate[] = [];
    do {
      batch.push(iteratorResult.value);
      scannedCount += 1;
      iteratorResult = await candidates.next();
    } while (!iteratorResult.done && batch.length < batchSize && !hasReachedLimit());
    for (const [index, summary] of (await pMap(batch, verifyCandidate)).entries()) {
      if (summary) runs.push(summary);
      const isBatchEnd = index === batch.length - 1;
      if (isBatchEnd && iteratorResult.done) break;
      if (runs.length === query.limit || (isBatchEnd && hasReachedLimit()))
        return { runs, afterPosition: batch[index]?.position };
    }
  }
  return { runs };
}
