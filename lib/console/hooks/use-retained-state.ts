import { useLayoutEffect, useState } from 'preact/hooks';

const retainedStates = new Map<string, object>();
/** Dispatches an event named after each changed key: a request may end after its form has been mounted again. */
const changeEvents = new EventTarget();

export type UpdateState<T> = (change: Partial<T> | ((latestState: T) => Partial<T>)) => void;

/** State that survives unmounting, so that a form keeps its values. The setter takes only the changed fields. */
export function useRetainedState<T extends object>(key: string, createInitialState: () => T): [T, UpdateState<T>] {
  if (!retainedStates.has(key)) retainedStates.set(key, createInitialState());
  const [, setRenderToken] = useState({});
  useLayoutEffect(() => {
    const forceRender = (): void => setRenderToken({});
    changeEvents.addEventListener(key, forceRender);
    return () => changeEvents.removeEventListener(key, forceRender);
  }, [key]);
  const updateState: UpdateState<T> = (change) => {
    const state = retainedStates.get(key) as T;
    retainedStates.set(key, { ...state, ...(typeof change === 'function' ? change(state) : change) });
    changeEvents.dispatchEvent(new Event(key));
  };
  return [retainedStates.get(key) as T, updateState];
}
