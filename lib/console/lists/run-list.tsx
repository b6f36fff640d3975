import type { JSX } from 'preact';
import type { AgentInfo, RunSummary } from '../../client/index.ts';
import { RUN_STATUSES } from '../../runs/log/records.ts';
import { client } from '../api.ts';
import { useLoad } from '../hooks/use-load.ts';
import { STATUS_STYLES } from '../parts/badge.tsx';
import {
  createAgentField,
  ENTITY_FIELD,
  type FilterField,
  FilterForm,
  readFilter,
  TENANT_FIELD,
  TIME_FIELDS,
} from '../parts/filter-form.tsx';
import { Page } from '../parts/page.tsx';
import { EmptyState } from '../parts/states.tsx';
import { buildHref } from '../route.ts';
import { PagedList } from './paged-list.tsx';
import { RunTable } from './run-table.tsx';

export function RunList({ query }: { query: URLSearchParams }): JSX.Element {
  const fields = listFilterFields(useLoad(() => client.listAgents()).value ?? [], query.get('agent'));
  const filter = readFilter(query, fields);
  return (
    <Page title="Runs" description="Newest first.">
      <FilterForm section="runs" fields={fields} filter={filter} />
      <PagedList<RunSummary>
        key={query.toString()}
        noun="run"
        filter={filter}
        cursor={query.get('cursor') ?? undefined}
        loadPage={(page) =>
          client.listRuns({ ...filter, ...page }).then(({ runs, cursor }) => ({ items: runs, cursor }))
        }
        getId={({ runId }) => runId}
        emptyState={
          <EmptyState icon="runs" title="No runs yet">
            <a href={buildHref(['agents'])}>Pick an agent</a> and run it in its playground.
          </EmptyState>
        }
      >
        {(runs) => <RunTable runs={runs} />}
      </PagedList>
    </Page>
  );
}

function listFilterFields(agents: AgentInfo[], agentName: string | null): FilterField[] {
  const selectedAgents = agents.filter(({ name }) => !agentName || name === agentName);
  const suggestions = [...new Set(selectedAgents.flatMap(({ verdicts = [] }) => verdicts))];
  return [
    ENTITY_FIELD,
    { name: 'search', label: 'Text', placeholder: 'Words in the run' },
    { name: 'verdict', label: 'Verdict', suggestions },
    { name: 'label', label: 'Label', suggestions },
    ...TIME_FIELDS,
    createAgentField(agents),
    {
      name: 'status',
      label: 'Status',
      options: [['', 'All'], ...RUN_STATUSES.map((status): [string, string] => [status, STATUS_STYLES[status][0]])],
    },
    {
      name: 'labelled',
      label: 'Review',
      options: [
        ['', 'All'],
        ['true', 'Labelled'],
        ['false', 'Unlabelled'],
      ],
    },
    {
      name: 'needsAttention',
      label: 'Attention',
      options: [
        ['', 'All'],
        ['true', 'Needs attention'],
      ],
    },
    TENANT_FIELD,
  ];
}
