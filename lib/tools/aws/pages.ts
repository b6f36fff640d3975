import { isDeepStrictEqual } from 'node:util';
import { isObject, type Json, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import type { AwsEvent, AwsResult } from './protocol.ts';
import { convertSdkOutput, createSizeLimitError, MAX_RESPONSE_BYTES } from './values.ts';

type SdkObject = Record<string, unknown>;

/** Response members that count the items of one page, and are summed when pages are merged. */
const COUNT_MEMBERS = new Set(['Count', 'ScannedCount', 'KeyCount', 'Quantity']);

/** Fetches pages until the last page, `limit`, `paging.maxPages` or the size limit, and merges them. */
export async function readPages(
  fetchPage: (token: SdkObject) => Promise<SdkObject>,
  { paging, limit = Number.POSITIVE_INFINITY, encoding }: AwsEvent,
): Promise<AwsResult> {
  let result: Json = {};
  let token: unknown;
  let byteCount = 0;

  for (let pageCount = 1; ; pageCount++) {
    const output = await fetchPage(paging && token ? { [paging.inputToken]: token } : {});
    const nextToken = paging && extractToken(output, paging.outputToken);
    const page = await convertSdkOutput(output, encoding);
    const isTruncated = truncateLists(page, result, limit);
    byteCount += Buffer.byteLength(stringifyJson(page));
    if (byteCount > MAX_RESPONSE_BYTES) {
      if (pageCount === 1) throw createSizeLimitError();
      return { result, more: describeTruncation('6 MB') };
    }
    result = mergePages(result, page);

    // Some services mark the last page by returning the request's token.
    const isLastPage = !nextToken || isDeepStrictEqual(nextToken, token);
    if (isTruncated || (!isLastPage && getMaxListLength(result) >= limit))
      return { result, more: describeTruncation(`${limit} items`) };
    if (isLastPage) return { result };
    if (pageCount === paging?.maxPages)
      return { result, more: describeTruncation(pageCount === 1 ? '1 page' : `${pageCount} pages`) };
    token = nextToken;
  }
}

function describeTruncation(limit: string): string {
  return `Incomplete: stopped at the limit of ${limit}. Narrow the request to see the rest.`;
}

/** Returns the token at `path`, and deletes the pagination members, which are meaningless in a merged result. */
function extractToken(output: SdkObject, path: string): unknown {
  const keys = path.split('.');
  const name = keys.pop() as string;
  const container = keys.reduce((parent, key) => (parent[key] ?? {}) as SdkObject, output);
  const token = container[name];
  for (const key of [name, 'IsTruncated', 'ContinuationToken']) delete container[key];
  return token;
}

/**
 * Truncates the lists of `page` so that none exceeds `limit` when appended to `mergedPages`. Returns true if any item
 * was removed.
 */
function truncateLists(page: Json, mergedPages: Json | undefined, limit: number): boolean {
  if (Array.isArray(page)) return page.splice(limit - (Array.isArray(mergedPages) ? mergedPages.length : 0)).length > 0;
  if (!isObject(page)) return false;
  const truncationFlags = Object.entries(page).map(([key, value]) =>
    truncateLists(value, isObject(mergedPages) ? mergedPages[key] : undefined, limit),
  );
  return truncationFlags.includes(true);
}

function getMaxListLength(value: Json): number {
  if (Array.isArray(value)) return value.length;
  return isObject(value)
    ? Object.values(value).reduce<number>((maxLength, item) => Math.max(maxLength, getMaxListLength(item)), 0)
    : 0;
}

function mergePages(mergedPages: Json | undefined, page: Json, key = ''): Json {
  if (Array.isArray(mergedPages) && Array.isArray(page)) return mergedPages.concat(page);
  if (typeof mergedPages === 'number' && typeof page === 'number' && COUNT_MEMBERS.has(key)) return mergedPages + page;
  if (!isObject(mergedPages) || !isObject(page)) return page;
  const members = Object.entries(page).map(([name, value]) => [name, mergePages(mergedPages[name], value, name)]);
  return { ...mergedPages, ...(Object.fromEntries(members) as JsonObject) };
}
