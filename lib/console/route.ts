import { useEffect, useState } from 'preact/hooks';

export interface ConsoleRoute {
  path: string[];
  query: URLSearchParams;
}

/** Routes use the URL fragment, because paths are reserved for the API. Names and ids need no escaping there. */
export function buildHref(path: string[], query: Record<string, string> = {}): string {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${path.join('/')}${search && `?${search}`}`;
}

export const buildRunHref = (runId: string): string => buildHref(['runs', runId]);

/** Records `href` as the displayed page of the list at `listHref`. `sessionStorage` survives a reload. */
export function saveLastPageHref(listHref: string, href: string): void {
  sessionStorage.setItem(`stepagent.lastPage:${listHref}`, href);
}

/** Returns `listHref` with the filter and the cursor that the list last had in this tab. */
export function getLastPageHref(listHref: string): string {
  return sessionStorage.getItem(`stepagent.lastPage:${listHref}`) ?? listHref;
}

/** The API's cursors are forward-only, so `previousHref` is stored as the predecessor of `href`. */
export function savePreviousPageHref(href: string, previousHref: string): void {
  sessionStorage.setItem(`stepagent.previousPage:${href}`, previousHref);
}

export function findPreviousPageHref(href: string): string | undefined {
  return sessionStorage.getItem(`stepagent.previousPage:${href}`) ?? undefined;
}

export function useRoute(): ConsoleRoute {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const updateHash = (): void => setHash(location.hash);
    addEventListener('hashchange', updateHash);
    updateHash();
    return () => removeEventListener('hashchange', updateHash);
  }, []);
  const [path = '', search] = hash.slice(1).split('?');
  return { path: path.split('/').filter(Boolean), query: new URLSearchParams(search) };
}
