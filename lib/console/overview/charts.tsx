import type { JSX } from 'preact';
import type { Report } from '../../client/index.ts';
import { getCount } from '../../client/report-csv.ts';
import { formatCostUsd, formatFraction, formatInteger } from '../format.ts';
import { sortKeysByCount, sumCounts } from './counts.ts';
import { ChartPatterns, type ChartSeries, DayChart, SERIES_STYLE_COUNT } from './day-chart.tsx';

/** The last two styles are for the remaining verdicts, and for the runs without one. */
const MAX_VERDICT_SERIES = SERIES_STYLE_COUNT - 2;

export function ReportCharts({ report }: { report: Report }): JSX.Element {
  return (
    <>
      <ChartPatterns />
      <DayChart
        title="Runs by verdict"
        report={report}
        mark="bar"
        series={listVerdictSeries(report)}
        formatValue={formatInteger}
        emptyText="No run in this period."
      />
      <div class="two-columns">
        <DayChart
          title="Agreement with labels"
          report={report}
          mark="point"
          series={[{ name: 'Agreement with labels', styleIndex: 0, getValue: (day) => day.agreement }]}
          formatValue={formatFraction}
          emptyText="No run has both a verdict and a label."
        />
        <DayChart
          title="Cost"
          report={report}
          mark="bar"
          series={[{ name: 'Cost', styleIndex: 0, getValue: (day) => day.costUsd }]}
          formatValue={formatCostUsd}
          emptyText="No cost was recorded."
        />
      </div>
    </>
  );
}

function listVerdictSeries(report: Report): ChartSeries[] {
  const verdicts = sortKeysByCount(report.verdicts);
  const otherVerdicts = verdicts.splice(MAX_VERDICT_SERIES);
  const series = verdicts.map(
    (name, styleIndex): ChartSeries => ({ name, styleIndex, getValue: (day) => getCount(day.verdicts, name) }),
  );
  series.push(
    {
      name: 'Other verdicts',
      styleIndex: MAX_VERDICT_SERIES,
      getValue: (day) => otherVerdicts.reduce((sum, verdict) => sum + getCount(day.verdicts, verdict), 0),
    },
    {
      name: 'No verdict',
      styleIndex: MAX_VERDICT_SERIES + 1,
      getValue: (day) => day.runCount - sumCounts(day.verdicts),
    },
  );
  return series.filter(({ getValue }) => report.days.some(getValue));
}
