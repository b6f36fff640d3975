import { roundUsd } from '../core/messages/usage.ts';
import { stringifyJson } from '../core/util/json.ts';
import type { TestSuite } from './suite.ts';
import type { CaseReport } from './trials.ts';

/** The results of one model on one test file. */
export interface ModelScore {
  file: string;
  model: string;
  cases: number;
  passed: number;
  /** Null if the cost of any case is unknown. */
  costUsd: number | null;
  medianMs: number;
  p95Ms: number;
  /** Set if any case has a label. */
  labelled?: {
    cases: number;
    correct: number;
    accuracy: number;
    minAccuracy?: number;
    /** The confusion matrix: the number of cases for each pair of label and answer. */
    confusion: { label: string; answer: string; count: number }[];
  };
}

export function groupByKey<T>(items: T[], getKey: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) if (!groups.get(getKey(item))?.push(item)) groups.set(getKey(item), [item]);
  return [...groups.values()];
}

export function computeScores({ file, minAccuracy }: TestSuite, reports: CaseReport[]): ModelScore[] {
  const suiteReports = reports.filter((report) => report.file === file);
  return groupByKey(suiteReports, ({ model }) => model).map((group) => {
    const durationsMs = group.map(({ durationMs }) => durationMs).sort((a, b) => a - b);
    const getPercentile = (fraction: number): number => durationsMs[Math.ceil(fraction * durationsMs.length) - 1] ?? 0;
    const isPriced = group.every(({ costUsd }) => costUsd !== null);
    return {
      file,
      model: group[0].model,
      cases: group.length,
      passed: group.filter(({ passed: hasPassed }) => hasPassed).length,
      costUsd: isPriced ? roundUsd(group.reduce((sum, { costUsd }) => sum + (costUsd ?? 0), 0)) : null,
      medianMs: getPercentile(0.5),
      p95Ms: getPercentile(0.95),
      labelled: computeAccuracy(group, minAccuracy),
    };
  });
}

function computeAccuracy(reports: CaseReport[], minAccuracy: number | undefined): ModelScore['labelled'] {
  const pairs = reports.flatMap(({ label, answer = '(error)' }) => (label === undefined ? [] : [{ label, answer }]));
  if (pairs.length === 0) return undefined;
  const correctCount = pairs.filter(({ label, answer }) => label === answer).length;
  const confusionMatrix = groupByKey(pairs, (pair) => stringifyJson(pair)).map((equalPairs) => ({
    ...equalPairs[0],
    count: equalPairs.length,
  }));
  return {
    cases: pairs.length,
    correct: correctCount,
    accuracy: correctCount / pairs.length,
    minAccuracy,
    confusion: confusionMatrix,
  };
}

/** Only a `fraction` of exactly 1 is shown as 100%. */
export function formatPercent(fraction: number): string {
  return `${Math.min(Number((fraction * 100).toFixed(1)), fraction < 1 ? 99.9 : 100)}%`;
}

/** Returns the failure message if the accuracy is below `minAccuracy`. */
export function describeAccuracyFailure({ labelled: accuracyStats }: ModelScore): string | undefined {
  const { accuracy = 1, minAccuracy = 0 } = accuracyStats ?? {};
  return accuracy < minAccuracy
    ? `The accuracy is ${formatPercent(accuracy)}, below ${formatPercent(minAccuracy)}.`
    : undefined;
}
