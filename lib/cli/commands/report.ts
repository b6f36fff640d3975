import type { Client, Report, ReportQuery } from '../../client/index.ts';
import { formatReportCsv } from '../../client/report-csv.ts';
import { escapeControlCharacters } from '../../core/util/visible-json.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { EXIT_CODES } from '../exit.ts';
import { printAgentHint } from '../output/agent-hint.ts';
import { printJson, printStderr } from '../output/terminal.ts';
import { printTotalsReport } from '../output/totals-report.ts';
import { type TargetOptions, withTarget } from '../target.ts';

/** Each request counts the remaining runs for up to 10 seconds. */
const MAX_REQUEST_COUNT = 30;

interface ReportOptions extends TargetOptions, Omit<ReportQuery, 'agent'> {
  json?: boolean;
  csv?: boolean;
}

export function printReport(env: Environment, agent: string | undefined, options: ReportOptions): Promise<number> {
  const { since, until, groupBy, tenant, json, csv } = options;
  return withTarget(env, options, async ({ client, local: localTarget }) => {
    await localTarget?.runtime.executions.stop();
    const report = await fetchCompleteReport(client, { agent, since, until, groupBy, tenant });
    if (json) printJson(report);
    else if (csv) printCsv(formatReportCsv(report));
    else printTotalsReport(report);
    if (agent && report.runCount === 0) await printAgentHint(client, agent);
    if (report.omittedGroupCount)
      printStderr(['yellow', `${report.omittedGroupCount} more groups are not shown. The totals include their runs.`]);
    if (!report.incomplete) return EXIT_CODES.ok;
    printStderr(['yellow', 'This report is incomplete: some runs are not counted yet. Run the command again.']);
    return EXIT_CODES.incomplete;
  });
}

async function fetchCompleteReport(client: Client, query: ReportQuery): Promise<Report> {
  for (let requestCount = 1; ; requestCount++) {
    const report = await client.getReport(query);
    if (!report.incomplete || requestCount === MAX_REQUEST_COUNT) return report;
    if (requestCount === 1) printStderr(['dim', 'Counting the remaining runs…']);
  }
}

function printCsv(csvText: string): void {
  process.stdout.write(process.stdout.isTTY ? escapeControlCharacters(csvText) : csvText);
}
