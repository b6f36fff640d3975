import { DomUtils, parseDocument } from 'htmlparser2';
import { ToolError } from '../tool-runner.ts';
import type { WebSearchResult } from './config.ts';

type Element = ReturnType<typeof DomUtils.findAll>[number];

const DUCKDUCKGO_ORIGIN = 'https://duckduckgo.com';

const hasClass = (element: Element, name: string): boolean => (element.attribs.class ?? '').split(/\s+/).includes(name);
const findElementsByClass = (name: string, parent: Pick<Element, 'children'>): Element[] =>
  DomUtils.findAll((element) => hasClass(element, name), parent.children);
const getElementText = (element?: Element): string =>
  element ? DomUtils.textContent(element).replace(/\s+/g, ' ').trim() : '';

/** Returns the target of `href` without DuckDuckGo's tracking redirect, or undefined for an ad or a non-HTTP URL. */
function findDestinationUrl(href: string | undefined): string | undefined {
  if (!href || !URL.canParse(href, DUCKDUCKGO_ORIGIN)) return undefined;
  const link = new URL(href, DUCKDUCKGO_ORIGIN);
  const url = (link.origin === DUCKDUCKGO_ORIGIN && link.searchParams.get('uddg')) || link.href;
  return /^https?:\/\//.test(url) && !url.startsWith(`${DUCKDUCKGO_ORIGIN}/y.js`) ? url : undefined;
}

export function readResultsPage(html: string): WebSearchResult[] {
  const page = parseDocument(html);
  const results = findElementsByClass('result', page);
  const searchResults = results.flatMap((result) => {
    const [link] = findElementsByClass('result__a', result);
    const url = findDestinationUrl(link?.attribs.href);
    if (!url || hasClass(result, 'result--ad')) return [];
    return [
      { title: getElementText(link), url, snippet: getElementText(findElementsByClass('result__snippet', result)[0]) },
    ];
  });
  if (searchResults.length > 0) return searchResults;
  if (html.includes('anomaly-modal')) {
    throw new ToolError(
      'DuckDuckGo responded with a challenge for bots, so no search was made. It is likely to do so for a while. ' +
        'The brave and tavily providers do not.',
    );
  }
  if (html.includes('no-results') || results.some((result) => hasClass(result, 'result--ad'))) return [];
  throw new ToolError('The response from DuckDuckGo is not a search results page.');
}
