/** Compares verdicts or labels. A model or an analyst may write either in any letter case. */
export function isSameVerdict(verdict: string, otherVerdict: string): boolean {
  return verdict.toLowerCase() === otherVerdict.toLowerCase();
}
