import type { BacktestReport, ReplayedRun, SkipReason } from '../../evals/backtest/report.ts';
import { formatPercent, groupByKey } from '../../evals/score.ts';
import { formatPreview, printStdout } from './terminal.ts';
import { formatUsd } from './usage.ts';

const MAX_LISTED_RUN_COUNT = 50;
const MAX_LISTED_VALUE_COUNT = 3;
const MAX_MESSAGE_CHARS = 300;
const CHANGE_SECTIONS = [
  { outcome: 'regressed', heading: 'Regressed', color: 'red' },
  { outcome: 'fixed', heading: 'Fixed', color: 'green' },
  { outcome: 'changed', heading: 'Other changes', color: 'yellow' },
] as const;
const SKIP_DESCRIPTIONS: Record<SkipReason, string> = {
  not_ended: 'not ended',
  deleted: 'deleted or expired, or one of its child runs is',
  attachment_unreadable: 'an attachment could not be read',
  input_masked: 'the definition rejects the masked input',
};

export function formatCountWithNoun(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function printBacktestReport(report: BacktestReport): void {
  const { runs, skipped: skippedRuns } = report;
  for (const { outcome, heading, color } of CHANGE_SECTIONS) {
    const changedRuns = runs.filter((run) => run.outcome === outcome);
    printRunSection([color, `${heading} (${changedRuns.length})`], changedRuns, formatChange);
  }
  printRunSection(
    ['yellow', `Calls with no recorded result (${report.unrecordedCallCount})`],
    runs.filter(({ unrecordedCallCount }) => unrecordedCallCount > 0),
    ({ unrecordedCallCount, unrecordedCalls }) =>
      `${formatCountWithNoun(unrecordedCallCount, 'call')}: ${formatPreview(unrecordedCalls?.[0], MAX_MESSAGE_CHARS)}`,
  );
  const runMessages = [
    ...runs.flatMap(({ runId, outcome, reason }) =>
      outcome === 'failed' ? [{ runId, text: `Failed: ${reason}` }] : [],
    ),
    ...runs.flatMap(({ runId, warnings = [] }) => warnings.map((text) => ({ runId, text }))),
    ...skippedRuns.map(({ runId, reason }) => ({ runId, text: `Skipped: ${SKIP_DESCRIPTIONS[reason]}` })),
  ];
  for (const group of groupByKey(runMessages, ({ text }) => text).slice(0, MAX_LISTED_RUN_COUNT)) {
    printStdout(['yellow', formatPreview(group[0].text, MAX_MESSAGE_CHARS)]);
    printStdout(`  ${formatCountWithNoun(group.length, 'run')}: ${formatList(group.map(({ runId }) => runId))}\n`);
  }
  printTotals(report);
}

function printRunSection(
  heading: ['red' | 'green' | 'yellow', string],
  runs: ReplayedRun[],
  formatRun: (run: ReplayedRun) => string,
): void {
  if (runs.length === 0) return;
  printStdout(heading);
  for (const run of runs.slice(0, MAX_LISTED_RUN_COUNT))
    printStdout(`  ${run.runId}  ${formatRun(run)}`, ['dim', run.title ? `  ${formatPreview(run.title, 60)}` : '']);
  if (runs.length > MAX_LISTED_RUN_COUNT)
    printStdout(['dim', `  and ${runs.length - MAX_LISTED_RUN_COUNT} more, which --json lists`]);
  printStdout();
}

function formatChange({ storedVerdict, verdict, label, reason }: ReplayedRun): string {
  const newVerdict = verdict ?? `no verdict (${reason})`;
  const labelText = label === null ? '' : `, labelled ${formatPreview(label)}`;
  return `${formatPreview(storedVerdict ?? 'no verdict')} -> ${formatPreview(newVerdict, MAX_MESSAGE_CHARS)}${labelText}`;
}

function printTotals(report: BacktestReport): void {
  const { runCount, changedCount, fixedCount, regressedCount, labelledCount, agreement, storedAgreement } = report;
  const otherCounts = Object.entries({
    failed: report.failedCount,
    skipped: report.skippedCount,
    'not run': report.notRunCount,
  }).flatMap(([name, count]) => (count > 0 ? [`, ${count} ${name}`] : []));
  printStdout([
    'bold',
    `${formatCountWithNoun(runCount, 'run')} of ${report.agent} replayed: ${changedCount} changed, ${fixedCount} fixed, ${regressedCount} regressed${otherCounts.join('')}`,
  ]);
  const rows = {
    Agreement:
      agreement === null || storedAgreement === null
        ? 'unknown, since no compared run has a label'
        : `${formatPercent(storedAgreement)} stored, ${formatPercent(agreement)} now, on ${formatCountWithNoun(labelledCount, 'labelled run')}`,
    Cost: `${formatUsd(report.storedCostUsd)} stored, ${formatUsd(report.costUsd)} now${report.scripted ? ' (estimated: scripted model)' : ''}`,
    Definition: `${formatList(report.storedDefinitionHashes) || 'unknown'} stored, ${report.definitionHash} now`,
    Unrecorded: `${formatCountWithNoun(report.unrecordedCallCount, 'call')} had no recorded result`,
  };
  for (const [name, text] of Object.entries(rows)) printStdout(['dim', name.padEnd(12)], text);
}

function formatList(values: string[]): string {
  const omittedCount = values.length - MAX_LISTED_VALUE_COUNT;
  return values.slice(0, MAX_LISTED_VALUE_COUNT).join(', ') + (omittedCount > 0 ? ` and ${omittedCount} more` : '');
}
