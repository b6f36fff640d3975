import type { JSX } from 'preact';
import type { Incident } from '../../client/index.ts';
import { client } from '../api.ts';
import { formatDateTime, formatInteger } from '../format.ts';
import { useLoad } from '../hooks/use-load.ts';
import { RunTable } from '../lists/run-table.tsx';
import { Badge, ModeBadges, SeverityBadge, TenantBadge } from '../parts/badge.tsx';
import { FieldList, listEntityFields } from '../parts/finding.tsx';
import { Page } from '../parts/page.tsx';
import { RunId } from '../parts/run-id.tsx';
import { Banner, LoadBoundary } from '../parts/states.tsx';
import { buildHref, buildRunHref } from '../route.ts';

const OUTCOME_PREFIXES = { started: 'Started', repeat: 'Repeat of', redelivered: 'Copy stored with' };

/** Does not poll: a new entity or run would move the links below it. */
export function IncidentPage({ incidentId }: { incidentId: string }): JSX.Element {
  const loadState = useLoad(() => client.getIncident(incidentId));
  const incident = loadState.value;
  return (
    <Page
      title={incident?.title ?? 'Incident'}
      parent={['Incidents', buildHref(['incidents'])]}
      description={
        incident && (
          <div class="row metadata">
            <span class="mono">{incident.id}</span>
            <span>{incident.agent}</span>
            <SeverityBadge severity={incident.severity} />
            <TenantBadge tenant={incident.tenant} />
            <ModeBadges dryRun={incident.dryRun} />
          </div>
        )
      }
      actions={
        <button type="button" onClick={loadState.reload}>
          Refresh
        </button>
      }
    >
      <LoadBoundary loadState={loadState}>{(value) => <IncidentDetails incident={value} />}</LoadBoundary>
    </Page>
  );
}

function IncidentDetails({ incident }: { incident: Incident }): JSX.Element {
  const { verdict, runs, runCount, alerts, alertCount } = incident;
  return (
    <>
      <div class="two-columns">
        <section class="card stack panel" aria-label="Summary">
          <h2>Summary</h2>
          <FieldList
            entries={[
              ['Verdict or label', verdict ?? 'None yet'],
              ['Alerts', formatInteger(alertCount)],
              ['Runs', formatInteger(runCount)],
              ['Created', formatDateTime(incident.createdAt)],
              ['Updated', formatDateTime(incident.updatedAt)],
            ]}
          />
        </section>
        <section class="card stack panel" aria-label="Entities">
          <h2>Entities</h2>
          <FieldList entries={listEntityFields(incident.entities)} />
        </section>
      </div>
      <h2 class="section">Runs, oldest first</h2>
      {runs.length > 0 && <RunTable runs={runs} />}
      {runs.length < runCount && (
        <Banner>
          {formatInteger(runs.length)} of {formatInteger(runCount)} runs are shown.
        </Banner>
      )}
      <h2 class="section">Alerts, oldest first</h2>
      {alerts.length > 0 && <AlertTable alerts={alerts} />}
      {alerts.length < alertCount && (
        <Banner>
          {formatInteger(alerts.length)} of {formatInteger(alertCount)} alerts are shown. A run's page lists all of its
          repeats.
        </Banner>
      )}
    </>
  );
}

function AlertTable({ alerts }: Pick<Incident, 'alerts'>): JSX.Element {
  return (
    <div class="card flush">
      <table class="list-table" aria-label="Alerts">
        <thead>
          <tr>
            <th>Alert</th>
            <th class="wide-column">Outcome</th>
            <th class="wide-column number">Received</th>
          </tr>
        </thead>
        <tbody>
          {alerts.map(({ alert, runId, outcome, receivedAt }, index) => (
            <tr key={index}>
              <td>
                <a class="truncate" href={buildRunHref(runId)} title={alert.title ?? undefined}>
                  {alert.title ?? alert.id}
                </a>
                <div class="row metadata">
                  <SeverityBadge severity={alert.severity} />
                  <span>{alert.type}</span>
                </div>
              </td>
              <td class="outcome-cell">
                <Badge tone={outcome === 'started' ? 'accent' : 'neutral'}>
                  {OUTCOME_PREFIXES[outcome]} run <RunId runId={runId} />
                </Badge>
              </td>
              <td class="number metadata">{formatDateTime(receivedAt)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
