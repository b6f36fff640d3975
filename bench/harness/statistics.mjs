export const sumValues = (values) => values.reduce((total, value) => total + value, 0);

export function computeMedian(values) {
  const sortedValues = values.toSorted((a, b) => a - b);
  return (sortedValues[(sortedValues.length - 1) >> 1] + sortedValues[sortedValues.length >> 1]) / 2;
}

/** Formats a number with three significant digits. */
export function formatMetric(value) {
  if (typeof value !== 'number') return value ?? '–';
  return value.toLocaleString('en', { maximumSignificantDigits: 3 });
}

export function formatTable(header, rows) {
  return [header, header.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map(formatMetric).join(' | ')} |`)
    .join('\n');
}

export const TARGET_HEADER = ['Measure', 'Stepagent', 'Baseline', 'Baseline value', 'Ratio', 'Target', 'Result'];

/** Creates a row of the targets table. A value that is not a number, such as a failure reason, meets no target. */
export function createComparisonRow(label, stepagentValue, [baselineName, baselineValue], maxRatio) {
  const ratio =
    typeof stepagentValue === 'number' && typeof baselineValue === 'number'
      ? stepagentValue / baselineValue
      : undefined;
  const result = ratio === undefined ? 'not measured' : ratio <= maxRatio ? 'met' : '**missed**';
  return [label, stepagentValue, baselineName, baselineValue, ratio, maxRatio && `≤ ${maxRatio}`, maxRatio && result];
}

/** Returns `[name, value]` for the competitor with the lowest numeric metric. */
export function findLowestMetric(competitors, getMetric) {
  const numericEntries = competitors
    .map(({ name }) => [name, getMetric(name)])
    .filter(([, value]) => typeof value === 'number');
  return numericEntries.sort((a, b) => a[1] - b[1])[0] ?? [];
}

/** Samples `subjects` round-robin, so that a load spike affects all equally. Returns the median of each metric. */
export async function collectInterleavedSamples(subjects, roundCount, takeSample) {
  const samples = subjects.map(() => []);
  for (let round = 0; round < roundCount; round++) {
    for (const [index, subject] of subjects.entries()) samples[index].push(await takeSample(subject));
  }
  return samples.map((subjectSamples) =>
    Object.fromEntries(
      Object.keys(subjectSamples[0]).map((key) => [key, computeMedian(subjectSamples.map((sample) => sample[key]))]),
    ),
  );
}

/** Returns the mean of each metric of `samples`. */
export function computeMeans(samples) {
  const computeMean = (key) => sumValues(samples.map((sample) => sample[key])) / samples.length;
  return Object.fromEntries(Object.keys(samples[0]).map((key) => [key, computeMean(key)]));
}

/** Sorts `items` by `size` and returns the middle one of every `interval`, so that all sizes are represented. */
export function sampleBySize(items, interval) {
  if (items.length < interval) return items;
  return items.toSorted((a, b) => a.size - b.size).filter((_, index) => index % interval === interval >> 1);
}
