import type { JsonObject } from '../core/util/json.ts';

/**
 * Returns the delay that a failed response requests: `retry-after-ms`, `Retry-After` in seconds or as an HTTP date, or
 * `retryDelay` in the `details` of a Google error. Returns undefined if none of them is valid.
 */
export function parseRetryAfterMs(
  getHeader: (name: string) => string | undefined,
  details: JsonObject[],
): number | undefined {
  const retryAfter = getHeader('retry-after');
  const retryDelay = details.find((detail) => detail.retryDelay)?.retryDelay;
  const delayMs = [
    parseDecimal(getHeader('retry-after-ms')),
    parseDecimal(retryAfter) * 1000,
    // The delay is relative to the server's clock, which may differ from the local one.
    parseHttpDate(retryAfter) - (parseHttpDate(getHeader('date')) || Date.now()),
    parseDecimal(String(retryDelay).replace(/s$/, '')) * 1000,
  ].find((candidate) => !Number.isNaN(candidate));
  return delayMs === undefined ? undefined : Math.max(0, Math.ceil(delayMs));
}

function parseDecimal(text = ''): number {
  return /^\d+(\.\d+)?$/.test(text) ? Number(text) : Number.NaN;
}

/** Each of HTTP's three date formats starts with a weekday and is in GMT, but asctime omits the time zone. */
function parseHttpDate(text = ''): number {
  return /^[A-Z][a-z]{2}/.test(text) ? Date.parse(text.replace(/( GMT)?$/, ' GMT')) : Number.NaN;
}
