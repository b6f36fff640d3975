/** List prices in US dollars, for us-east-1 and with no free tier. */
export const PRICES = {
  transition: 25e-6,
  expressRun: 1e-6,
  expressGbSecond: 16.67e-6,
  durableOperation: 8e-6,
  lambdaRequest: 0.2e-6,
  armGbSecond: 13.3334e-6,
  writeUnit: 0.625e-6,
  readUnit: 0.125e-6,
  tableGbMonth: 0.25,
  objectPut: 5e-6,
  objectGet: 0.4e-6,
  event: 1e-6,
  queueRequest: 0.4e-6,
  logGb: 0.5,
};

/** Returns the cost of `tokens` at `price`, which is in US dollars per million tokens. */
export function computeModelCostUsd({ uncached, cacheRead, cacheWrite, output }, price) {
  const cacheCost = cacheRead * (price.cacheRead ?? price.input) + cacheWrite * (price.cacheWrite ?? price.input);
  return (uncached * price.input + cacheCost + output * price.output) / 1e6;
}
