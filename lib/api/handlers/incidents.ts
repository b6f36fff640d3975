import { buildListPosition } from '../../io/storage/keys.ts';
import { resolveIncident } from '../../runs/incidents/store.ts';
import { describeIncident, readIncidentRuns, summarizeIncident } from '../../runs/incidents/view.ts';
import type { Run } from '../../runs/log/run.ts';
import { hasIndexEntry } from '../../runs/search/run-index.ts';
import { listEntityFilterValues, toEntityTerm } from '../../runs/search/terms.ts';
import type { Stores } from '../../runs/stores.ts';
import { isRunId } from '../access.ts';
import { type IncidentPage, type IncidentSummary, incidentsQuery } from '../contract/incidents.ts';
import { encodeCursor } from '../cursor.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { getPathParameter, readQuery } from '../request.ts';
import { createTenantFilter, readRunOwner } from '../tenancy.ts';
import { parseTimeRange } from '../time-range.ts';
import { readRunPage } from './lists.ts';

/** A page ends, with a cursor, once it has read this many runs or counted this many alerts. */
const MAX_READ_RUNS = 500;
const MAX_COUNTED_ALERTS = 10_000;
const MAX_RUN_PAGES = 5;
const RUN_PAGE_SIZE = 100;

/** Searches the runs of all incidents, and lists each incident at the oldest of its runs that match the filters. */
export async function listIncidents(requestContext: RequestContext): Promise<Response> {
  const { honoContext, services } = requestContext;
  const { limit = 50, cursor: requestCursor, ...filters } = readQuery(honoContext, incidentsQuery);
  const { sinceMs } = parseTimeRange(filters, services.now());
  const incidents: IncidentSummary[] = [];
  const createPageResponse = (cursor: string | null): Response =>
    createJsonResponse({ incidents, cursor } satisfies IncidentPage);

  let readRunCount = 0;
  const candidatesById = new Map<string, { id: string; runs: Run[]; listedRunId?: string }>();
  const readCandidate = async (incidentId: string) => {
    const incident = await resolveIncident(services.table, incidentId);
    const runs = await readIncidentRuns(services, incident);
    readRunCount += runs.length;
    return { id: incident.id, runs, listedRunId: await findOldestMatchId(services, runs, sinceMs, filters.entity) };
  };
  const isPageFull = (): boolean =>
    incidents.length === limit ||
    readRunCount >= MAX_READ_RUNS ||
    incidents.reduce((total, { alertCount }) => total + alertCount, 0) >= MAX_COUNTED_ALERTS;

  let cursor = requestCursor;
  for (let pageCount = 0; pageCount < MAX_RUN_PAGES; pageCount++) {
    const page = await readRunPage(requestContext, { ...filters, isInIncident: true, cursor, limit: RUN_PAGE_SIZE });
    for (const summary of page.runs) {
      if (cursor && isPageFull()) return createPageResponse(cursor);
      const incidentId = summary.incidentId as string;
      const candidate = candidatesById.get(incidentId) ?? (await readCandidate(incidentId));
      candidatesById.set(incidentId, candidate);
      if (candidate.listedRunId === summary.runId)
        incidents.push(await summarizeIncident(services, candidate.id, candidate.runs));
      cursor = encodeCursor(buildListPosition(summary));
    }
    if (!page.cursor) return createPageResponse(null);
    cursor = page.cursor;
  }
  return createPageResponse(cursor ?? null);
}

/** The id of a merged incident returns the incident that it was merged into. */
export async function getIncident(requestContext: RequestContext): Promise<Response> {
  const { honoContext, services } = requestContext;
  const id = getPathParameter(honoContext, 'id');
  const incident = isRunId(id) ? await resolveIncident(services.table, id) : undefined;
  const runs = incident ? await readIncidentRuns(services, incident) : [];
  // All the runs of an incident have one tenant.
  if (!incident || !runs[0] || !createTenantFilter(requestContext)(await readRunOwner(requestContext, runs[0])))
    throw new HttpError(404, `There is no incident ${id}. Its runs may have been deleted, or may have expired.`);
  return createJsonResponse(await describeIncident(services, incident.id, runs));
}

/** The index decides whether a run has `entity`, because it also covers the run's repeats. */
async function findOldestMatchId(
  { table }: Stores,
  runs: Run[],
  sinceMs = 0,
  entity?: string,
): Promise<string | undefined> {
  const runsInRange = runs.filter(({ created: createdRecord }) => createdRecord.at >= sinceMs);
  if (entity === undefined) return runsInRange[0]?.id;
  const terms = listEntityFilterValues(entity).map(toEntityTerm);
  for (const run of runsInRange) if (await hasIndexEntry(table, run, terms)) return run.id;
  return undefined;
}
