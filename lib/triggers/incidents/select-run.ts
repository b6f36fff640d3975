import { setTimeout as sleep } from 'node:timers/promises';
import { normalizeAlertType } from '../../core/alerts/identifiers.ts';
import type { IncidentConfig } from '../../core/manifest/trigger.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import type { Json } from '../../core/util/json.ts';
import { DAY_MS } from '../../core/util/time.ts';
import { buildAlertGroupKey, buildIncidentLinkKey } from '../../io/storage/keys.ts';
import { type IncidentItem, resolveIncident, updateIncident } from '../../runs/incidents/store.ts';
import type { Stores } from '../../runs/stores.ts';
import type { AlertTenant } from '../alert-tenant.ts';
import type { Finding } from '../finding.ts';
import { type AlertGroup, closeGroupWindow, type RunSelection } from '../groups.ts';
import { buildRetentionFields, type CorrelationRequest, correlateAlert, findIncidentByFinding } from './correlate.ts';

/** Once an incident has this many runs, only an alert with a new highest severity starts another. */
export const MAX_INCIDENT_RUNS = 25;
/** The maximum lifetime of an incident that new alerts extend, unless its `window` is longer. */
const MAX_LIFETIME_MS = 30 * DAY_MS;
const STORED_RUN_POLL_INTERVAL_MS = 100;
const MAX_STORED_RUN_POLLS = 50;

export interface IncidentRunSelection extends RunSelection {
  incidentId?: string;
  /** The argument of {@link scopeGroup} for the alert's group. */
  groupScope?: string;
  /** True if the alert was stored with a run only because of {@link MAX_INCIDENT_RUNS}. */
  isOverRunLimit?: boolean;
}

export function buildCorrelationRequest(
  { retentionMs }: Manifest,
  { entityTypes, windowMs }: IncidentConfig,
  namespace: string,
  { alert, findingIdentity, tenantKey }: Finding & AlertTenant,
): CorrelationRequest {
  return {
    findingKey: buildIncidentLinkKey(namespace, ['finding', findingIdentity]),
    entityKeys: [...new Set(entityTypes)].flatMap((type) =>
      alert.entities[type].map((value) => buildIncidentLinkKey(namespace, [type, value])),
    ),
    windowMs,
    // No run of an incident expires while alerts can still join it.
    lifetimeMs: Math.min(retentionMs, Math.max(windowMs, MAX_LIFETIME_MS)),
    retentionMs,
    tenantKey,
  };
}

/** Returns the normalized `alert.type`, or else `findingIdentity`, so that untyped alerts are not grouped. */
export function getAlertKind({ alert, findingIdentity }: Finding): Json {
  return normalizeAlertType(alert.type) ?? findingIdentity;
}

/** Returns the group of the alerts that are in `group` and in the incident `scope`. */
export function scopeGroup(group: AlertGroup, scope: string | undefined): AlertGroup {
  return scope ? { ...group, key: buildAlertGroupKey(scope, group.key.pk) } : group;
}

/**
 * Joins the alert to an incident, and calls `selectRun` with its group in that incident. A new run is added to the
 * incident before it is stored. Its id is deterministic, so a redelivery or a concurrent alert finds the same entry.
 */
export async function selectIncidentRun(
  stores: Stores,
  request: CorrelationRequest,
  { group, severityRank }: { group?: AlertGroup; severityRank: number },
  selectRun: (scopedGroup: AlertGroup | undefined) => Promise<RunSelection>,
): Promise<IncidentRunSelection> {
  const { table, now } = stores;
  for (let incident = await correlateAlert(stores, request); ; incident = await resolveIncident(table, incident.id)) {
    const { id: incidentId, runs, createdAt = now(), endsAt = createdAt + request.lifetimeMs } = incident;
    const groupScope = findGroupScope(incident, group);
    const selection = { ...(await selectRun(group && scopeGroup(group, groupScope))), incidentId, groupScope };
    if (selection.joined || runs.some(({ runId }) => runId === selection.runId)) return selection;
    if (runs.length >= MAX_INCIDENT_RUNS && runs.some((entry) => entry.severityRank >= severityRank))
      return { runId: await waitForMostSevereRunId(stores, incident), joined: true, incidentId, isOverRunLimit: true };
    const entry = { runId: selection.runId, severityRank, group: group && { kind: group.key.pk, scope: groupScope } };
    const changes = { runs: [...runs, entry], createdAt, endsAt, ...buildRetentionFields(request, now()) };
    if (await updateIncident(table, incident, changes)) return selection;
  }
}

/** Closes `group` in the incident of a finding that was closed, so that the next alert of its kind starts a run. */
export async function closeIncidentGroup(
  stores: Stores,
  request: CorrelationRequest,
  group: AlertGroup,
): Promise<void> {
  const incident = await findIncidentByFinding(stores, request);
  if (incident) await closeGroupWindow(stores.table, scopeGroup(group, findGroupScope(incident, group)).key);
}

/** Returns the `scope` of the first run of the kind of `group`, or else `id`, so that a merge changes no group key. */
function findGroupScope({ id, runs }: IncidentItem, group: AlertGroup | undefined): string {
  return runs.find((entry) => entry.group?.kind === group?.key.pk)?.group?.scope ?? id;
}

/** Returns the most severe run that is stored. At the start of a burst, other deliveries may be storing every run. */
async function waitForMostSevereRunId({ runs }: Stores, incident: IncidentItem): Promise<string> {
  const entries = incident.runs.toSorted((a, b) => b.severityRank - a.severityRank);
  for (let pollCount = 0; pollCount < MAX_STORED_RUN_POLLS; pollCount++) {
    for (const { runId } of entries) if (await runs.find(runId)) return runId;
    await sleep(STORED_RUN_POLL_INTERVAL_MS);
  }
  throw new Error(`No run of incident ${incident.id} is stored yet.`);
}
