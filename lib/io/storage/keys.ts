// Defines the format of every table key and blob key. Stored data depends on each format.

import { computeFingerprint, computeHash } from '../../core/util/hash.ts';
import type { Json } from '../../core/util/json.ts';
import { DAY_MS } from '../../core/util/time.ts';
import { BLOB_LIFETIMES_DAYS } from './layout.ts';
import type { ItemKey } from './table.ts';

// Runs

export const PENDING_RUNS_PARTITION = 'openings';
/** Sorts after the key of every log record. */
export const LOG_SORT_KEY_END = 'log$';
export const SLACK_MESSAGE_PREFIX = 'slack#';

export function buildRunPartitionKey(runId: string): string {
  return `run#${runId}`;
}

/** `recordNumber` starts at 1. */
export function buildLogRecordKey(runId: string, recordNumber: number): ItemKey {
  return { pk: buildRunPartitionKey(runId), sk: `log#${padNumber(recordNumber)}` };
}

export function buildSummaryKey(runId: string): ItemKey {
  return { pk: buildRunPartitionKey(runId), sk: 'summary' };
}

/** The partition key of a summary in `callerRuns` or, without `caller`, in the other indexes. */
export function buildShardKey(shard: number, caller?: string): string {
  return caller ? `${computeHash(caller)}#${shard}` : `${shard}`;
}

/** The sort key of a summary in every index. */
export function buildListPosition({ createdAt, runId }: { createdAt: string; runId: string }): string {
  return `${createdAt}#${runId}`;
}

/** Inclusive bounds of the list positions of the runs created from `sinceMs` to `untilMs`. */
export function buildPositionBounds(sinceMs = 0, untilMs?: number): { lowerBound: string; upperBound: string } {
  const upperBound = untilMs === undefined ? '~' : `${new Date(untilMs).toISOString()}$`;
  return { lowerBound: new Date(sinceMs).toISOString(), upperBound };
}

/** The sort key of each entry in the partition is a run's {@link buildListPosition}. */
export function buildIndexPartitionKey(term: Json[]): string {
  return `index#${computeFingerprint(term)}`;
}

export function buildBackfillKey(summaryVersion: number): ItemKey {
  return { pk: 'backfill', sk: String(summaryVersion) };
}

export function buildMetricsMarkerKey(runId: string, attempt: number): ItemKey {
  return { pk: buildRunPartitionKey(runId), sk: `metered#${attempt}` };
}

export function buildSlackMessageKey(runId: string, { channel, ts }: { channel: string; ts: string }): ItemKey {
  return { pk: buildRunPartitionKey(runId), sk: `${SLACK_MESSAGE_PREFIX}${channel}#${ts}` };
}

/** The key of the lease for the retry of a failed post, which has no `ts` yet. */
export function buildSlackPostKey(runId: string, approvalId: string, targetId: string): ItemKey {
  return { pk: buildRunPartitionKey(runId), sk: `${SLACK_MESSAGE_PREFIX}post#${targetId}#${approvalId}` };
}

/** The sort key in {@link PENDING_RUNS_PARTITION}. Repeated requests for one update share a marker. */
export function buildSlackMarkerSortKey(runId: string, revision: number): string {
  return `slack#${runId}#${revision}`;
}

export function buildDeltaPartitionKey(runId: string, turnIndex: number): string {
  return `deltas#${runId}#${turnIndex}`;
}

export function buildDeltaSortKey(writerId: string, batchIndex: number): string {
  return `${writerId}#${padNumber(batchIndex)}`;
}

// Concurrency and cost limits

export function buildQueuePartitionKey(agent: string): string {
  return `queue#${agent}`;
}

/** Entries sort by `rank`, which is one digit, and then by `createdAt`. */
export function buildQueueSortKey(entry: {
  rank: number;
  createdAt: number;
  runId: string;
  attempt: number;
  requeuedAtRecord: number;
}): string {
  return [entry.rank, entry.createdAt, entry.runId, entry.attempt, entry.requeuedAtRecord].join('#');
}

export function buildSlotPartitionKey(agent: string): string {
  return `slots#${agent}`;
}

export function buildSlotKey(agent: string, slotNumber: number): ItemKey {
  return { pk: buildSlotPartitionKey(agent), sk: String(slotNumber) };
}

/** `day` is `YYYY-MM-DD`. Without `tenantKey`, the item counts the cost of all tenants. */
export function buildDailyCostKey(agent: string, day: string, tenantKey?: string): ItemKey {
  return { pk: tenantKey ? `spend#${agent}#${tenantKey}` : `spend#${agent}`, sk: day };
}

// Statistics

export const PENDING_COUNTS_PARTITION = 'statistics#pending';
/** Holds the pending runs from release 0.1.0, whose tenants only a process with the manifests can resolve. */
export const LEGACY_PENDING_COUNTS_PARTITION = 'statistics#pending#legacy';
export const COUNTING_BATCH_KEY: ItemKey = { pk: 'statistics#batch', sk: 'batch' };

/** It is outside the run's partition, because it is read after the run is deleted. */
export function buildLedgerKey(runId: string): ItemKey {
  return { pk: `ledger#${runId}`, sk: 'ledger' };
}

/** `scope` is a tenant key, `none` for the runs without a tenant, or `all`. */
export function buildCounterPartitionKey(scope: string, dimension: string): string {
  return `counters#${scope}#${dimension}`;
}

/** `day` is `YYYY-MM-DD`. `identity` is hashed, so that the key of an emptied counter contains no erased text. */
export function buildCounterSortKey(day: string, identity: unknown): string {
  return `${day}#${computeFingerprint(identity)}`;
}

// Sessions

