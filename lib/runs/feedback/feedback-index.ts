// Indexes the runs that have feedback by their alerts' types and entities, and finds those of similar alerts.

import pMap from 'p-map';
import type { Alert } from '../../core/manifest/trigger.ts';
import type { Table } from '../../io/storage/table.ts';
import type { RunCreatedRecord, RunKeys } from '../log/records.ts';
import type { Run } from '../log/run.ts';
import { listFeedback } from '../projections/feedback.ts';
import { findVerdict } from '../projections/verdict.ts';
import { addIndexEntries, deleteIndexEntries, type IndexTerm, queryIndex } from '../search/run-index.ts';
import type { Stores } from '../stores.ts';
import { readOwner } from '../tenants/tenant.ts';
import { isUnresolvedTenant } from '../tenants/tenant-key.ts';
import {
  type AlertSimilarity,
  compareRelevance,
  type FeedbackCandidate,
  type FeedbackExample,
  findAlertType,
  listAlertEntities,
  selectFeedbackExamples,
} from './examples.ts';

const MAX_INDEXED_ENTITY_COUNT = 24;
const MAX_QUERIED_ENTITY_COUNT = 8;
/** About one read unit of entries. */
const MAX_ENTRIES_PER_TERM = 25;
/** Bounds the logs that are read if entries are stale. */
const MAX_READ_BATCH_COUNT = 3;
const QUERY_CONCURRENCY = 18;

/** The runs of one agent or workflow in one tenant: those of `caller`, or of every caller if it is null. */
type FeedbackScope = [agent: string, tenantKey: string | null, isScripted: boolean, caller: string | null];
type AlertFeature = [kind: 'type' | 'entity', value: string];

/** Call this before the feedback is recorded: readers skip a stale entry, but cannot find a missing one. */
export function addFeedbackEntries(table: Table, run: Run, tenantKey: string | undefined): Promise<void> {
  return addIndexEntries(table, run, listFeedbackTerms(run, tenantKey));
}

/**
 * Indexes the denials that an earlier release stored. A child run of release 0.1.0 is skipped: `tenantKey` may have
 * been resolved without its workflow's `tenant` template, which a reader of the entry does not have either.
 */
export async function indexStoredFeedback(table: Table, run: Run, tenantKey: string | undefined): Promise<void> {
  const { keys, parent } = run.created;
  if (listFeedback(run).length > 0 && (keys || !parent)) await addFeedbackEntries(table, run, tenantKey);
}

export async function deleteFeedbackEntries(table: Table, run: Run, tenantKey: string | undefined): Promise<void> {
  // A denial that lost a race has entries and no record.
  const mayHaveEntries = listFeedback(run).length > 0 || run.calls.values().some((call) => call.approval);
  if (mayHaveEntries) await deleteIndexEntries(table, run, listFeedbackTerms(run, tenantKey));
}

/** Returns the most relevant feedback that `run`, whose tenant is in `keys`, may read. */
export async function findFeedbackExamples(
  stores: Stores,
  run: Run,
  keys: RunKeys,
  maxCount: number,
): Promise<FeedbackExample[]> {
  const { alert } = run.created;
  if (!alert || isUnresolvedTenant(keys.tenant)) return [];
  const scopes = listReadableScopes(run.created, keys.tenant);
  const readCandidate = async (runId: string): Promise<FeedbackCandidate[]> => {
    const earlierRun = await stores.runs.find(runId);
    if (!earlierRun) return [];
    // The run's id may have been reused, or the template that resolves the tenant of a 0.1.0 run may have changed.
    const { tenantKey } = await readOwner(stores.runs, earlierRun, () => keys.tenantTemplate);
    const isReadable = listOwnScopes(earlierRun.created, tenantKey).some((ownScope) =>
      scopes.some((scope) => scope.every((part, index) => part === ownScope[index])),
    );
    return isReadable ? [toFeedbackCandidate(earlierRun)] : [];
  };

  const runIds = await rankIndexedRuns(stores, scopes, alert);
  const candidates: FeedbackCandidate[] = [];
  let examples: FeedbackExample[] = [];
  for (let batchIndex = 0; batchIndex < MAX_READ_BATCH_COUNT && examples.length < maxCount; batchIndex++) {
    candidates.push(...(await Promise.all(runIds.splice(0, maxCount).map(readCandidate))).flat());
    examples = selectFeedbackExamples(alert, candidates, { maxCount });
  }
  return examples;
}

