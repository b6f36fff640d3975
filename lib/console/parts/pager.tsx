import type { JSX } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { findPreviousPageHref, savePreviousPageHref } from '../route.ts';
import { focusHeading } from './page.tsx';

const LABELS_BY_ORDER = {
  newest: { first: 'Newest', previous: 'Newer', next: 'Older' },
  oldest: { first: 'Oldest', previous: 'Older', next: 'Newer' },
};

interface Props {
  /** Which items the first page has. */
  order: keyof typeof LABELS_BY_ORDER;
  cursor?: string;
  nextCursor: string | null;
  buildPageHref(cursor?: string): string;
}

export function Pager({ order, cursor, nextCursor, buildPageHref }: Props): JSX.Element | null {
  const labels = LABELS_BY_ORDER[order];
  const href = buildPageHref(cursor);
  const nextHref = nextCursor ? buildPageHref(nextCursor) : undefined;
  useLayoutEffect(() => {
    if (nextHref) savePreviousPageHref(nextHref, href);
  }, [nextHref]);
  if (!cursor && !nextCursor) return null;
  return (
    <nav class="row" aria-label="Pages">
      <PageLink label={labels.first} href={cursor && buildPageHref()} />
      <PageLink label={labels.previous} href={findPreviousPageHref(href)} />
      <PageLink label={labels.next} href={nextHref} />
    </nav>
  );
}

/** Without `href`, the link is disabled and not omitted, so that each link has the same position on every page. */
function PageLink({ label, href }: { label: string; href?: string }): JSX.Element {
  return (
    <a class="button" href={href} aria-disabled={!href} onClick={href ? focusHeading : undefined}>
      {label}
    </a>
  );
}
