import { useLayoutEffect, useRef, useState } from 'preact/hooks';

export interface AsyncAction {
  isBusy: boolean;
  /** Cleared when the user next edits a form, because the edit may have removed its cause. */
  error?: Error;
  /** Does nothing while a task is running, so a button need not be disabled, which would remove its focus. */
  runAction(task: () => Promise<unknown>): Promise<void>;
}

export function useAction(): AsyncAction {
  const [state, setState] = useState<Omit<AsyncAction, 'runAction'>>({ isBusy: false });
  const isRunning = useRef(false);
  async function runAction(task: () => Promise<unknown>): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    const error = await task().then(
      () => undefined,
      (caughtError: Error) => caughtError,
    );
    isRunning.current = false;
    setState({ isBusy: false, error });
  }
  useLayoutEffect(() => {
    if (!state.error) return undefined;
    // Deferred, because a render between a select's `input` and `change` events would restore its previous value.
    return subscribeToFormEdits(() =>
      setTimeout(() => setState((currentState) => (currentState === state ? { isBusy: false } : currentState))),
    );
  }, [state]);
  return { ...state, runAction };
}

/** Observes every form, because an action may read several. A button, such as one that removes a file, also edits. */
function subscribeToFormEdits(onEdit: () => void): () => void {
  const controller = new AbortController();
  const options = { capture: true, signal: controller.signal };
  addEventListener('input', onEdit, options);
  addEventListener('click', ({ target }) => (target as Element).closest('form [type=button]') && onEdit(), options);
  return () => controller.abort();
}