/** Returns the ids of the runs that share a term with `alert`, most relevant first. Reads no log. */
async function rankIndexedRuns(stores: Stores, scopes: FeedbackScope[], alert: Alert): Promise<string[]> {
  const matches = new Map<string, AlertSimilarity>();
  const features = listAlertFeatures(alert, MAX_QUERIED_ENTITY_COUNT);
  const queries = scopes.flatMap((scope) => features.map((feature) => ({ scope, feature })));
  const collectMatches = async ({ scope, feature }: (typeof queries)[number]): Promise<void> => {
    const [kind, value] = feature;
    const entries = queryIndex(stores, toTerm(scope, feature), { pageSize: MAX_ENTRIES_PER_TERM });
    let entryCount = 0;
    for await (const { position, runId } of entries) {
      const createdAt = position.slice(0, position.indexOf('#'));
      const match = matches.getOrInsert(runId, { createdAt, hasSameType: false, sharedEntities: [] });
      if (kind === 'type') match.hasSameType = true;
      else match.sharedEntities.push(value);
      if (++entryCount === MAX_ENTRIES_PER_TERM) break;
    }
  };
  await pMap(queries, collectMatches, { concurrency: QUERY_CONCURRENCY });
  return [...matches].sort(([, a], [, b]) => compareRelevance(a, b)).map(([runId]) => runId);
}

function listFeedbackTerms({ created }: Run, tenantKey: string | undefined): IndexTerm[] {
  const { alert } = created;
  if (!alert || isUnresolvedTenant(tenantKey)) return [];
  const features = listAlertFeatures(alert, MAX_INDEXED_ENTITY_COUNT);
  return listOwnScopes(created, tenantKey).flatMap((scope) => features.map((feature) => toTerm(scope, feature)));
}

function listOwnScopes({ agent, scripted, caller }: RunCreatedRecord, tenantKey: string | undefined): FeedbackScope[] {
  return [caller, null].map((scopeCaller) => [agent, tenantKey ?? null, Boolean(scripted), scopeCaller]);
}

/** A child run also reads the feedback on its workflow, and a scripted run also reads the feedback on real runs. */
function listReadableScopes(created: RunCreatedRecord, tenantKey: string | undefined): FeedbackScope[] {
  const { agent, parent, scripted, caller, readsSharedFeedback } = created;
  const scopeCaller = readsSharedFeedback ? null : caller;
  return (parent ? [agent, parent.workflow] : [agent]).flatMap((name) =>
    (scripted ? [false, true] : [false]).map(
      (isScripted): FeedbackScope => [name, tenantKey ?? null, isScripted, scopeCaller],
    ),
  );
}

function listAlertFeatures(alert: Alert, maxEntityCount: number): AlertFeature[] {
  const type = findAlertType(alert);
  const entities = listAlertEntities(alert).slice(0, maxEntityCount);
  const features = entities.map((entity): AlertFeature => ['entity', entity]);
  return type ? [['type', type], ...features] : features;
}

function toTerm(scope: FeedbackScope, feature: AlertFeature): IndexTerm {
  return ['feedback', ...scope, ...feature];
}

function toFeedbackCandidate(run: Run): FeedbackCandidate {
  return {
    runId: run.id,
    createdAt: new Date(run.created.at).toISOString(),
    alert: run.created.alert,
    verdict: findVerdict(run),
    feedback: listFeedback(run),
  };
}
