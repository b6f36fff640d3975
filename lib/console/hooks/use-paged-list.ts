import { useEffect, useState } from 'preact/hooks';
import { useVisible } from './use-visible.ts';

const PAGE_SIZE = 25;
const POLL_INTERVAL_MS = 4000;

export interface ListPage<T> {
  items: T[];
  cursor: string | null;
}

export interface ListSource<T> {
  loadPage(query: { cursor?: string; limit: number }): Promise<ListPage<T>>;
  getId(item: T): string;
}

interface ListState<T> extends ListPage<T> {
  /** `outdated` if the API now returns other items, which `reload` displays. */
  phase: 'loading' | 'current' | 'outdated';
  error?: Error;
}

/**
 * Loads the page at `startCursor`, and follows the cursor of each short response until the page is full. Polling then
 * updates the items but never adds, removes or reorders them, so that no row moves under the pointer.
 */
export function usePagedList<T>(source: ListSource<T>, startCursor?: string): ListState<T> & { reload(): void } {
  const initialState: ListState<T> = { items: [], cursor: startCursor ?? null, phase: 'loading' };
  const [state, setState] = useState(initialState);
  const isVisible = useVisible();

  useEffect(() => {
    const isLoading = state.phase === 'loading';
    if (!isVisible || (isLoading && state.error)) return undefined;
    let isActive = true;
    async function loadNextState(): Promise<ListState<T>> {
      if (!isLoading) return mergePage(state, await source.loadPage({ cursor: startCursor, limit: PAGE_SIZE }), source);
      const limit = PAGE_SIZE - state.items.length;
      return appendPage(state.items, await source.loadPage({ cursor: state.cursor ?? undefined, limit }));
    }
    const timerId = setTimeout(
      async () => {
        const nextState = await loadNextState().catch((error: Error) => ({ ...state, error }));
        if (isActive) setState(nextState);
      },
      isLoading ? 0 : POLL_INTERVAL_MS,
    );
    return () => {
      isActive = false;
      clearTimeout(timerId);
    };
  }, [state, isVisible]);
  return { ...state, reload: () => setState(initialState) };
}

function appendPage<T>(previousItems: T[], page: ListPage<T>): ListState<T> {
  const items = [...previousItems, ...page.items];
  return { items, cursor: page.cursor, phase: page.cursor && items.length < PAGE_SIZE ? 'loading' : 'current' };
}

/** `page` is one response, so it may contain only a prefix of `items`. */
function mergePage<T>({ items, cursor }: ListPage<T>, page: ListPage<T>, { getId }: ListSource<T>): ListState<T> {
  if (items.length === 0 && page.items.length > 0) return appendPage([], page);
  const latestItems = new Map(page.items.map((item) => [getId(item), item]));
  const comparedIds = items.slice(0, page.cursor ? page.items.length : undefined).map(getId);
  return {
    items: items.map((item) => latestItems.get(getId(item)) ?? item),
    cursor,
    phase: comparedIds.join() === [...latestItems.keys()].join() ? 'current' : 'outdated',
  };
}
