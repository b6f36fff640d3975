/** The ratio between consecutive buckets of the time histogram. A bucket is within 5% of each time in it. */
const BUCKET_RATIO = 1.1;

/** Sums over runs. Each is an integer, so that subtracting a run is exact. A missing sum is 0. */
export type Counts = Partial<Record<CountName, number>>;

type CountName =
  | 'runs'
  | 'alerts'
  | 'scripted'
  | 'labelled'
  | 'reused'
  | 'reusedLabelled'
  | 'unpriced'
  | 'costNanoUsd'
  | 'verdictMs'
  | 'requested'
  | 'approved'
  | 'denied'
  | 'expired'
  | 'decisionMs'
  | `status:${string}`
  | `time:${string}`;

/** Adds `factor` times `addend` to `target`, and returns `target`. */
export function addCounts(target: Counts, addend: Counts, factor = 1): Counts {
  for (const [name, count = 0] of Object.entries(addend) as [CountName, number | undefined][]) {
    const sum = (target[name] ?? 0) + factor * count;
    if (sum === 0) delete target[name];
    else target[name] = sum;
  }
  return target;
}

/** Returns the counts whose names start with `prefix`, keyed by the rest of the name. */
export function listCounts(counts: Counts, prefix: 'status:' | 'time:'): [string, number][] {
  return Object.entries(counts).flatMap(([name, count = 0]): [string, number][] =>
    name.startsWith(prefix) ? [[name.slice(prefix.length), count]] : [],
  );
}

export function countTimeToVerdict(durationMs: number): Counts {
  const bucket = Math.round(Math.log(Math.max(durationMs, 1)) / Math.log(BUCKET_RATIO));
  return { verdictMs: durationMs, [`time:${bucket}`]: 1 };
}

/** Returns null if `counts` includes no verdict. The percentiles use the nearest rank. */
export function summarizeTimeToVerdict(counts: Counts): { meanMs: number; medianMs: number; p90Ms: number } | null {
  const buckets = listCounts(counts, 'time:').sort(([left], [right]) => Number(left) - Number(right));
  const verdictCount = buckets.reduce((sum, [, count]) => sum + count, 0);
  if (verdictCount === 0) return null;
  const findPercentile = (percent: number): number => {
    let cumulativeCount = 0;
    const [bucket] = buckets.find(([, count]) => {
      cumulativeCount += count;
      return cumulativeCount * 100 >= verdictCount * percent;
    }) as [string, number];
    return Math.round(BUCKET_RATIO ** Number(bucket));
  };
  return {
    meanMs: Math.round((counts.verdictMs ?? 0) / verdictCount),
    medianMs: findPercentile(50),
    p90Ms: findPercentile(90),
  };
}
