import { setTimeout as sleep } from 'node:timers/promises';
import { isCurrentAttempt, type Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';

const CANCEL_POLL_INTERVAL_MS = 2000;
const ABORT_GRACE_MS = 2000;

/**
 * Runs `operation` until it settles, `timeoutMs` elapses (`TimeoutError`) or, if `isCancellable`, `run` ends
 * (`AbortError`). An operation that ignores its signal is abandoned.
 */
export async function runWithTimeout<T>(
  runs: RunStore,
  run: Run,
  { timeoutMs, isCancellable }: { timeoutMs: number; isCancellable: boolean },
  operation: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const { signal } = controller;
  const abortPromise = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  const timeoutTimer = setTimeout(
    () => controller.abort(new DOMException(`No response within ${timeoutMs / 1000} s.`, 'TimeoutError')),
    timeoutMs,
  );

  const abortIfRunEnded = async (): Promise<void> => {
    // A failed read does not abort the operation, because the next poll may succeed.
    const latestRun = await runs.read(run.id).catch(() => run);
    if (!isCurrentAttempt(latestRun, run.attempt))
      controller.abort(new DOMException('The run has ended.', 'AbortError'));
  };
  const pollTimer = isCancellable ? setInterval(abortIfRunEnded, CANCEL_POLL_INTERVAL_MS) : undefined;
  if (isCancellable) runs.changes.on(`${run.id} closed`, abortIfRunEnded);

  const operationPromise = Promise.try(operation, signal);
  try {
    return await Promise.race([abortPromise, operationPromise]);
  } finally {
    // Lambda freezes the process on return, which would prevent `operation` from sending a cancellation to its server.
    if (signal.aborted)
      await Promise.race([operationPromise.catch(() => {}), sleep(ABORT_GRACE_MS, undefined, { ref: false })]);
    clearTimeout(timeoutTimer);
    clearInterval(pollTimer);
    runs.changes.off(`${run.id} closed`, abortIfRunEnded);
  }
}
