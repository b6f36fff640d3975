import pMap from 'p-map';
import { computeFingerprint } from '../../core/util/hash.ts';
import { toEpochSeconds } from '../../core/util/time.ts';
import type { ItemKey, TableItem } from '../../io/storage/table.ts';
import { type IncidentItem, resolveIncident, updateIncident } from '../../runs/incidents/store.ts';
import type { Stores } from '../../runs/stores.ts';
import { addToTenantIndex } from '../../runs/tenants/tenant-index.ts';
import { TTL_MARGIN_MS } from '../groups.ts';

/** Incidents with more runs than this in total are not merged, which bounds an incident's item and its reads. */
export const MAX_MERGED_RUNS = 200;
const LINK_CONCURRENCY = 16;

/** The link keys (`findingKey`, `entityKeys`) and durations that correlate one alert with an incident. */
export interface CorrelationRequest {
  /** The link of the finding's identity, which lasts as long as the incident. */
  findingKey: ItemKey;
  /** The links of its entities, which last for `windowMs` after their last alert. */
  entityKeys: ItemKey[];
  windowMs: number;
  lifetimeMs: number;
  retentionMs: number;
  tenantKey?: string;
}

/** Maps an entity or a finding to its incident, until `expiresAt`. */
interface IncidentLink extends TableItem {
  incidentId: string;
}

/**
 * Points every link of `request` at one incident, and returns it. Concurrent alerts may each write some links with an
 * id of their own. Each then fails to write a link of the other, and merges the two ids before it adds a run.
 */
export async function correlateAlert(stores: Stores, request: CorrelationRequest): Promise<IncidentItem> {
  const { table, now } = stores;
  const { findingKey, entityKeys, windowMs, lifetimeMs, tenantKey } = request;
  const keys = [findingKey, ...entityKeys];
  const newIncidentId = computeFingerprint([findingKey.sk, now()]).slice(0, 24);
  for (;;) {
    const links = await pMap(keys, (key) => table.get<IncidentLink>(key), { concurrency: LINK_CONCURRENCY });
    const [oldestIncident, ...otherIncidents] = await listLinkedIncidents(stores, links);
    const incident = oldestIncident ?? (await resolveIncident(table, newIncidentId));
    const sourceIncident = otherIncidents.find(({ runs }) => runs.length + incident.runs.length <= MAX_MERGED_RUNS);
    if (sourceIncident) {
      await updateIncident(table, sourceIncident, { mergedInto: incident.id, ...buildRetentionFields(request, now()) });
      continue;
    }

    const endsAt = incident.endsAt ?? now() + lifetimeMs;
    const writeLink = async (key: ItemKey, index: number): Promise<boolean> => {
      const link = links[index];
      const expiresAt = toEpochSeconds(key === findingKey ? endsAt : Math.min(now() + windowMs, endsAt));
      const isLinked = link?.incidentId === incident.id;
      if (isLinked && link.expiresAt >= expiresAt) return true;
      return table.put<IncidentLink>(
        { ...key, incidentId: incident.id, expiresAt },
        {
          expression: 'attribute_not_exists(pk) OR incidentId = :id',
          values: { ':id': link?.incidentId ?? incident.id },
        },
      );
    };
    await addToTenantIndex(table, tenantKey, { pk: findingKey.pk, expiresAt: toEpochSeconds(endsAt + TTL_MARGIN_MS) });
    if (!(await pMap(keys, writeLink, { concurrency: LINK_CONCURRENCY })).includes(false)) return incident;
  }
}

/** Returns the open incident that the finding of `request` belongs to, if any. */
export async function findIncidentByFinding(
  stores: Stores,
  { findingKey }: CorrelationRequest,
): Promise<IncidentItem | undefined> {
  return (await listLinkedIncidents(stores, [await stores.table.get<IncidentLink>(findingKey)]))[0];
}

/** Returns the fields by which tenant erasure and TTL delete an incident that is written at `nowMs`. */
export function buildRetentionFields(
  { tenantKey, retentionMs }: CorrelationRequest,
  nowMs: number,
): Pick<IncidentItem, 'tenantKey' | 'expiresAt'> {
  return { tenantKey, expiresAt: toEpochSeconds(nowMs + retentionMs + TTL_MARGIN_MS) };
}

/**
 * Returns the open incidents of `links`, oldest first. An id with no run sorts last. An incident can only move forward
 * in this order, and every merge points forward, so merges cannot form a cycle.
 */
async function listLinkedIncidents(
  { table, now }: Stores,
  links: (IncidentLink | undefined)[],
): Promise<IncidentItem[]> {
  const ids = new Set(links.flatMap((link) => (link && link.expiresAt * 1000 > now() ? link.incidentId : [])));
  const incidents = await pMap(ids, (id) => resolveIncident(table, id), { concurrency: LINK_CONCURRENCY });
  const getCreatedAt = ({ createdAt }: IncidentItem): number => createdAt ?? Number.MAX_SAFE_INTEGER;
  return [...new Map(incidents.map((incident) => [incident.id, incident])).values()]
    .filter(({ endsAt = Infinity }) => endsAt > now())
    .sort((a, b) => getCreatedAt(a) - getCreatedAt(b) || (a.id < b.id ? -1 : 1));
}
