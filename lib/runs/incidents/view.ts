// Derives what the API shows of an incident from its runs, so that it is masked, expires and is deleted with them.

import pMap from 'p-map';
import { getSeverityRank } from '../../core/alerts/severity.ts';
import { type Alert, ENTITY_TYPES, type Entities, type Severity } from '../../core/manifest/trigger.ts';
import { listAlerts, listRepeatTimes } from '../alerts.ts';
import type { Run } from '../log/run.ts';
import { READ_CONCURRENCY } from '../log/store.ts';
import { buildSummaryItem, type RunSummary } from '../projections/summaries.ts';
import type { Stores } from '../stores.ts';
import type { IncidentItem } from './store.ts';

/** The number of repeats in an incident's `alerts`, which also has the alert of every run. */
export const MAX_LISTED_REPEATS = 100;
const MAX_ENTITIES_PER_TYPE = 100;

export interface IncidentSummary {
  id: string;
  agent: string;
  tenant?: string;
  /** The title of the first alert. */
  title: string | null;
  /** The highest severity of any alert. */
  severity: Severity | null;
  entities: Entities;
  alertCount: number;
  runCount: number;
  /** The label or else the verdict of the latest run that has either. */
  verdict: string | null;
  createdAt: string;
  updatedAt: string;
  dryRun?: boolean;
}

export interface Incident extends IncidentSummary {
  /** Oldest first. */
  runs: RunSummary[];
  /** Oldest first, up to a limit. `GET /runs/{id}/alerts` lists all the repeats of a run. */
  alerts: { alert: Alert; runId: string; outcome: 'started' | 'repeat' | 'redelivered'; receivedAt: string }[];
}

/** Returns the stored runs of `incident`, in the order of their list positions, oldest first. */
export async function readIncidentRuns({ runs }: Stores, incident: IncidentItem): Promise<Run[]> {
  const runIds = new Set(incident.runs.map(({ runId }) => runId));
  return (await pMap(runIds, (id) => runs.find(id), { concurrency: READ_CONCURRENCY }))
    .filter((run) => run !== undefined)
    .sort((a, b) => a.created.at - b.created.at || (a.id < b.id ? -1 : 1));
}

/** `runs` is from {@link readIncidentRuns}, and must not be empty. */
export async function summarizeIncident(stores: Stores, id: string, runs: Run[]): Promise<IncidentSummary> {
  const summaries = runs.map(toSummary);
  const { agent, tenant, alert, createdAt, dryRun } = summaries[0] as RunSummary;
  const alerts = runs.flatMap(({ created }) => created.alert ?? []);
  const severities = alerts.flatMap(({ severity }) => severity ?? []);
  const repeatTimes = (
    await pMap(runs, (run) => listRepeatTimes(stores.table, run), { concurrency: READ_CONCURRENCY })
  ).flat();
  const updatedAtMs = [...runs.map(({ updatedAt }) => updatedAt), ...repeatTimes].reduce((a, b) => Math.max(a, b));
  return {
    id,
    agent,
    tenant,
    title: alert?.title ?? null,
    severity: severities.sort((a, b) => getSeverityRank(b) - getSeverityRank(a))[0] ?? null,
    entities: mergeEntities(alerts),
    alertCount: runs.length + repeatTimes.length,
    runCount: runs.length,
    verdict: summaries.flatMap(({ label, verdict }) => label ?? verdict ?? []).at(-1) ?? null,
    createdAt,
    updatedAt: new Date(updatedAtMs).toISOString(),
    dryRun,
  };
}

/** Like {@link summarizeIncident}, with the runs and alerts. `entities` also has those of the listed repeats. */
export async function describeIncident(stores: Stores, id: string, runs: Run[]): Promise<Incident> {
  const [summary, repeats] = await Promise.all([summarizeIncident(stores, id, runs), readOldestRepeats(stores, runs)]);
  const initialAlerts = runs.flatMap(({ id: runId, created: { alert, at } }): Incident['alerts'] =>
    alert ? [{ alert, runId, outcome: 'started', receivedAt: new Date(at).toISOString() }] : [],
  );
  const alerts = [...initialAlerts, ...repeats].sort((a, b) => a.receivedAt.localeCompare(b.receivedAt));
  // The entities of a redelivery link no alerts.
  const entities = mergeEntities(alerts.flatMap(({ alert, outcome }) => (outcome === 'redelivered' ? [] : alert)));
  return { ...summary, entities, runs: runs.map(toSummary), alerts };
}

function toSummary(run: Run): RunSummary {
  return buildSummaryItem(run, false).summary;
}

async function readOldestRepeats(stores: Stores, runs: Run[]): Promise<Incident['alerts']> {
  const listRunRepeats = async (run: Run) => {
    const repeats = [];
    for await (const repeat of listAlerts(stores, run, { pageSize: MAX_LISTED_REPEATS }))
      if (repeats.push({ ...repeat, runId: run.id }) === MAX_LISTED_REPEATS) break;
    return repeats;
  };
  const oldestRepeats = (await pMap(runs, listRunRepeats, { concurrency: READ_CONCURRENCY }))
    .flat()
    .sort((a, b) => (a.sortKey < b.sortKey ? -1 : 1))
    .slice(0, MAX_LISTED_REPEATS);
  const alerts = await pMap(
    oldestRepeats,
    async ({ runId, readAlert }): Promise<Incident['alerts']> => {
      const { alert, outcome, receivedAt } = await readAlert();
      return alert && receivedAt ? [{ alert, runId, outcome, receivedAt }] : [];
    },
    { concurrency: READ_CONCURRENCY },
  );
  return alerts.flat();
}

function mergeEntities(alerts: Alert[]): Entities {
  const listValues = (type: keyof Entities): string[] =>
    [...new Set(alerts.flatMap(({ entities }) => entities[type] ?? []))].slice(0, MAX_ENTITIES_PER_TYPE);
  return Object.fromEntries(ENTITY_TYPES.map((type) => [type, listValues(type)])) as Entities;
}
