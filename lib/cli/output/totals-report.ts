import { countComparedRuns } from '../../client/confusion.ts';
import type { Report, ReportTotals } from '../../client/index.ts';
import { getCount, listReportRows } from '../../client/report-csv.ts';
import { truncateText } from '../../core/util/text.ts';
import { escapeControlCharacters } from '../../core/util/visible-json.ts';
import { formatPercent } from '../../evals/score.ts';
import { printStdout } from './terminal.ts';
import { formatInteger, formatUsd } from './usage.ts';

const MAX_CELL_CHARS = 80;
/** A larger number of verdicts or labels would not fit in a terminal as columns. */
const MAX_CATEGORY_COLUMNS = 6;
const DURATION_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

export function printTotalsReport(report: Report): void {
  printStdout(['bold', report.agent ?? 'All agents'], ['dim', `  ${report.since} to ${report.until} (UTC)`]);
  if (report.runCount === 0) {
    printStdout('No runs.');
    return;
  }
  printStdout();
  for (const [name, text] of describeTotals(report)) if (text) printStdout(['dim', name.padEnd(17)], text);
  printConfusionTable(report);
  printRows(report);
}

function describeTotals(totals: ReportTotals): [name: string, text: string | null][] {
  const { runCount, dryRunCount, alertCount, timeToVerdict, approvals, scriptedCount, unpricedCount } = totals;
  const { requested, approved, denied, expired, meanDecisionMs } = approvals;
  const comparedCount = countComparedRuns(totals);
  const decisionText = meanDecisionMs === null ? '' : `; decided in ${formatDuration(meanDecisionMs)} on average`;
  const costNotes = [
    scriptedCount > 0 ? `; estimated for scripted runs: ${formatInteger(scriptedCount)}` : '',
    unpricedCount > 0 ? `; omits runs with no price: ${formatInteger(unpricedCount)}` : '',
  ];
  return [
    ['Runs', `${formatInteger(runCount)} (${formatNamedCounts(totals.statuses)})`],
    ['Dry runs', dryRunCount > 0 ? formatInteger(dryRunCount) : null],
    [
      'Reused',
      totals.reusedCount > 0
        ? `${formatInteger(totals.reusedCount)}, of which ${formatInteger(totals.reusedCorrectedCount)} corrected by a label`
        : null,
    ],
    ['Alerts', alertCount > 0 ? `${formatInteger(alertCount)}, including repeats` : null],
    ['Verdicts', formatNamedCounts(totals.verdicts)],
    ['Labels', formatNamedCounts(totals.labels)],
    [
      'Agreement',
      totals.agreement === null
        ? 'unknown, since no run has both a verdict and a label'
        : `${formatPercent(totals.agreement)} (${formatInteger(Math.round(totals.agreement * comparedCount))} of ${formatInteger(comparedCount)})`,
    ],
    [
      'Time to verdict',
      timeToVerdict &&
        `mean ${formatDuration(timeToVerdict.meanMs)}, median ${formatDuration(timeToVerdict.medianMs)}, 90th percentile ${formatDuration(timeToVerdict.p90Ms)}`,
    ],
    [
      'Approvals',
      requested > 0 ? `${formatNamedCounts({ requested, approved, denied, expired })}${decisionText}` : null,
    ],
    ['Cost', formatUsd(totals.costUsd) + costNotes.join('')],
  ];
}

function printConfusionTable({ confusion }: ReportTotals): void {
  const rows = Object.entries(confusion);
  const labels = [...new Set(rows.flatMap(([, counts]) => Object.keys(counts)))].sort();
  if (labels.length === 0) return;
  if (labels.length > MAX_CATEGORY_COLUMNS) {
    const pairs = rows.flatMap(([verdict, counts]) =>
      Object.entries(counts).map(([label, count]) => [verdict, label, formatInteger(count)]),
    );
    printTable(['VERDICT', 'LABEL', 'RUNS'], pairs);
    return;
  }
  printTable(
    ['VERDICT \\ LABEL', ...labels],
    rows.map(([verdict, counts]) => [verdict, ...labels.map((label) => formatInteger(getCount(counts, label)))]),
  );
}

function printRows(report: Report): void {
  const allVerdicts = Object.keys(report.verdicts);
  const verdicts = allVerdicts.length > MAX_CATEGORY_COLUMNS ? [] : allVerdicts;
  printTable(
    [(report.groupBy ?? 'day').toUpperCase(), 'RUNS', 'ALERTS', ...verdicts, 'LABELLED', 'AGREEMENT', 'COST'],
    listReportRows(report).map((row) => [
      row.value ?? '(none)',
      ...[row.runCount, row.alertCount].map(formatInteger),
      ...verdicts.map((verdict) => formatInteger(getCount(row.verdicts, verdict))),
      formatInteger(row.labelledCount),
      row.agreement === null ? '-' : formatPercent(row.agreement),
      formatUsd(row.costUsd),
    ]),
  );
}

/** Aligns the first column to the left, and the others to the right. */
function printTable(header: string[], rows: string[][]): void {
  const cellRows = [header, ...rows].map((row) => row.map(formatCell));
  const widths = header.map((_, columnIndex) => Math.max(...cellRows.map((row) => row[columnIndex]?.length ?? 0)));
  const [headerLine = '', ...lines] = cellRows.map((row) =>
    widths
      .map((width, columnIndex) => (columnIndex === 0 ? row[0]?.padEnd(width) : row[columnIndex]?.padStart(width)))
      .join('  '),
  );
  printStdout();
  printStdout(['dim', headerLine]);
  for (const line of lines) printStdout(line);
}

/** Collapses the whitespace of `text` to one line. Truncates it in the middle, because ARNs differ in their suffix. */
function formatCell(text: string): string {
  const line = escapeControlCharacters(text.replace(/\s+/g, ' '));
  if (line.length <= MAX_CELL_CHARS) return line;
  return truncateText(line, MAX_CELL_CHARS / 2) + line.slice(-MAX_CELL_CHARS / 2).toWellFormed();
}

function formatNamedCounts(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([name, count]) => `${formatInteger(count)} ${formatCell(name)}`)
    .join(', ');
}

function formatDuration(durationMs: number): string {
  const unit = DURATION_UNITS.find(([, unitMs]) => durationMs >= unitMs);
  return unit ? `${(durationMs / unit[1]).toFixed(1)} ${unit[0]}` : `${durationMs} ms`;
}
