// An incident is one item that lists its runs. It stores only ids and hashes: other fields are read from the runs.

import { buildIncidentKey } from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import type { Run } from '../log/run.ts';
import type { Stores } from '../stores.ts';
import { addToTenantIndex } from '../tenants/tenant-index.ts';

/** An entry is added before its run is stored, so the run may be missing. */
export interface IncidentRunEntry {
  runId: string;
  severityRank: number;
  /** The hash of the kind of alert that the run assesses, and the incident id in the key of that kind's group. */
  group?: { kind: string; scope: string };
  /** The last attempt that was allowed to start. */
  claimedAttempt?: number;
}

export interface IncidentItem extends TableItem {
  id: string;
  /** Increments with each write. 0 means that the item is not stored. */
  version: number;
  /** Undefined until the incident has a run. */
  createdAt?: number;
  /** The time from which no alert joins the incident. Undefined until it has a run. */
  endsAt?: number;
  tenantKey?: string;
  runs: IncidentRunEntry[];
  /** The run for which `incident.isNew` is true. */
  firstRunId?: string;
  /** The run that was claimed last. */
  lastRunId?: string;
  /** Once this is set, the item never changes. */
  mergedInto?: string;
  /** The merged incidents whose entries have been copied to `runs`. */
  mergedIds: string[];
}

/**
 * Returns the incident that `id` is now part of, which has no runs if `id` is unknown. A merge writes only its pointer,
 * and the first call that follows the pointer copies the entries, so a crash cannot leave a merge incomplete.
 */
export async function resolveIncident(table: Table, id: string): Promise<IncidentItem> {
  const key = buildIncidentKey(id);
  const item = (await table.get<IncidentItem>(key)) ?? {
    ...key,
    id,
    version: 0,
    runs: [],
    mergedIds: [],
    expiresAt: 0,
  };
  if (!item.mergedInto) return item;
  for (;;) {
    const target = await resolveIncident(table, item.mergedInto);
    if (item.runs.length === 0 || target.mergedIds.includes(id)) return target;
    await updateIncident(table, target, {
      runs: [...target.runs, ...item.runs],
      mergedIds: [...target.mergedIds, ...item.mergedIds, id],
      expiresAt: Math.max(target.expiresAt, item.expiresAt),
    });
  }
}

/** Returns false if the item has changed since `incident` was read. */
export async function updateIncident(
  table: Table,
  incident: IncidentItem,
  changes: Partial<IncidentItem>,
): Promise<boolean> {
  const item = { ...incident, ...changes, version: incident.version + 1 };
  if (item.expiresAt > incident.expiresAt) await addToTenantIndex(table, item.tenantKey, item);
  return table.put(
    item,
    incident.version === 0
      ? { expression: 'attribute_not_exists(pk)' }
      : { expression: 'version = :version', values: { ':version': incident.version } },
  );
}

/** Removes `run` from its incident. An incident ends with its last run, so that a later alert opens a new one. */
export async function removeIncidentRun(table: Table, run: Run): Promise<void> {
  const incidentId = getStoredIncidentId(run);
  if (!incidentId) return;
  for (;;) {
    const incident = await resolveIncident(table, incidentId);
    const runs = incident.runs.filter(({ runId }) => runId !== run.id);
    if (runs.length === incident.runs.length) return;
    if (await updateIncident(table, incident, { runs, endsAt: runs.length > 0 ? incident.endsAt : 0 })) return;
  }
}

/** Returns the run that was claimed last in the incident of `run`. */
export async function findLastClaimedRun({ table, runs }: Stores, run: Run): Promise<Run | undefined> {
  const incidentId = getStoredIncidentId(run);
  const lastRunId = incidentId && (await resolveIncident(table, incidentId)).lastRunId;
  return lastRunId ? runs.find(lastRunId) : undefined;
}

/** Returns undefined unless a trigger added `run` to an incident. A child run only reads its workflow's incident. */
export function getStoredIncidentId({ created }: Run): string | undefined {
  return created.waitsForIncident ? created.incident?.id : undefined;
}
