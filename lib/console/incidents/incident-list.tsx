import type { JSX } from 'preact';
import type { IncidentSummary } from '../../client/index.ts';
import { client } from '../api.ts';
import { formatCountWithNoun } from '../format.ts';
import { useLoad } from '../hooks/use-load.ts';
import { PagedList } from '../lists/paged-list.tsx';
import { ModeBadges, SeverityBadge, TenantBadge } from '../parts/badge.tsx';
import {
  createAgentField,
  ENTITY_FIELD,
  FilterForm,
  readFilter,
  TENANT_FIELD,
  TIME_FIELDS,
} from '../parts/filter-form.tsx';
import { Page } from '../parts/page.tsx';
import { EmptyState } from '../parts/states.tsx';
import { RelativeTime } from '../parts/text.tsx';
import { buildHref } from '../route.ts';

export function IncidentList({ query }: { query: URLSearchParams }): JSX.Element {
  const agents = useLoad(() => client.listAgents()).value;
  const fields = [ENTITY_FIELD, ...TIME_FIELDS, createAgentField(agents), TENANT_FIELD];
  const filter = readFilter(query, fields);
  return (
    <Page title="Incidents" description="Alerts that share an entity, newest first.">
      <FilterForm section="incidents" fields={fields} filter={filter} />
      <PagedList<IncidentSummary>
        key={query.toString()}
        noun="incident"
        filter={filter}
        cursor={query.get('cursor') ?? undefined}
        loadPage={(page) =>
          client.listIncidents({ ...filter, ...page }).then(({ incidents, cursor }) => ({ items: incidents, cursor }))
        }
        getId={({ id }) => id}
        emptyState={
          <EmptyState icon="incident" title="No incidents yet">
            A trigger with <code>incident</code> groups the alerts that share an entity.
          </EmptyState>
        }
      >
        {(incidents) => (
          <div class="card flush">
            <table class="list-table" aria-label="Incidents">
              <thead>
                <tr>
                  <th>Incident</th>
                  <th class="wide-column">Entities</th>
                  <th class="medium-column">Verdict or label</th>
                  <th class="medium-column">Size</th>
                  <th class="medium-column number">Updated</th>
                </tr>
              </thead>
              <tbody>
                {incidents.map((incident) => (
                  <IncidentRow key={incident.id} incident={incident} />
                ))}
              </tbody>
            </table>
          </div>
        )}
      </PagedList>
    </Page>
  );
}

function IncidentRow({ incident }: { incident: IncidentSummary }): JSX.Element {
  const { id, title, agent, verdict, alertCount, runCount } = incident;
  const [firstEntity, ...otherEntities] = Object.values(incident.entities).flat();
  return (
    <tr>
      <td>
        <a class="truncate" href={buildHref(['incidents', id])} title={title ?? undefined}>
          {title ?? id}
        </a>
        <div class="row metadata">
          <SeverityBadge severity={incident.severity} />
          <span>{agent}</span>
          <TenantBadge tenant={incident.tenant} />
          <ModeBadges dryRun={incident.dryRun} />
        </div>
      </td>
      <td class="resource-cell">
        <div class="truncate truncate-start mono">
          <bdi>{firstEntity}</bdi>
        </div>
        <div class="truncate truncate-start mono muted">
          <bdi>{otherEntities.join(', ')}</bdi>
        </div>
      </td>
      <td>
        <div class="truncate">{verdict ?? <span class="muted">No verdict</span>}</div>
      </td>
      <td>
        {formatCountWithNoun(alertCount, 'alert')}, {formatCountWithNoun(runCount, 'run')}
      </td>
      <td class="number metadata">
        <RelativeTime timestamp={incident.updatedAt} />
      </td>
    </tr>
  );
}
