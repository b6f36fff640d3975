import { truncateText } from '../core/util/text.ts';
import { formatPercent, type ModelScore } from './score.ts';

const MAX_CELL_CHARS = 30;
/** Without this limit, free-text answers would add one column per case. */
const MAX_UNEXPECTED_ANSWERS = 5;

/** Formats one row per model. */
export function formatScoreTable(scores: ModelScore[], formatCost: (costUsd: number | null) => string): string[] {
  return alignColumns([
    ['MODEL', 'PASSED', 'ACCURACY', 'COST', 'PER CASE', 'MEDIAN', 'P95'],
    ...scores.map(
      ({ model, cases: caseCount, passed: passedCount, labelled: accuracyStats, costUsd, medianMs, p95Ms }) => [
        model,
        `${passedCount}/${caseCount}`,
        accuracyStats
          ? `${formatPercent(accuracyStats.accuracy)} (${accuracyStats.correct}/${accuracyStats.cases})`
          : '-',
        formatCost(costUsd),
        costUsd === null ? '-' : formatCost(costUsd / caseCount),
        `${medianMs} ms`,
        `${p95Ms} ms`,
      ],
    ),
  ]);
}

/** Formats one row per label and one column per answer. */
export function formatConfusionMatrix({ confusion: confusionMatrix }: NonNullable<ModelScore['labelled']>): string[] {
  const labels = [...new Set(confusionMatrix.map(({ label }) => label))].sort();
  const unexpectedAnswers = [...new Set(confusionMatrix.map(({ answer }) => answer))].filter(
    (answer) => !labels.includes(answer),
  );
  const columns = [
    ...labels,
    ...(unexpectedAnswers.length > MAX_UNEXPECTED_ANSWERS ? ['(other)'] : unexpectedAnswers.sort()),
  ];
  const getColumn = (answer: string): string => (columns.includes(answer) ? answer : '(other)');
  const formatHeading = (text: string): string => truncateText(text.replace(/\s+/g, ' '), MAX_CELL_CHARS);
  const formatRow = (label: string): string[] => {
    const labelCells = confusionMatrix.filter((cell) => cell.label === label);
    return columns.map((column) =>
      String(labelCells.reduce((sum, { answer, count }) => sum + (getColumn(answer) === column ? count : 0), 0)),
    );
  };
  return alignColumns([
    ['LABEL \\ ANSWER', ...columns.map(formatHeading)],
    ...labels.map((label) => [formatHeading(label), ...formatRow(label)]),
  ]);
}

function alignColumns(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows.map((row) =>
    row.map((cell, column) => cell[column === 0 ? 'padEnd' : 'padStart'](widths[column] ?? 0)).join('  '),
  );
}
