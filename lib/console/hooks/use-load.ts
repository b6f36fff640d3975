import { useEffect, useState } from 'preact/hooks';
import { useVisible } from './use-visible.ts';

export interface LoadState<T> {
  /** The last loaded value. It is retained during a reload, and if the reload fails. */
  value?: T;
  error?: Error;
  reload(): void;
}

/** Reloads on becoming visible, and every `pollIntervalMs` while visible. A new component `key` loads other data. */
export function useLoad<T>(loadValue: () => Promise<T>, pollIntervalMs?: number): LoadState<T> {
  const [state, setState] = useState<{ value?: T; error?: Error }>({});
  const [reloadCount, setReloadCount] = useState(0);
  const isVisible = useVisible();
  const reload = (): void => setReloadCount((previousCount) => previousCount + 1);

  useEffect(() => {
    if (!isVisible) return undefined;
    let isActive = true;
    let timerId: number | undefined;
    const applyOutcome = (outcome: typeof state): void => {
      if (!isActive) return;
      setState(({ value }) => ({ value, ...outcome }));
      if (pollIntervalMs) timerId = window.setTimeout(reload, pollIntervalMs);
    };
    loadValue().then(
      (value) => applyOutcome({ value }),
      (error: Error) => applyOutcome({ error }),
    );
    return () => {
      isActive = false;
      clearTimeout(timerId);
    };
  }, [reloadCount, isVisible]);
  return { ...state, reload };
}
