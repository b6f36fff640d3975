import { setTimeout as sleep } from 'node:timers/promises';
import { REQUESTS_PER_SECOND } from './rate-limit.ts';

/** The end times of the latest lookups. By account only, because most lookups read the region of global services. */
const endTimesByAccount = new Map<string | undefined, Promise<number>[]>();

/**
 * Keeps the one-page lookups of this process, such as a run's prefetched calls, within the rate limit of `account`.
 * A lookup starts after `maxWaitMs` at the latest, so that a long scan cannot exhaust its timeout.
 */
export async function enqueueLookup<Result>(
  account: string | undefined,
  maxWaitMs: number,
  runLookup: () => Promise<Result>,
): Promise<Result> {
  const endTimes = endTimesByAccount.get(account) ?? [];
  const earlierEndTime = endTimes.at(-REQUESTS_PER_SECOND);
  const { promise: endTime, resolve: setEndTime } = Promise.withResolvers<number>();
  endTimesByAccount.set(account, [...endTimes, endTime].slice(-REQUESTS_PER_SECOND));
  try {
    const quotaDelay = earlierEndTime?.then((timeMs) => sleep(Math.max(0, Math.ceil(timeMs + 1000 - Date.now()))));
    await Promise.race([quotaDelay, sleep(maxWaitMs, undefined, { ref: false })]);
    return await runLookup();
  } finally {
    setEndTime(Date.now());
  }
}
