import { randomUUID } from 'node:crypto';
import { getSeverityRank } from '../core/alerts/severity.ts';
import type { Alert } from '../core/manifest/trigger.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import type { Json } from '../core/util/json.ts';
import { toEpochSeconds } from '../core/util/time.ts';
import { getNamespaceName } from '../engine/lifecycle/run-id.ts';
import { computeRunId, submitRun } from '../engine/lifecycle/submit.ts';
import type { DeployedDefinition, LifecycleServices } from '../engine/services.ts';
import {
  buildAlertNamespace,
  buildAlertSortKey,
  buildIdempotencyRecordKey,
  buildRunPartitionKey,
} from '../io/storage/keys.ts';
import type { ItemKey, Table, TableItem } from '../io/storage/table.ts';
import { storeAlert } from '../runs/alerts.ts';
import { isWaitingForIncident, isWaitingForSession, type Run } from '../runs/log/run.ts';
import { RunNotFoundError } from '../runs/log/store.ts';
import { maskRequest } from '../runs/masking/mask-request.ts';
import { resolveTenant } from '../runs/tenants/tenant.ts';
import { toTenantKey } from '../runs/tenants/tenant-key.ts';
import type { AlertTenant } from './alert-tenant.ts';
import { type AlertGroup, type AlertGroupItem, assignGroupRun, type RunSelection, TTL_MARGIN_MS } from './groups.ts';
import type { CorrelationRequest } from './incidents/correlate.ts';
import { type IncidentRunSelection, MAX_INCIDENT_RUNS, scopeGroup, selectIncidentRun } from './incidents/select-run.ts';

const ANONYMOUS_DEDUPE_WINDOW_MS = 3600_000;

export interface TriggerEvent extends AlertTenant {
  input: Json;
  alert?: Alert;
  idempotencyKey: Json;
  isAnonymous?: boolean;
  startFailureReason?: string;
  lineage?: string[];
  /** The event starts a dry run, and affects no later delivery. */
  dryRun?: boolean;
  /** The event is delivered as usual, but in the namespace of dry runs, and its run is a dry run. */
  isShadow?: boolean;
  group?: AlertGroup;
  correlation?: CorrelationRequest;
}

export interface DispatchResult {
  outcome: 'started' | 'queued' | 'rejected' | 'redelivered' | 'repeat';
  runId: string;
  incidentId?: string;
  reason?: string;
  dryRun?: boolean;
}

/**
 * The decision for one idempotency key. It is written first, so that a redelivery can complete an interrupted delivery.
 */
interface IdempotencyRecord extends TableItem, IncidentRunSelection {
  deliveryId: string;
  severityRank: number;
  /** Undefined in records from release 0.1.0. */
  receivedAt?: number;
  endsAt: number;
}

/**
 * Assigns `event` to exactly one run: a new run or its group's. Every step after the idempotency record is idempotent.
 */
