import { unescape as percentDecode } from 'node:querystring';
import LinkHeader from 'http-link-header';
import { isCredentialName } from '../http/patterns.ts';
import type { HttpResponseBody } from './response-body.ts';

/** These headers identify the resource that a write created, or the URL that reports its progress. */
const RESOURCE_HEADER_PATTERN =
  /^(operation-location|azure-asyncoperation|odata-entityid|x-(restli|message|resource|entity|object|created)-id)$/;
/** These headers contain a cursor, page number or total. `per-page` is excluded, since it does not imply more pages. */
const PAGINATION_HEADER_PATTERN =
  /(^|-)(next(-?(page|cursor|token|offset|marker|range|link|url))*|cursor|(page|continuation)-?token|continuation(-\w+)?|has-?more|total(-?(count|pages|items|records|results))?|page-?count|pagination(-[\w-]+)?)$|^(content-range|sforce-locator)$/;
/** The query parameters that make a URL a credential, in addition to those that `isCredentialName` matches. */
const SIGNATURE_PARAMETER_PATTERN = /^(sig|(x-(amz|goog)-)?(signature|credential|security-token)|client_secret)$/i;

/** The information outside the body of a 2xx response that a caller needs to interpret it correctly. */
export type ResponseMetadata = {
  location?: string;
  /** The absolute URL of the `Link` with `rel="next"`. */
  nextPage?: string;
  headers?: Record<string, string>;
  warning?: string;
};

/** `secrets` are the request's credentials. They are removed from URLs, as are credentials that the server added. */
export function readResponseMetadata({ headers, status, url }: Response, secrets: string[] = []): ResponseMetadata {
  const location = getUrlHeader(headers, 'location');
  const nextLink = findNextLink(getUrlHeader(headers, 'link') ?? '');
  const nextPage = nextLink ? URL.parse(nextLink, url) : null;
  // With any other status, `Content-Location` only repeats what was requested.
  const isResourceHeader = (name: string): boolean =>
    RESOURCE_HEADER_PATTERN.test(name) || (name === 'content-location' && (status === 201 || status === 202));
  const entries = [...headers]
    .filter(([name, value]) => value && (isResourceHeader(name) || PAGINATION_HEADER_PATTERN.test(name)))
    .filter(([name]) => !/rate-?limit|quota/.test(name))
    .map(([name, value]) => [name, removeCredentials(value, secrets)]);
  return {
    ...(location && { location: removeCredentials(location, secrets) }),
    ...(nextPage && { nextPage: removeCredentials(nextPage.href, secrets) }),
    ...(entries.length > 0 && { headers: Object.fromEntries(entries) }),
  };
}

/** Percent-encodes the raw UTF-8 bytes of a URL header, as a browser does. `headers` has one character per byte. */
export function getUrlHeader(headers: Headers, name: string): string | undefined {
  return headers.get(name)?.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function describeInvalidBytes({ hasInvalidBytes }: HttpResponseBody): ResponseMetadata {
  const warning = "Some bytes are not valid in the response's charset, which is UTF-8 unless declared. Each is \ufffd.";
  return hasInvalidBytes ? { warning } : {};
}

function findNextLink(header: string): string | undefined {
  try {
    // Sentry sends a next link on its last page too, and marks it `results="false"`.
    return LinkHeader.parse(header)
      .rel('next')
      .find(({ results }) => results !== 'false')?.uri;
  } catch {
    // Fall back to a regular expression, so that one malformed link does not hide the `rel="next"` link.
    return /<([^<>]*)>[^<]*?rel="?next\b/i.exec(header)?.[1];
  }
}

/** Edits `url` as a string, since it may be relative and a cursor must keep its exact encoding. */
export function removeCredentials(url: string, secrets: string[] = []): string {
  const isCredential = (pair: string): boolean => {
    const [name = '', value = ''] = pair.split(/=(.*)/).map((part) => percentDecode(part));
    // A plain `token` is often a pagination cursor. If the request sent it as a credential, it is in `secrets`.
    const hasCredentialName =
      SIGNATURE_PARAMETER_PATTERN.test(name) || (isCredentialName(name) && !/^token$/i.test(name));
    return hasCredentialName || secrets.includes(value);
  };
  return url.replace(/^((?:https?:)?\/\/)[^/?#]*@/i, '$1').replace(/([?#])([^#]+)/g, (_, delimiter, query: string) => {
    const pairs = query.split('&').filter((pair) => !isCredential(pair));
    return pairs.length > 0 ? delimiter + pairs.join('&') : '';
  });
}
