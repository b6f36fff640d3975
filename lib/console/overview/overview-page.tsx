import type { JSX } from 'preact';
import type { AgentInfo, Report } from '../../client/index.ts';
import { formatReportCsv } from '../../client/report-csv.ts';
import { client } from '../api.ts';
import { downloadBlob } from '../download.ts';
import { formatCountWithNoun } from '../format.ts';
import { useLoad } from '../hooks/use-load.ts';
import { Collapsible } from '../parts/collapsible.tsx';
import {
  createAgentField,
  type Filter,
  type FilterField,
  FilterForm,
  readFilter,
  TENANT_FIELD,
  TIME_FIELDS,
} from '../parts/filter-form.tsx';
import { ENTITY_LABELS } from '../parts/finding.tsx';
import { Page } from '../parts/page.tsx';
import { Banner, LoadBoundary } from '../parts/states.tsx';
import { buildHref } from '../route.ts';
import { ReportCharts } from './charts.tsx';
import { SummaryMetrics, TimingMetrics } from './metrics.tsx';
import { createRunsLinkBuilder } from './run-links.ts';
import { ConfusionTable, TotalsTable } from './tables.tsx';

/** A report covers whole UTC days, so `6d` is today and the 6 days before it. */
const PERIOD_FIELD: FilterField = {
  name: 'since',
  label: 'Period',
  dependentFieldName: 'until',
  options: [
    ['6d', '7 days'],
    ['', '30 days'],
    ['89d', '90 days'],
    ['364d', '365 days'],
  ],
};
const DEFAULT_GROUP_BY = 'type';
const GROUP_LABELS = new Map(
  Object.entries({
    '': 'Alert type',
    severity: 'Severity',
    account: 'Account',
    region: 'Region',
    resource: 'Resource',
    title: 'Title',
    id: 'Alert ID',
    ...ENTITY_LABELS,
    agent: 'Agent',
    tenant: 'Tenant',
    dryRun: 'Dry run',
    day: 'Day',
  }),
);
const GROUP_FIELD: FilterField = { name: 'groupBy', label: 'Group by', options: [...GROUP_LABELS] };

interface Props {
  filter: Filter;
  agents: AgentInfo[];
}

export function OverviewPage({ query }: { query: URLSearchParams }): JSX.Element {
  const agents = useLoad(() => client.listAgents()).value ?? [];
  const fields = [createAgentField(agents), PERIOD_FIELD, ...TIME_FIELDS, TENANT_FIELD];
  const filter = readFilter(query, [...fields, GROUP_FIELD]);
  return (
    <Page title="Overview" description="Volume, agreement and cost, by UTC day.">
      <FilterForm section="overview" fields={fields} filter={filter} />
      <ReportView key={buildHref([], { ...filter, groupBy: '' })} filter={filter} agents={agents} />
    </Page>
  );
}

function ReportView({ filter, agents }: Props): JSX.Element {
  const loadState = useLoad(() => client.getReport({ ...filter, groupBy: undefined }));
  return (
    <LoadBoundary loadState={loadState}>
      {(report) => {
        const buildLink = createRunsLinkBuilder(report, agents, filter.tenant);
        return (
          <>
            <IncompleteBanner report={report} onReload={loadState.reload} />
            <div class="row spread">
              <h2>{report.since === report.until ? report.since : `${report.since} to ${report.until}`}</h2>
              <CsvButton report={report} label="Download days as CSV" />
            </div>
            <SummaryMetrics report={report} />
            <ReportCharts report={report} />
            <Collapsible class="card" summary="Numbers by day">
              <TotalsTable label="Numbers by day" heading="Day" report={report} buildLink={buildLink} />
            </Collapsible>
            <section class="card stack">
              <h2>Verdicts against labels</h2>
              <ConfusionTable report={report} buildLink={buildLink} />
            </section>
            <TimingMetrics report={report} />
            <section class="card stack report-groups">
              <h2>Groups</h2>
              <FilterForm section="overview" label="Grouping" fields={[GROUP_FIELD]} filter={filter} />
              <ReportGroups key={filter.groupBy} filter={filter} agents={agents} />
            </section>
          </>
        );
      }}
    </LoadBoundary>
  );
}

/** Loads its own report, so that a change of `groupBy` does not reload the rest of the page. */
function ReportGroups({ filter, agents }: Props): JSX.Element {
  const loadState = useLoad(() => client.getReport({ groupBy: DEFAULT_GROUP_BY, ...filter }));
  const { groupBy = '' } = filter;
  return (
    <LoadBoundary loadState={loadState}>
      {(report) => (
        <>
          <IncompleteBanner report={report} onReload={loadState.reload} />
          <TotalsTable
            label="Groups"
            heading={GROUP_LABELS.get(groupBy) ?? groupBy}
            report={report}
            buildLink={createRunsLinkBuilder(report, agents, filter.tenant)}
          />
          <div class="row">
            <CsvButton report={report} label="Download groups as CSV" />
            {report.omittedGroupCount && (
              <span class="muted">Omits {formatCountWithNoun(report.omittedGroupCount, 'more group')}.</span>
            )}
          </div>
        </>
      )}
    </LoadBoundary>
  );
}

function IncompleteBanner({ report, onReload }: { report: Report; onReload(): void }): JSX.Element | null {
  if (!report.incomplete) return null;
  return (
    <Banner tone="caution">
      Some runs are not counted yet.{' '}
      <button type="button" class="link" onClick={onReload}>
        Continue counting
      </button>
    </Banner>
  );
}

function CsvButton({ report, label }: { report: Report; label: string }): JSX.Element {
  const name = `report-${report.since}-${report.until}-${report.groupBy ?? 'day'}.csv`;
  return (
    <button type="button" onClick={() => downloadBlob(new Blob([formatReportCsv(report)], { type: 'text/csv' }), name)}>
      {label}
    </button>
  );
}
