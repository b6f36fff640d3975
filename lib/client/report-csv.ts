import type { Report, ReportTotals } from '../api/contract/report.ts';
import { type CsvCell, formatCsv } from '../core/util/csv-writer.ts';

type Column = [header: string, getCell: (totals: ReportTotals) => CsvCell];

/** Returns `counts[name]`, or 0. Ignores inherited properties, since `name` may be a verdict such as `constructor`. */
export function getCount(counts: Record<string, number>, name: string): number {
  return Object.hasOwn(counts, name) ? (counts[name] as number) : 0;
}

/** Formats one row for each group of `report` or, if it has no `groupBy`, for each day. */
export function formatReportCsv(report: Report): string {
  const listCountColumns = (prefix: string, field: 'statuses' | 'verdicts' | 'labels'): Column[] =>
    Object.keys(report[field]).map((name) => [`${prefix}:${name}`, (totals) => getCount(totals[field], name)]);
  const columns: Column[] = [
    ...(['runCount', 'alertCount', 'dryRunCount', 'scriptedCount', 'labelledCount', 'agreement'] as const).map(
      (field): Column => [field, (totals) => totals[field]],
    ),
    ['meanTimeToVerdictMs', ({ timeToVerdict }) => timeToVerdict?.meanMs],
    ['medianTimeToVerdictMs', ({ timeToVerdict }) => timeToVerdict?.medianMs],
    ['p90TimeToVerdictMs', ({ timeToVerdict }) => timeToVerdict?.p90Ms],
    ['approvalsRequested', ({ approvals }) => approvals.requested],
    ['approvalsApproved', ({ approvals }) => approvals.approved],
    ['approvalsDenied', ({ approvals }) => approvals.denied],
    ['approvalsExpired', ({ approvals }) => approvals.expired],
    ['meanDecisionMs', ({ approvals }) => approvals.meanDecisionMs],
    ['costUsd', ({ costUsd }) => costUsd],
    ['unpricedCount', ({ unpricedCount }) => unpricedCount],
    ['reusedCount', ({ reusedCount }) => reusedCount],
    ['reusedCorrectedCount', ({ reusedCorrectedCount }) => reusedCorrectedCount],
    ...listCountColumns('status', 'statuses'),
    ...listCountColumns('verdict', 'verdicts'),
    ...listCountColumns('label', 'labels'),
  ];
  return formatCsv([
    [report.groupBy ?? 'day', ...columns.map(([header]) => header)],
    ...listReportRows(report).map((row) => [row.value, ...columns.map(([, getCell]) => getCell(row))]),
  ]);
}

/** Returns the groups of `report` or, if it has no `groupBy`, its days. */
export function listReportRows({ groups, days }: Report): NonNullable<Report['groups']> {
  return groups ?? days.map(({ day, ...totals }) => ({ value: day, ...totals }));
}
