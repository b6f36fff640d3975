import { isSameVerdict } from '../core/alerts/verdict.ts';
import type { Counter } from '../runs/statistics/counters.ts';
import { addCounts, type Counts, listCounts, summarizeTimeToVerdict } from '../runs/statistics/counts.ts';
import { MAX_REPORT_CATEGORIES, OTHER_CATEGORY, type ReportTotals } from './contract/report.ts';

/** Counts by name. A `Map` accepts any name, including `__proto__`. */
type CountMap = Map<string, number>;

/**
 * Returns a function that sums any subset of a report's counters. `allCounters` determines which verdicts and labels
 * are named, so that every row has the same categories.
 */
export function createTotalsBuilder(allCounters: Counter[]): (counters: Counter[]) => ReportTotals {
  const toVerdictCategory = createCategorizer(allCounters, 'verdict');
  const toLabelCategory = createCategorizer(allCounters, 'label');
  return (counters) => {
    const sums: Counts = {};
    const verdicts: CountMap = new Map();
    const labels: CountMap = new Map();
    const confusion = new Map<string, CountMap>();
    let [dryRunCount, comparedCount, agreedCount, reusedCorrectedCount] = [0, 0, 0, 0];
    for (const { verdict, label, dryRun, counts } of counters) {
      const { runs: runCount = 0, labelled: labelledCount = 0, reusedLabelled: reusedLabelledCount = 0 } = counts;
      addCounts(sums, counts);
      if (dryRun) dryRunCount += runCount;
      if (verdict !== null) incrementCount(verdicts, toVerdictCategory(verdict), runCount);
      if (label !== null) incrementCount(labels, toLabelCategory(label), labelledCount);
      if (verdict === null || label === null) continue;
      if (!isSameVerdict(verdict, label)) reusedCorrectedCount += reusedLabelledCount;
      // A reused verdict is a copy of a label, so it is excluded from the model's agreement with the labels.
      const assessedCount = labelledCount - reusedLabelledCount;
      if (assessedCount === 0) continue;
      incrementCount(
        confusion.getOrInsert(toVerdictCategory(verdict), new Map()),
        toLabelCategory(label),
        assessedCount,
      );
      comparedCount += assessedCount;
      if (isSameVerdict(verdict, label)) agreedCount += assessedCount;
    }
    const {
      requested: requestedCount = 0,
      approved: approvedCount = 0,
      denied: deniedCount = 0,
      expired: expiredCount = 0,
      decisionMs = 0,
    } = sums;
    const meanDecisionMs =
      approvedCount + deniedCount > 0 ? Math.round(decisionMs / (approvedCount + deniedCount)) : null;
    return {
      runCount: sums.runs ?? 0,
      alertCount: sums.alerts ?? 0,
      dryRunCount,
      scriptedCount: sums.scripted ?? 0,
      reusedCount: sums.reused ?? 0,
      reusedCorrectedCount,
      statuses: toSortedRecord(listCounts(sums, 'status:')),
      verdicts: toSortedRecord(verdicts),
      labels: toSortedRecord(labels),
      labelledCount: sums.labelled ?? 0,
      agreement: comparedCount > 0 ? agreedCount / comparedCount : null,
      confusion: Object.fromEntries(
        [...confusion.keys()].sort().map((verdict) => [verdict, toSortedRecord(confusion.get(verdict) as CountMap)]),
      ),
      timeToVerdict: summarizeTimeToVerdict(sums),
      approvals: {
        requested: requestedCount,
        approved: approvedCount,
        denied: deniedCount,
        expired: expiredCount,
        meanDecisionMs,
      },
      costUsd: (sums.costNanoUsd ?? 0) / 1e9,
      unpricedCount: sums.unpriced ?? 0,
    };
  };
}

/** The returned function keeps the most frequent values of `field`, and maps the rest to {@link OTHER_CATEGORY}. */
function createCategorizer(counters: Counter[], field: 'verdict' | 'label'): (value: string) => string {
  const countsByName: CountMap = new Map();
  for (const { [field]: value, counts } of counters)
    if (value !== null) incrementCount(countsByName, value, Math.max(counts.runs ?? 0, counts.labelled ?? 0));
  const namedValues = new Map(sortEntriesByCount(countsByName).slice(0, MAX_REPORT_CATEGORIES));
  return (value) => (namedValues.has(value) ? value : OTHER_CATEGORY);
}

function incrementCount(countsByName: CountMap, name: string, count: number): void {
  if (count > 0) countsByName.set(name, (countsByName.get(name) ?? 0) + count);
}

/** Sorts by descending count, and then by name. A null name follows the other names. */
export function sortEntriesByCount<Name extends string | null>(entries: Iterable<[Name, number]>): [Name, number][] {
  return [...entries].sort(
    ([leftName, leftCount], [rightName, rightCount]) =>
      rightCount - leftCount || (rightName === null || (leftName !== null && leftName < rightName) ? -1 : 1),
  );
}

function toSortedRecord(entries: Iterable<[string, number]>): Record<string, number> {
  return Object.fromEntries(sortEntriesByCount(entries));
}
