import type { ComponentChildren, JSX } from 'preact';
import type { Report } from '../../client/index.ts';
import { DAY_MS } from '../../core/util/time.ts';

type ReportDay = Report['days'][number];

export interface ChartSeries {
  name: string;
  /** Selects the fill pattern and color. */
  styleIndex: number;
  /** Returns null if `day` has no value, which is not the same as zero. */
  getValue(day: ReportDay): number | null;
}

interface Segment extends Omit<ChartSeries, 'getValue'> {
  day: string;
  value: number;
  /** The sum of `value` and the values below it. */
  top: number;
}

interface Props {
  title: string;
  report: Report;
  series: ChartSeries[];
  /** Bars are stacked. Points are for a fraction, whose axis is always from 0 to 1. */
  mark: 'bar' | 'point';
  formatValue(value: number): string;
  emptyText: string;
}

/** The paths of 8 × 8 tiles, so that series differ in more than color. */
const PATTERN_PATHS = [
  '',
  'M-2 2l4-4M0 8l8-8M6 10l4-4',
  'M0 2h8M0 6h8',
  'M-2 6l4 4M0 0l8 8M6-2l4 4',
  'M2 0v8M6 0v8',
  'M0 0l8 8M0 8l8-8',
  'M1 2h2M5 6h2',
];
export const SERIES_STYLE_COUNT = PATTERN_PATHS.length;
const BAR_WIDTH_RATIO = 0.72;
const MAX_BAR_WIDTH = 0.12;

const toPercentage = (fraction: number): string => `${(100 * fraction).toFixed(3)}%`;
const getPatternUrl = (styleIndex: number): string => `url(#series-${styleIndex})`;

/** Defines the fills of every chart and legend. Render it once on a page. */
export function ChartPatterns(): JSX.Element {
  return (
    <svg class="visually-hidden" aria-hidden="true">
      {PATTERN_PATHS.map((path, index) => (
        <pattern
          key={path}
          id={`series-${index}`}
          class={`series series-${index}`}
          width="8"
          height="8"
          patternUnits="userSpaceOnUse"
        >
          <rect width="8" height="8" />
          <path d={path} />
        </pattern>
      ))}
    </svg>
  );
}

/** Coordinates are percentages, so that a resize scales neither the patterns nor the points. */
export function DayChart({ title, report, series, mark, formatValue, emptyText }: Props): JSX.Element {
  const getDayIndex = (day: string): number => (Date.parse(day) - Date.parse(report.since)) / DAY_MS;
  const dayCount = getDayIndex(report.until) + 1;
  const barWidth = Math.min(BAR_WIDTH_RATIO / dayCount, MAX_BAR_WIDTH);
  const segments = report.days.flatMap((day) => stackSegments(day, series));
  const maxValue = mark === 'point' ? 1 : segments.reduce((max, { top }) => Math.max(max, top), 0);
  const hasData = segments.length > 0 && maxValue > 0;

  function renderSegment({ day, name, styleIndex, value, top }: Segment): ComponentChildren {
    const centerX = (getDayIndex(day) + 0.5) / dayCount;
    const y = toPercentage(1 - top / maxValue);
    const tooltip = <title>{`${day}, ${name}: ${formatValue(value)}`}</title>;
    if (mark === 'point')
      return (
        <circle cx={toPercentage(centerX)} cy={y} r="4">
          {tooltip}
        </circle>
      );
    const size = { width: toPercentage(barWidth), height: toPercentage(value / maxValue) };
    return (
      value > 0 && (
        <rect x={toPercentage(centerX - barWidth / 2)} y={y} {...size} fill={getPatternUrl(styleIndex)}>
          {tooltip}
        </rect>
      )
    );
  }

  return (
    <figure class="card stack">
      <figcaption>
        <h2>{title}</h2>
      </figcaption>
      {hasData ? (
        <div class="chart">
          <div class="chart-y-axis" aria-hidden="true">
            <span>{formatValue(maxValue)}</span>
            <span>{formatValue(0)}</span>
          </div>
          <svg role="img" aria-label={`${title}. The table "Numbers by day" has the values.`}>
            {['0%', '50%', '100%'].map((y) => (
              <line key={y} x2="100%" y1={y} y2={y} />
            ))}
            {segments.map(renderSegment)}
          </svg>
          <div class="chart-x-axis" aria-hidden="true">
            <span>{report.since}</span>
            {dayCount > 1 && <span>{report.until}</span>}
          </div>
        </div>
      ) : (
        <p class="chart-placeholder muted">{emptyText}</p>
      )}
      {hasData && series.some(({ name }) => name !== title) && <ChartLegend series={series} />}
    </figure>
  );
}

function ChartLegend({ series }: Pick<Props, 'series'>): JSX.Element {
  return (
    <ul class="row legend">
      {series.map(({ name, styleIndex }) => (
        <li key={styleIndex}>
          <svg aria-hidden="true">
            <rect width="16" height="16" rx="3" fill={getPatternUrl(styleIndex)} />
          </svg>
          {name}
        </li>
      ))}
    </ul>
  );
}

function stackSegments(day: ReportDay, series: ChartSeries[]): Segment[] {
  let top = 0;
  return series.flatMap(({ getValue, ...style }) => {
    const value = getValue(day);
    if (value === null) return [];
    top += value;
    return [{ ...style, day: day.day, value, top }];
  });
}
