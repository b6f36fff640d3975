import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Report } from '../../client/index.ts';
import { getCount, listReportRows } from '../../client/report-csv.ts';
import { isSameVerdict } from '../../core/alerts/verdict.ts';
import { formatCostUsd, formatFraction, formatInteger, formatOptionalTime } from '../format.ts';
import { OTHER_CATEGORY, sortKeysByCount } from './counts.ts';
import { type RunsLinkBuilder, toGroupFilter } from './run-links.ts';

const INITIAL_ROW_COUNT = 100;

interface Props {
  report: Report;
  buildLink?: RunsLinkBuilder;
}

function CountCell({ count, href, class: className }: { count: number; href?: string; class?: string }): JSX.Element {
  return (
    <td class={count > 0 ? className : 'muted'}>
      {count > 0 && href ? <a href={href}>{formatInteger(count)}</a> : formatInteger(count)}
    </td>
  );
}

function DataTable({
  label,
  headings,
  children,
}: {
  label: string;
  headings: string[];
  children: ComponentChildren;
}): JSX.Element {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls only a focused element.
    <div class="scroller table-scroller" tabIndex={0}>
      <table class="data-table" aria-label={label}>
        <thead>
          <tr>
            {headings.map((text, index) => (
              <th key={index} scope="col">
                {text}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function ConfusionTable({ report, buildLink }: Props): JSX.Element {
  const rows = new Map(Object.entries(report.confusion));
  if (rows.size === 0) return <p class="muted">No run has both a verdict and a label.</p>;
  const labels = [...new Set([...rows.values()].flatMap(Object.keys))].sort();
  return (
    <>
      <p class="muted">Each row is a verdict, and each column a label. ✓ marks agreement.</p>
      <DataTable label="Confusion table" headings={['Verdict', ...labels]}>
        {[...rows].map(([verdict, counts]) => (
          <tr key={verdict}>
            <th scope="row">{verdict}</th>
            {labels.map((label) => (
              <CountCell
                key={label}
                class={
                  isSameVerdict(label, verdict) && label !== OTHER_CATEGORY
                    ? 'agreement-cell success'
                    : 'disagreement-cell caution'
                }
                count={getCount(counts, label)}
                href={buildLink?.({ verdict, label })}
              />
            ))}
          </tr>
        ))}
      </DataTable>
    </>
  );
}

/** Renders a row for each group of `report` or, if it has no `groupBy`, for each day. */
export function TotalsTable({
  label,
  heading,
  report,
  buildLink,
}: Props & { label: string; heading: string }): JSX.Element {
  const [isExpanded, setExpanded] = useState(false);
  const rows = listReportRows(report);
  const verdicts = sortKeysByCount(report.verdicts);
  if (rows.length === 0) return <p class="muted">No run in this period.</p>;
  return (
    <>
      <DataTable
        label={label}
        headings={[heading, 'Runs', 'Alerts', 'Labelled', 'Agreement', 'Median time', 'Cost', ...verdicts]}
      >
        {rows.slice(0, isExpanded ? undefined : INITIAL_ROW_COUNT).map((row) => {
          const groupFilter = toGroupFilter(report.groupBy ?? 'day', row.value);
          return (
            <tr key={row.value}>
              <th scope="row">{row.value ?? <span class="muted">No value</span>}</th>
              <CountCell count={row.runCount} />
              <CountCell count={row.alertCount} />
              <CountCell count={row.labelledCount} />
              <td>{formatFraction(row.agreement)}</td>
              <td>{formatOptionalTime(row.timeToVerdict?.medianMs)}</td>
              <td>{formatCostUsd(row.unpricedCount === row.runCount ? null : row.costUsd)}</td>
              {verdicts.map((verdict) => (
                <CountCell
                  key={verdict}
                  count={getCount(row.verdicts, verdict)}
                  href={groupFilter && buildLink?.({ ...groupFilter, verdict })}
                />
              ))}
            </tr>
          );
        })}
      </DataTable>
      {!isExpanded && rows.length > INITIAL_ROW_COUNT && (
        <button type="button" class="link" onClick={() => setExpanded(true)}>
          Show all {formatInteger(rows.length)} rows
        </button>
      )}
    </>
  );
}
