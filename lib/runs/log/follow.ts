import { addAbortListener } from 'node:events';
import type { Run } from './run.ts';
import type { RunStore } from './store.ts';

/** Beyond this number of followed runs, the polling interval grows, so that the total request rate is bounded. */
const MAX_RUNS_AT_FULL_POLL_RATE = 20;

/** Yields the current run, and yields again after each append, until the consumer stops or `signal` aborts. */
export async function* followRun(
  runs: RunStore,
  id: string,
  { pollMs = 500, signal }: { pollMs?: number; signal?: AbortSignal } = {},
): AsyncGenerator<Run> {
  let recordCount = 0;
  while (!signal?.aborted) {
    const intervalFactor = Math.max(1, runs.changes.eventNames().length / MAX_RUNS_AT_FULL_POLL_RATE);
    using watcher = watchRun(runs, id, pollMs * intervalFactor, signal);
    const run = await runs.read(id);
    if (run.records.length > recordCount) yield run;
    recordCount = run.records.length;
    await watcher.changed;
  }
}

/**
 * `changed` resolves when this process appends to the run's log, after `pollMs`, or when `signal` aborts.
 * Call this before reading the run, so that no change is missed between the two calls.
 */
export function watchRun(
  runs: RunStore,
  id: string,
  pollMs: number,
  signal?: AbortSignal,
): Disposable & { changed: Promise<unknown> } {
  // Aborting promises would be shorter, but would create three errors with stack traces for each record.
  const { promise, resolve } = Promise.withResolvers<unknown>();
  const timer = setTimeout(resolve, pollMs);
  const subscription = signal && addAbortListener(signal, resolve);
  runs.changes.once(id, resolve);
  return {
    changed: promise,
    [Symbol.dispose]() {
      clearTimeout(timer);
      subscription?.[Symbol.dispose]();
      runs.changes.off(id, resolve);
    },
  };
}
