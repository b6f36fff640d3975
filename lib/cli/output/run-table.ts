import type { RunSummary } from '../../client/index.ts';
import type { Alert } from '../../core/manifest/trigger.ts';
import { alignToCodePoint, truncateText } from '../../core/util/text.ts';
import { escapeControlCharacters } from '../../core/util/visible-json.ts';
import { getStatusColor } from './report.ts';
import { type Printer, printStdout } from './terminal.ts';
import { formatUsd } from './usage.ts';

type Segment = Exclude<Parameters<Printer>[number], string>;

const MIN_LINE_WIDTH = 120;
const COLUMN_GAP = '  ';
const MIN_TITLE_WIDTH = 24;
const MAX_RESOURCE_WIDTH = 32;
const MAX_NAME_WIDTH = 16;

interface Column {
  header: string;
  getText(summary: RunSummary): string | null | undefined;
  /** If true, the column is truncated when the table exceeds the line width. */
  isTruncatable?: boolean;
}

const COLUMNS: Column[] = [
  { header: 'RUN', getText: ({ runId }) => runId },
  { header: 'STARTED (UTC)', getText: ({ createdAt }) => createdAt.slice(0, 16).replace('T', ' ') },
  { header: 'AGENT', getText: ({ agent }) => agent, isTruncatable: true },
  { header: 'STATUS', getText: ({ status }) => status },
  { header: 'VERDICT', getText: ({ verdict }) => verdict, isTruncatable: true },
  { header: 'LABEL', getText: ({ label }) => label, isTruncatable: true },
  { header: 'COST', getText: ({ costUsd }) => formatUsd(costUsd) },
];

/** Prints a row for each run, and below it the run's alert. A column in which no run has a value is omitted. */
export function printRunTable(summaries: RunSummary[], terminalWidth = 0): void {
  const lineWidth = Math.max(MIN_LINE_WIDTH, terminalWidth);
  const columns = fitColumns(summaries, lineWidth);
  const formatCell = (text: string, width: number, index: number): string =>
    index < columns.length - 1 ? truncateText(text, width).padEnd(width) + COLUMN_GAP : text;
  printStdout(['dim', columns.map(({ header, width }, index) => formatCell(header, width, index)).join('')]);
  for (const summary of summaries) {
    const cells = columns.map(({ header, getText, width }, index): Segment => {
      const style = header === 'STATUS' ? getStatusColor(summary.status) : [];
      return [style, formatCell(toSingleLine(getText(summary) ?? '-'), width, index)];
    });
    const tags = listTags(summary);
    const details = summary.alert ? formatAlert(summary.alert, lineWidth - measureWidth(tags)) : '';
    if (!details && measureWidth([...cells, ...tags]) <= lineWidth) printStdout(...cells, ...tags);
    else for (const line of [cells, [details, ...tags]]) printStdout(...line);
  }
}

function fitColumns(summaries: RunSummary[], lineWidth: number): (Column & { width: number })[] {
  const columns = COLUMNS.filter(({ getText }) => summaries.some(getText)).map((column) => ({
    ...column,
    width: summaries.reduce(
      (width, summary) => Math.max(width, toSingleLine(column.getText(summary) ?? '').length),
      column.header.length,
    ),
  }));
  const truncatableColumns = columns.filter(({ isTruncatable }) => isTruncatable);
  const totalWidth = columns.reduce((sum, { width }) => sum + width, COLUMN_GAP.length * (columns.length - 1));
  for (let excessWidth = totalWidth - lineWidth; excessWidth > 0; excessWidth--)
    truncatableColumns.reduce((widest, column) => (column.width > widest.width ? column : widest)).width -= 1;
  return columns;
}

function listTags({ needsAttention, parentRunId, tenant, scripted, dryRun, reusedFrom }: RunSummary): Segment[] {
  const tenantTag = tenant && `tenant ${truncateText(toSingleLine(tenant), MAX_NAME_WIDTH)}`;
  const text = [parentRunId && 'child', tenantTag, scripted && 'scripted', dryRun && 'dry run', reusedFrom && 'reused']
    .filter(Boolean)
    .join(' ');
  return [
    ['red', needsAttention ? `${COLUMN_GAP}needs attention` : ''],
    ['dim', text && COLUMN_GAP + text],
  ];
}

/** Truncates the title to the part of `width` that remains after `resource` and `account`. */
function formatAlert({ title, type, id, resource, account }: Alert, width: number): string {
  const accountText = account ? COLUMN_GAP + truncateText(toSingleLine(account), MAX_NAME_WIDTH) : '';
  const remainingWidth = width - COLUMN_GAP.length - accountText.length;
  const resourceWidth = Math.min(MAX_RESOURCE_WIDTH, remainingWidth - MIN_TITLE_WIDTH - COLUMN_GAP.length);
  const resourceText = resource ? COLUMN_GAP + truncateStart(toSingleLine(resource), resourceWidth) : '';
  const titleText = truncateText(toSingleLine(title ?? type ?? id), remainingWidth - resourceText.length);
  return COLUMN_GAP + titleText + resourceText + accountText;
}

/** Keeps the end of `text`, which is the distinctive part of an ARN. */
function truncateStart(text: string, width: number): string {
  return text.length <= width ? text : `…${text.slice(alignToCodePoint(text, text.length - width + 1))}`;
}

/** Escapes `text` before it is measured, because an escape sequence is longer than its character. */
function toSingleLine(text: string): string {
  return escapeControlCharacters(text).replace(/\s+/g, ' ').trim();
}

function measureWidth(segments: Segment[]): number {
  return segments.reduce((width, [, text]) => width + text.length, 0);
}
