import type { Incident, IncidentSummary, IncidentsQuery } from '../../client/index.ts';
import { paginateList } from '../../client/paginate.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { getStatusColor } from '../output/report.ts';
import { formatPreview, printJson, printStderr, printStdout } from '../output/terminal.ts';
import type { TargetOptions } from '../target.ts';
import { withInspectionTarget } from './inspect.ts';

const PAGE_SIZE = 100;
const SEVERITY_WIDTH = 'informational'.length;
const MAX_VERDICT_WIDTH = 24;

interface IncidentOptions extends TargetOptions {
  json?: boolean;
}

export function printIncidentList(
  env: Environment,
  options: IncidentOptions & Omit<IncidentsQuery, 'cursor'> & { limit: number },
): Promise<number> {
  const { agent, tenant, entity, since, until, limit, json } = options;
  return withInspectionTarget(env, options, async ({ client }) => {
    const incidents: IncidentSummary[] = [];
    const query = { agent, tenant, entity, since, until, limit: Math.min(PAGE_SIZE, limit) };
    for await (const page of paginateList((cursor) => client.listIncidents({ ...query, cursor })))
      if (incidents.push(...page.incidents.slice(0, limit - incidents.length)) === limit) break;
    if (json) printJson(incidents);
    else if (incidents.length === 0) printStderr('No incidents.');
    else printIncidentTable(incidents);
  });
}

export function printIncident(env: Environment, incidentId: string, options: IncidentOptions): Promise<number> {
  return withInspectionTarget(env, options, async ({ client }) => {
    const incident = await client.getIncident(incidentId);
    if (options.json) return printJson(incident);
    if (incident.id !== incidentId) printStderr(`Incident ${incidentId} was merged into ${incident.id}.`);
    printIncidentDetails(incident);
  });
}

function printIncidentTable(incidents: IncidentSummary[]): void {
  const header = ['INCIDENT', 'STARTED (UTC)', 'AGENT', 'SEVERITY', 'ALERTS', 'RUNS', 'VERDICT', 'TITLE'];
  const rows = incidents.map((incident) => [
    incident.id,
    formatTime(incident.createdAt),
    incident.agent,
    incident.severity ?? '-',
    String(incident.alertCount),
    String(incident.runCount),
    formatPreview(incident.verdict ?? '-', MAX_VERDICT_WIDTH),
    formatPreview(incident.title ?? '-', 60),
  ]);
  const widths = header.map((name, columnIndex) =>
    rows.reduce((width, row) => Math.max(width, row[columnIndex]?.length ?? 0), name.length),
  );
  const formatRow = (cells: string[]): string =>
    cells
      .map((cell, columnIndex) => cell.padEnd(widths[columnIndex] ?? 0))
      .join('  ')
      .trimEnd();
  printStdout(['dim', formatRow(header)]);
  for (const [index, incident] of incidents.entries())
    printStdout(formatRow(rows[index] ?? []), ['dim', formatTags(incident)]);
}

function printIncidentDetails(incident: Incident): void {
  const { id, agent, title, severity, verdict, entities, runs, alerts, alertCount, createdAt, updatedAt } = incident;
  printStdout(['bold', formatPreview(title ?? `Incident ${id}`, 300)], ['dim', formatTags(incident)]);
  printStdout(['dim', `${id}  ${agent}  started ${createdAt}  updated ${updatedAt}`]);
  printStdout(`Severity: ${severity ?? 'unknown'}`);
  printStdout(`Verdict: ${formatPreview(verdict ?? 'none')}`);
  for (const [type, values] of Object.entries(entities))
    if (values.length > 0) printStdout(`${type}: ${formatPreview(values.join(', '), 300)}`);

  printStdout(`\nRuns: ${runs.length}`);
  for (const run of runs) {
    const verdictText = [run.verdict, run.label && `labelled ${run.label}`].filter(Boolean).join(', ');
    printStdout(
      `  ${run.runId}  `,
      [getStatusColor(run.status), run.status.padEnd(12)],
      formatPreview([run.alert?.type, verdictText].filter(Boolean).join(': '), 200),
    );
  }
  const truncationNote = `  ${alerts.length} are shown; \`stepagent runs show\` lists all the repeats of a run`;
  printStdout(`\nAlerts: ${alertCount}`, ['dim', alerts.length < alertCount ? truncationNote : '']);
  for (const { alert, outcome, receivedAt } of alerts)
    printStdout(
      ['dim', `  ${formatTime(receivedAt)}  `],
      `${outcome.padEnd(13)}${(alert.severity ?? '-').padEnd(SEVERITY_WIDTH)}  `,
      formatPreview(alert.title ?? alert.type ?? alert.id),
    );
}

function formatTime(isoTime: string): string {
  return isoTime.slice(0, 19).replace('T', ' ');
}

function formatTags({ tenant, dryRun }: IncidentSummary): string {
  return `${tenant ? `  tenant ${formatPreview(tenant)}` : ''}${dryRun ? '  dry run' : ''}`;
}
