/** Shares a model call's idle timer with the HTTP layer, since the SDKs do not expose keep-alive events. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { ModelError } from './model.ts';

interface IdleTimeoutOptions {
  modelId: string;
  signal: AbortSignal;
  idleTimeoutMs: number;
}

const idleTimers = new AsyncLocalStorage<NodeJS.Timeout>();

/** Returns the idle timer of the current model call, which the HTTP layer refreshes at each chunk. */
export function getIdleTimer(): NodeJS.Timeout | undefined {
  return idleTimers.getStore();
}

/** Calls `sendRequest`. Aborts it and throws a `timeout` {@link ModelError} if no data arrives for `idleTimeoutMs`. */
export async function runWithIdleTimeout<Result>(
  { modelId, signal, idleTimeoutMs }: IdleTimeoutOptions,
  sendRequest: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const idleController = new AbortController();
  const timer = setTimeout(() => idleController.abort(), idleTimeoutMs);
  try {
    return await idleTimers.run(timer, sendRequest, AbortSignal.any([signal, idleController.signal]));
  } catch (error) {
    if (!idleController.signal.aborted) throw error;
    throw new ModelError(
      'timeout',
      `${modelId} sent no data for ${idleTimeoutMs / 1000} s. To allow a longer wait, set idleTimeout on the model.`,
    );
  } finally {
    clearTimeout(timer);
    // Closes a connection that the server left open after its last event, which would keep the process alive.
    idleController.abort();
  }
}