export async function startRunOnce(
  services: LifecycleServices,
  deployedDefinition: DeployedDefinition<Manifest>,
  event: TriggerEvent,
): Promise<DispatchResult> {
  const { runs } = services;
  const { manifest } = deployedDefinition;
  const { input, alert, startFailureReason, lineage, dryRun, isShadow, inheritedTenancy } = event;
  const caller = getTriggerCaller(manifest);
  const submitEventRun = (id: string, deliveryId: string, incidentId?: string): Promise<Run> =>
    submitRun(services, deployedDefinition, {
      id,
      caller,
      input,
      alert,
      heldBack: startFailureReason ?? deployedDefinition.definitionError,
      readsSharedFeedback: true,
      lineage,
      dryRun: dryRun || isShadow,
      inheritedTenancy,
      context: { deliveryId },
      // `isNew` and `alerts` are set when the run is dequeued.
      ...(incidentId && { incident: { id: incidentId, isNew: false, alerts: [] }, waitsForIncident: true }),
    });
  // A dry run neither reads nor writes an idempotency record or a group, and its id is random.
  if (dryRun)
    return describeNewRun(await submitEventRun(computeRunId(caller, manifest.name), computeFingerprint(randomUUID())));

  const { record, isFirstDelivery } = await getOrCreateIdempotencyRecord(services, manifest, event);
  const { runId, deliveryId, windowNumber, receivedAt, incidentId } = record;
  const group = event.group && scopeGroup(event.group, record.groupScope);
  const isSuperseded = record.severityRank > getSeverityRank(alert?.severity);
  const isCreator = !record.joined && !isSuperseded;
  const createdRun = isCreator
    ? await submitEventRun(runId, deliveryId, incidentId).catch(ignoreDeletedRun)
    : undefined;
  const run = createdRun ?? (await runs.find(runId));
  if (!run && isFirstDelivery) {
    // The group's run was deleted concurrently, so the event needs a new idempotency record and its own run.
    await services.table.put({ ...record, endsAt: 0 });
    return startRunOnce(services, deployedDefinition, { ...event, group: undefined });
  }
  if (!run) {
    if (isSuperseded && !record.joined && !(await hasTombstone(services.table, runId)))
      throw new Error(`Run ${runId}, for a delivery of this alert with a higher severity, is not stored yet.`);
    return { outcome: 'redelivered', runId, reason: 'it was delivered before, and its run was deleted or has expired' };
  }
  // A redelivery with different content may have another group key, and this run must not be assigned to that group.
  if (group && windowNumber && runId === getGroupRunId(manifest, group.key, windowNumber, alert))
    await assignGroupRun(services.table, group.key, run, { windowNumber, windowMs: group.windowMs });

  // Concurrent alerts that open one window all submit the same run id, and only one of them creates the run.
  const isInitialAlert = run.created.context.deliveryId === deliveryId;
  const sortKey = buildAlertSortKey(deliveryId, receivedAt);
  const { masked: maskedRequest } = maskRequest({ input, alert, context: {} }, manifest.redact);
  const hasNewContent = await storeAlert(services, run, {
    sortKey,
    isInitialAlert,
    alert: maskedRequest.alert,
    input: maskedRequest.input,
  });
  const identifiers = { runId, incidentId, dryRun: run.created.dryRun };
  if (!isFirstDelivery)
    return { outcome: 'redelivered', ...identifiers, reason: explainRedelivery(event, runId, hasNewContent) };
  if (isInitialAlert) return describeNewRun(run);
  const reasonPrefix = record.isOverRunLimit
    ? `its incident has reached the limit of ${MAX_INCIDENT_RUNS} runs, so it was not assessed; it was stored`
    : 'it was grouped';
  return {
    outcome: 'repeat',
    ...identifiers,
    reason: `${reasonPrefix} with run ${runId}, and is in GET /runs/${runId}/alerts`,
  };
}

function ignoreDeletedRun(error: Error): undefined {
  if (!(error instanceof RunNotFoundError)) throw error;
}

/** Returns true if `runId` was deleted rather than never stored. Call only if `RunStore.find` returned undefined. */
async function hasTombstone(table: Table, runId: string): Promise<boolean> {
  return !(await table.queryPartition(buildRunPartitionKey(runId), { pageSize: 1 }).next()).done;
}

function describeNewRun(run: Run): DispatchResult {
  const { session, heldBack: startFailureReason, dryRun, incident } = run.created;
  const identifiers = { runId: run.id, incidentId: incident?.id, dryRun };
  if (isWaitingForIncident(run))
    return { outcome: 'queued', ...identifiers, reason: 'it starts after the open runs of its incident' };
  if (session?.queue?.rejection) return { outcome: 'rejected', ...identifiers, reason: session.queue.rejection };
  if (isWaitingForSession(run))
    return {
      outcome: 'queued',
      ...identifiers,
      reason: 'its session is busy, and it starts after the runs that are queued before it',
    };
  return {
    outcome: 'started',
    ...identifiers,
    reason: startFailureReason && `${startFailureReason} The run fails, and can be resumed.`,
  };
}

function explainRedelivery({ isAnonymous }: TriggerEvent, runId: string, hasNewContent: boolean): string {
  if (hasNewContent)
    return `its id was delivered before, so no second run was started; its content differs, and is in GET /runs/${runId}/alerts`;
  if (!isAnonymous) return 'it was delivered before, so no second run was started';
  return `it has no id, and the same content was delivered in the last hour, so no second run was started; set the trigger's "alert.id" to distinguish such alerts`;
}

