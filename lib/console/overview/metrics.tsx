import type { JSX } from 'preact';
import { countComparedRuns } from '../../client/confusion.ts';
import type { Report } from '../../client/index.ts';
import { formatCostUsd, formatCountWithNoun, formatFraction, formatInteger, formatOptionalTime } from '../format.ts';
import { FieldList } from '../parts/finding.tsx';

export function SummaryMetrics({ report }: { report: Report }): JSX.Element {
  const { runCount, dryRunCount, scriptedCount, unpricedCount, reusedCount, reusedCorrectedCount } = report;
  const comparedCount = countComparedRuns(report);
  const costNotes = [
    scriptedCount > 0 && `Estimated for ${formatCountWithNoun(scriptedCount, 'scripted run')}`,
    unpricedCount > 0 && `Omits ${formatCountWithNoun(unpricedCount, 'run')} with no price`,
  ];
  const runNotes = [
    dryRunCount > 0 && `Includes ${formatCountWithNoun(dryRunCount, 'dry run')}`,
    reusedCount > 0 && `${formatInteger(reusedCount)} reused, ${formatInteger(reusedCorrectedCount)} of them corrected`,
  ];
  const metrics = [
    ['Runs', formatInteger(runCount), runNotes.filter(Boolean).join('. ')],
    ['Alerts', formatInteger(report.alertCount), 'Includes repeats'],
    ['Labelled', formatInteger(report.labelledCount)],
    ['Agreement', formatFraction(report.agreement), `Of ${formatCountWithNoun(comparedCount, 'labelled verdict')}`],
    ['Time to verdict', formatOptionalTime(report.timeToVerdict?.medianMs), 'Median'],
    ['Cost', formatCostUsd(report.costUsd), costNotes.filter(Boolean).join('. ')],
  ] as const;
  return (
    <section aria-label="Key metrics">
      <dl class="metrics">
        {metrics.map(([name, value, note]) => (
          <div key={name} class="card">
            <dt>{name}</dt>
            <dd>{value}</dd>
            {note && <dd class="metadata">{note}</dd>}
          </div>
        ))}
      </dl>
    </section>
  );
}

export function TimingMetrics({ report: { timeToVerdict, approvals } }: { report: Report }): JSX.Element {
  return (
    <div class="two-columns">
      <section class="card stack panel" aria-label="Time to verdict">
        <h2>Time to verdict</h2>
        <FieldList
          entries={[
            ['Median', formatOptionalTime(timeToVerdict?.medianMs)],
            ['Mean', formatOptionalTime(timeToVerdict?.meanMs)],
            ['90th percentile', formatOptionalTime(timeToVerdict?.p90Ms)],
          ]}
        />
      </section>
      <section class="card stack panel" aria-label="Approvals">
        <h2>Approvals</h2>
        <FieldList
          entries={[
            ['Requested', formatInteger(approvals.requested)],
            [
              'Decisions',
              (['approved', 'denied', 'expired'] as const)
                .map((decision) => `${formatInteger(approvals[decision])} ${decision}`)
                .join(', '),
            ],
            ['Mean time to decide', formatOptionalTime(approvals.meanDecisionMs)],
          ]}
        />
      </section>
    </div>
  );
}
