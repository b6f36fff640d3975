import type { ReportTotals } from '../api/contract/report.ts';

/** Returns the number of runs that have both a verdict and a label, which is the denominator of `agreement`. */
export function countComparedRuns({ confusion }: ReportTotals): number {
  return Object.values(confusion)
    .flatMap((row) => Object.values(row))
    .reduce((sum, count) => sum + count, 0);
}
