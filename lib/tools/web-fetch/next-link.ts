import { Parser } from 'htmlparser2';

const NEXT_RELATION_PATTERN = /(^|\s)next(\s|$)/i;

/**
 * Returns the URL of the first `link` or `a` element with `rel="next"`. The extracted text omits it, since it is in the
 * head or the navigation.
 */
export function findNextPageUrl(html: string, pageUrl: string): string | undefined {
  let baseHref: string | undefined;
  let nextHref: string | undefined;
  const parser = new Parser({
    onopentag(name, { href, rel = '' }) {
      if (name === 'base') baseHref ??= href;
      if ((name !== 'a' && name !== 'link') || !NEXT_RELATION_PATTERN.test(rel)) return;
      // The last page's button is often disabled with `href="#"`.
      if (href && !href.startsWith('#')) nextHref ??= href;
    },
  });
  parser.end(html);
  const nextUrl = nextHref && URL.parse(nextHref, URL.parse(baseHref ?? '', pageUrl)?.href);
  return nextUrl && /^https?:$/.test(nextUrl.protocol) && nextUrl.href !== pageUrl ? nextUrl.href : undefined;
}
