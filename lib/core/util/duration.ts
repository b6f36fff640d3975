const MILLISECONDS_BY_UNIT: [RegExp, number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/i, 3_600_000],
  [/^(d|days?)$/i, 86_400_000],
  [/^(w|weeks?)$/i, 604_800_000],
];
const DURATION_TERM_PATTERN = /\s*(\d+(?:\.\d+)?)\s*([a-zA-Z]+)\s*/gy;

/**
 * Returns milliseconds, or NaN if `text` is invalid. Comparisons with NaN are false, so later checks report
 * no further diagnostics.
 */
export function parseDuration(text: string): number {
  let totalMs = 0;
  const unparsedText = text.replace(DURATION_TERM_PATTERN, (_, amount: string, unit: string) => {
    totalMs +=
      Number(amount) * (MILLISECONDS_BY_UNIT.find(([unitPattern]) => unitPattern.test(unit))?.[1] ?? Number.NaN);
    return '';
  });
  return unparsedText === '' && totalMs >= 1 && Number.isFinite(totalMs) ? Math.round(totalMs) : Number.NaN;
}