export const SESSION_ALIAS_PREFIX = 'alias#';
export const SESSION_QUEUE_PREFIX = 'queue#';

export function buildSessionPartitionKey(sessionKey: string): string {
  return `session#${sessionKey}`;
}

export function buildSessionItemKey(sessionKey: string): ItemKey {
  return { pk: buildSessionPartitionKey(sessionKey), sk: 'session' };
}

export function buildSessionRedirectKey(sessionKey: string, runId: string): ItemKey {
  return { pk: buildSessionPartitionKey(sessionKey), sk: `redirect#${runId}` };
}

/** The sort key of an alias is this prefix followed by the target session key. */
export function buildSessionAliasPrefix(tenantKey = ''): string {
  return `${SESSION_ALIAS_PREFIX}${tenantKey}#`;
}

export function buildSessionQueueKey(
  sessionKey: string,
  { id, attempt, attemptStartedAt }: { id: string; attempt: number; attemptStartedAt: number },
): ItemKey {
  const sk = `${SESSION_QUEUE_PREFIX}${new Date(attemptStartedAt).toISOString()}#${id}#${attempt}`;
  return { pk: buildSessionPartitionKey(sessionKey), sk };
}

// Alerts

/** Alerts are deduplicated and grouped within one namespace. */
export function buildAlertNamespace(agent: string, tenantKey: string | undefined): string {
  return tenantKey ? `${agent}#${tenantKey}` : agent;
}

export function buildIdempotencyRecordKey(namespace: string, idempotencyKey: Json): ItemKey {
  return { pk: `receipt#${computeFingerprint([namespace, idempotencyKey])}`, sk: 'receipt' };
}

export function buildAlertGroupKey(namespace: string, dedupeKey: Json): ItemKey {
  return { pk: `group#${computeFingerprint([namespace, dedupeKey])}`, sk: 'group' };
}

export function buildAlertPartitionKey(uniqueRunId: string): string {
  return `repeats#${uniqueRunId}`;
}

/** Release 0.1.0 stored no `receivedAt`. Its unprefixed delivery ids sort before the prefix. */
export function buildAlertSortKey(deliveryId: string, receivedAt: number | undefined): string {
  return receivedAt ? `t#${new Date(receivedAt).toISOString()}#${deliveryId}` : deliveryId;
}

/** The sort key of a redelivery whose content differs from the alert at `alertSortKey`. */
export function buildRedeliverySortKey(alertSortKey: string, contentHash: string): string {
  return `${alertSortKey}#${contentHash}`;
}

// Verdict reuse

/** The sort key of each item in the partition is a run's unique id. */
export function buildReusePartitionKey(reuseKey: string): string {
  return `reuse#${reuseKey}`;
}

// Incidents

export function buildIncidentKey(incidentId: string): ItemKey {
  return { pk: `incident#${incidentId}`, sk: 'incident' };
}

/** `linkKey` is an entity or a finding's identity. A namespace has one partition, which tenant erasure deletes. */
export function buildIncidentLinkKey(namespace: string, linkKey: Json): ItemKey {
  return { pk: `links#${computeFingerprint(namespace)}`, sk: computeFingerprint([namespace, linkKey]) };
}

// Tenants, files and memories

export const FILE_PARTITION_PREFIX = 'file#';
export const MEMORY_SORT_KEY_PREFIX = 'text#';
/** Sorts after the key of every memory. */
export const MEMORY_SORT_KEY_END = 'text$';

export function buildTenantPartitionKey(tenantKey: string): string {
  return `tenant#${tenantKey}`;
}

export function buildTenantErasureKey(tenantKey: string): ItemKey {
  return { pk: `erasure#${tenantKey}`, sk: 'erasure' };
}

export function buildFileKey(fileId: string): ItemKey {
  return { pk: `${FILE_PARTITION_PREFIX}${fileId}`, sk: 'file' };
}

export function buildMemoryNamespace(identity: unknown[]): string {
  return `memory#${computeFingerprint(identity)}`;
}

export function buildMemoryPartitionKey(namespace: string, tenantKey: string | undefined): string {
  return tenantKey ? `${namespace}#${tenantKey}` : namespace;
}

/** Without `memoryId`, returns the lower bound of the `kind` index entries written at or after `epochMs`. */
export function buildMemoryIndexSortKey(kind: string, epochMs: number, memoryId?: string): string {
  return [kind, epochMs.toString(36).padStart(9, '0'), ...(memoryId ? [memoryId] : [])].join('#');
}

export function buildMemoryMigrationKey(memoryPartitionKey: string, tenantTemplate: unknown): ItemKey {
  return { pk: `migration#${memoryPartitionKey}`, sk: computeFingerprint([tenantTemplate]) };
}

// Blobs

/** S3 expires objects by prefix, so a blob is stored under the shortest lifetime that is at least `retentionMs`. */
export function buildBlobPrefix(retentionMs: number): string {
  const lifetimeDays = BLOB_LIFETIMES_DAYS.find((lifetime) => lifetime * DAY_MS >= retentionMs);
  return lifetimeDays ? `${lifetimeDays}d/` : 'kept/';
}

export function buildRunBlobPrefix({
  id,
  created: createdRecord,
}: {
  id: string;
  created: { retentionMs: number };
}): string {
  return `${buildBlobPrefix(createdRecord.retentionMs)}${id}/`;
}

export function buildEncryptionKeyBlobKey(runBlobPrefix: string, randomId: string): string {
  return `${runBlobPrefix}key-${randomId}`;
}

export function buildFileBlobKey(fileId: string, retentionMs: number): string {
  return `${buildBlobPrefix(retentionMs)}files/${fileId}`;
}

function padNumber(value: number): string {
  return String(value).padStart(6, '0');
}
