import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError, ToolNotStartedError } from '../tool-runner.ts';

export const REQUESTS_PER_SECOND = 2;
const MAX_BACKOFF_MS = 8000;
const MAX_FAILURE_COUNT = 3;

/** Sends one request, and retries it after throttling, a server fault or a lost connection. */
type RateLimiter = <Response>(sendRequest: () => Promise<Response>) => Promise<Response>;

/**
 * Limits the sequential requests to one account and region. Other calls, runs and programs share the quota, and no
 * counter could include them all, so a throttled request is retried with exponential backoff and jitter.
 */
export function createRateLimiter(signal: AbortSignal): RateLimiter {
  // Measuring from a response, and not from its request, enforces the limit regardless of network latency.
  const responseTimes: number[] = [];
  return async (sendRequest) => {
    for (let attempt = 0, failureCount = 0; ; attempt++) {
      const quotaDelayMs = (responseTimes.at(-REQUESTS_PER_SECOND) ?? -Infinity) + 1000 - performance.now();
      const backoffMs = attempt && Math.min(MAX_BACKOFF_MS, 500 * 2 ** attempt) * (0.5 + Math.random() / 2);
      await sleep(Math.max(0, Math.ceil(quotaDelayMs) + 1, backoffMs), undefined, { signal });
      try {
        return await sendRequest();
      } catch (error) {
        if (error instanceof ToolNotStartedError) continue;
        if (error instanceof ToolError || ++failureCount === MAX_FAILURE_COUNT) throw error;
      } finally {
        responseTimes.push(performance.now());
      }
    }
  };
}
