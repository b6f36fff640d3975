import pMap from 'p-map';
import { getSeverityRank } from '../../core/alerts/severity.ts';
import type { JsonObject } from '../../core/util/json.ts';
import { getStoredIncidentId, resolveIncident, updateIncident } from '../../runs/incidents/store.ts';
import type { RunIncident } from '../../runs/log/records.ts';
import { isPaused, isWaitingForIncident, type Run } from '../../runs/log/run.ts';
import { READ_CONCURRENCY } from '../../runs/log/store.ts';
import { getMasker } from '../../runs/masking/views.ts';
import { findLabel } from '../../runs/projections/feedback.ts';
import { findVerdict } from '../../runs/projections/verdict.ts';
import type { LifecycleServices } from '../services.ts';
import { commitRecord } from './commit.ts';

/** The maximum length of `incident.alerts`, which has the latest alerts. */
export const MAX_EARLIER_ALERTS = 25;

/**
 * Dequeues the next run of the incident of `currentRun`, if one may start, and returns it for the caller to start. As
 * with a session, the claim is written first and the record second, and any later call completes the transfer. An
 * arriving run is stored, and a finishing run is closed, before the others are read, so no run stays queued needlessly.
 */
export async function transferIncident(services: LifecycleServices, currentRun: Run): Promise<Run | undefined> {
  const incidentId = getStoredIncidentId(currentRun);
  while (incidentId) {
    const incident = await resolveIncident(services.table, incidentId);
    const claimedAttempts = new Map(incident.runs.map(({ runId, claimedAttempt }) => [runId, claimedAttempt]));
    // Tenant erasure has deleted the incident.
    if (!claimedAttempts.has(currentRun.id)) return dequeueRun(services, currentRun, undefined);
    // Most calls in a burst end here, after reading one log instead of all.
    const lastRun = incident.lastRunId ? await services.runs.find(incident.lastRunId) : undefined;
    if (lastRun?.hasAcquiredIncident && !lastRun.closed && !isPaused(lastRun)) break;
    const runs = (
      await pMap(claimedAttempts.keys(), (id) => services.runs.find(id), { concurrency: READ_CONCURRENCY })
    ).filter((run) => run !== undefined);
    const activeRuns = runs.filter(({ id, attempt, closed }) => !closed && claimedAttempts.get(id) === attempt);
    const nextRun = activeRuns.find(isWaitingForIncident) ?? selectNextRun(runs, activeRuns, incident.firstRunId);
    if (!nextRun) break;

    const { id, firstRunId = nextRun.id } = incident;
    const entries = incident.runs.map((entry) =>
      entry.runId === nextRun.id ? { ...entry, claimedAttempt: nextRun.attempt } : entry,
    );
    const isClaimed =
      activeRuns.includes(nextRun) ||
      (await updateIncident(services.table, incident, { runs: entries, firstRunId, lastRunId: nextRun.id }));
    if (!isClaimed) continue;
    const alerts = getMasker(nextRun).maskValues(listAssessedAlerts(runs)) as JsonObject[];
    const dequeuedRun = await dequeueRun(services, nextRun, { id, isNew: firstRunId === nextRun.id, alerts });
    if (dequeuedRun) return dequeuedRun;
  }
  return undefined;
}

/**
 * Selects the most severe queued run, with ties broken by age. An approval may take days, so a paused run blocks the
 * others only if it may still create the incident's ticket, and never blocks a critical or more severe alert.
 */
function selectNextRun(runs: Run[], activeRuns: Run[], firstRunId: string | undefined): Run | undefined {
  const getRank = ({ created }: Run): number => getSeverityRank(created.alert?.severity);
  const [nextRun] = runs.filter(isWaitingForIncident).sort((a, b) => getRank(b) - getRank(a));
  if (!nextRun) return undefined;
  const isCritical = nextRun.created.alert?.severity === 'critical';
  const isBlocking = (run: Run): boolean =>
    !isPaused(run) ||
    (run.id === firstRunId && isWorkflowBeforeFirstWrite(run) && !isCritical && getRank(nextRun) <= getRank(run));
  return activeRuns.some(isBlocking) ? undefined : nextRun;
}

function isWorkflowBeforeFirstWrite({ created, calls }: Run): boolean {
  return created.kind === 'workflow' && !calls.values().some(({ claim, result }) => claim && result?.status === 'ok');
}

/** Returns undefined if the attempt of `runSnapshot` is no longer queued. */
async function dequeueRun(
  services: LifecycleServices,
  runSnapshot: Run,
  incident: RunIncident | undefined,
): Promise<Run | undefined> {
  const { run, isAppended } = await commitRecord(services, runSnapshot, (latestRun) =>
    latestRun.attempt === runSnapshot.attempt && isWaitingForIncident(latestRun)
      ? { type: 'dequeued', incident: wasDequeued(latestRun) ? undefined : incident }
      : undefined,
  );
  return isAppended ? run : undefined;
}

function listAssessedAlerts(runs: Run[]): JsonObject[] {
  return runs
    .filter(wasDequeued)
    .sort((a, b) => a.created.at - b.created.at)
    .slice(-MAX_EARLIER_ALERTS)
    .map((run) => ({
      ...run.created.alert,
      receivedAt: new Date(run.created.at).toISOString(),
      runId: run.id,
      status: run.status,
      verdict: findVerdict(run),
      label: findLabel(run),
    }));
}

function wasDequeued({ records }: Run): boolean {
  return records.some(({ type }) => type === 'dequeued');
}
