import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { getLastPageHref } from '../route.ts';

interface Props {
  title: string;
  /** The breadcrumb link to the list that contains this page. It restores the list's filter and page. */
  parent?: [label: string, href: string];
  description?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

let isFirstPage = true;

/** Call it before the focused element unmounts. It also scrolls the heading into view. */
export const focusHeading = (): void => document.querySelector('h1')?.focus();

export function Page({ title, parent, description, actions, children }: Props): JSX.Element {
  const headingRef = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · Stepagent`;
  }, [title]);
  // Reset focus and scroll position as a page load would. Keyboard and screen reader users depend on it.
  useEffect(() => {
    if (!isFirstPage) headingRef.current?.focus({ preventScroll: true });
    isFirstPage = false;
    scrollTo(0, 0);
  }, []);
  return (
    <div class="page stack">
      <header class="page-head">
        <div>
          {parent && (
            <a class="breadcrumb" href={getLastPageHref(parent[1])}>
              {parent[0]}
            </a>
          )}
          <h1 ref={headingRef} tabIndex={-1}>
            {title}
          </h1>
          {description && <div class="description">{description}</div>}
        </div>
        <div class="row">{actions}</div>
      </header>
      {children}
    </div>
  );
}