async function getOrCreateIdempotencyRecord(
  services: LifecycleServices,
  manifest: Manifest,
  event: TriggerEvent,
): Promise<{ record: IdempotencyRecord; isFirstDelivery: boolean }> {
  const { table, now } = services;
  const key = await selectIdempotencyRecordKey(services, manifest, event);
  const severityRank = getSeverityRank(event.alert?.severity);
  for (;;) {
    const existingRecord = await table.get<IdempotencyRecord>(key);
    if (existingRecord && existingRecord.endsAt > now() && existingRecord.severityRank >= severityRank)
      return { record: existingRecord, isFirstDelivery: false };
    const deliveryId = computeFingerprint([key.pk, severityRank, existingRecord?.deliveryId]);
    const selectGroupRun = (group: AlertGroup | undefined): Promise<RunSelection> =>
      selectRun(services, manifest, { ...event, group }, deliveryId);
    const selection = event.correlation
      ? await selectIncidentRun(services, event.correlation, { group: event.group, severityRank }, selectGroupRun)
      : await selectGroupRun(event.group);
    const record: IdempotencyRecord = {
      ...key,
      ...selection,
      deliveryId,
      severityRank,
      receivedAt: now(),
      endsAt: now() + Math.min(manifest.retentionMs, event.isAnonymous ? ANONYMOUS_DEDUPE_WINDOW_MS : Infinity),
      expiresAt: toEpochSeconds(now() + manifest.retentionMs + TTL_MARGIN_MS),
    };
    const unchangedCondition = {
      expression: 'attribute_not_exists(pk) OR deliveryId = :earlier',
      values: { ':earlier': existingRecord?.deliveryId ?? 'none' },
    };
    if (await table.put(record, unchangedCondition)) return { record, isFirstDelivery: true };
  }
}

/** An alert delivered before its agent had a `tenant` keeps its idempotency record, so that it does not run twice. */
async function selectIdempotencyRecordKey(
  { runs, table }: LifecycleServices,
  manifest: Manifest,
  { idempotencyKey, tenantKey, isShadow }: TriggerEvent,
): Promise<ItemKey> {
  const name = getNamespaceName(manifest, isShadow);
  const buildKey = (namespaceTenantKey: string | undefined): ItemKey =>
    buildIdempotencyRecordKey(buildAlertNamespace(name, namespaceTenantKey), idempotencyKey);
  const existingRecord = tenantKey && manifest.tenant && (await table.get<IdempotencyRecord>(buildKey(undefined)));
  const run = existingRecord && (await runs.find(existingRecord.runId));
  const isSameTenant = run && toTenantKey(resolveTenant(manifest.tenant, run.created), run.id) === tenantKey;
  return buildKey(isSameTenant ? undefined : tenantKey);
}

async function selectRun(
  { runs, table, now }: LifecycleServices,
  manifest: Manifest,
  { group, alert }: TriggerEvent,
  deliveryId: string,
): Promise<RunSelection> {
  if (!group) return { runId: computeRunId(getTriggerCaller(manifest), manifest.name, deliveryId) };
  const rank = getSeverityRank(alert?.severity);
  const groupItem = await table.get<AlertGroupItem>(group.key);
  // A deleted run cannot store alerts, so its window is closed.
  const isOpen =
    groupItem !== undefined && groupItem.endsAt > now() && (await runs.find(groupItem.runId)) !== undefined;
  if (isOpen && groupItem.severityRank >= rank) return { runId: groupItem.runId, joined: true };
  const windowNumber = (groupItem?.windowNumber ?? 0) + (isOpen ? 0 : 1);
  return { runId: getGroupRunId(manifest, group.key, windowNumber, alert), windowNumber };
}

function getGroupRunId(manifest: Manifest, { pk }: ItemKey, windowNumber: number, alert: Alert | undefined): string {
  return computeRunId(
    getTriggerCaller(manifest),
    manifest.name,
    `${pk}#${windowNumber}#${getSeverityRank(alert?.severity)}`,
  );
}

function getTriggerCaller({ name }: Manifest): string {
  return `trigger:${name}`;
}
