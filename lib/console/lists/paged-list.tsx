import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { formatCountWithNoun } from '../format.ts';
import { type ListSource, usePagedList } from '../hooks/use-paged-list.ts';
import type { Filter } from '../parts/filter-form.tsx';
import { focusHeading } from '../parts/page.tsx';
import { Pager } from '../parts/pager.tsx';
import { EmptyState, ErrorBanner, Skeleton } from '../parts/states.tsx';
import { buildHref, saveLastPageHref } from '../route.ts';

interface Props<T> extends ListSource<T> {
  noun: 'run' | 'incident';
  filter: Filter;
  cursor?: string;
  /** Rendered if there is no item, and neither `filter` nor `cursor` is set. */
  emptyState: ComponentChildren;
  children(items: T[]): ComponentChildren;
}

/** Renders one page of a list. To load another page or `filter`, change the component's `key`. */
export function PagedList<T>({ noun, filter, cursor, emptyState, children, ...source }: Props<T>): JSX.Element {
  const { items, cursor: nextCursor, phase, error, reload } = usePagedList(source, cursor);
  const path = [`${noun}s` as const];
  const buildPageHref = (pageCursor = ''): string => buildHref(path, { ...filter, cursor: pageCursor });
  useLayoutEffect(() => saveLastPageHref(buildHref(path), buildPageHref(cursor)), []);
  if (items.length === 0) {
    if (error) return <ErrorBanner error={error} onRetry={reload} />;
    if (phase === 'loading') return <Skeleton />;
    if (!cursor && Object.keys(filter).length === 0) return <>{emptyState}</>;
    return (
      <EmptyState icon="runs" title={`No ${cursor ? 'older ' : ''}${noun}s match`}>
        <a href={buildHref(path, cursor ? filter : {})}>{cursor ? 'Show the newest' : 'Clear the filters'}</a>
      </EmptyState>
    );
  }
  return (
    <>
      <div class="list-status">
        <span role="status" class={error ? 'truncate error-text' : 'truncate muted'} title={error?.message}>
          {error?.message ??
            {
              loading: `Searching older ${noun}s…`,
              current: `${formatCountWithNoun(items.length, noun)}${nextCursor || cursor ? ' on this page' : ''}`,
              outdated: 'The list has changed.',
            }[phase]}
        </span>
        {(error || phase === 'outdated') && (
          <button
            type="button"
            class="link"
            onClick={() => {
              focusHeading();
              reload();
            }}
          >
            Refresh
          </button>
        )}
      </div>
      {children(items)}
      {phase !== 'loading' && (
        <Pager order="newest" cursor={cursor} nextCursor={nextCursor} buildPageHref={buildPageHref} />
      )}
    </>
  );
}
