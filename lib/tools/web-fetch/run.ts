import { sendHttpRequest } from '../network/http-request.ts';
import { getResultText, readResponseBody, saveResponseBody } from '../network/response-body.ts';
import { describeInvalidBytes, readResponseMetadata, removeCredentials } from '../network/response-metadata.ts';
import { ToolError, type ToolRunner } from '../tool-runner.ts';
import { findNextPageUrl } from './next-link.ts';
import { extractPageText } from './page-text.ts';

/** A parsed page uses many times its source size in memory. */
const MAX_PAGE_BYTES = 5 * 1024 * 1024;

export interface WebFetchConfig {
  /** The allowed host names. `*.example.com` matches every subdomain. */
  allow?: string[];
  allowPrivate?: boolean;
}

function assertHostAllowed({ hostname }: URL, allowedHosts: string[] | undefined): void {
  const host = hostname.replace(/\.$/, '');
  if (
    !allowedHosts ||
    allowedHosts.some((entry) => (entry.startsWith('*.') ? host.endsWith(entry.slice(1)) : host === entry))
  )
    return;
  throw new ToolError(`${host} is not a host that this tool may read. It may read: ${allowedHosts.join(', ')}.`);
}

export const runner: ToolRunner<WebFetchConfig> = {
  async run({ allow: allowedHosts, allowPrivate }, args, context) {
    const requestedUrl = String(args.url);
    if (!URL.canParse(requestedUrl))
      throw new ToolError('url must be an absolute URL, such as https://example.com/page.');
    const response = await sendHttpRequest(
      { method: 'GET', url: new URL(requestedUrl), headers: { accept: 'text/html, */*;q=0.8' } },
      { allowPrivate, followRedirects: true, checkUrl: (url) => assertHostAllowed(url, allowedHosts) },
      context,
    );
    const { url } = response;
    const responseBody = await readResponseBody(response);
    const metadata = { ...readResponseMetadata(response), ...describeInvalidBytes(responseBody) };
    context.recordResponseMetadata(metadata);
    const text = getResultText(responseBody, context);
    if (text === undefined) return { url, ...(await saveResponseBody(responseBody, context)) };
    if (responseBody.isHtml && responseBody.bytes.length > MAX_PAGE_BYTES) {
      throw new ToolError(`The page is larger than the limit of ${MAX_PAGE_BYTES / 2 ** 20} MB.`);
    }
    const page = responseBody.isHtml ? extractPageText(text, url) : { text };
    const nextPage = responseBody.isHtml && findNextPageUrl(text, url);
    if (nextPage) context.recordResponseMetadata({ nextPage: removeCredentials(nextPage), ...metadata });
    return page.text ? { url, ...page } : { url, ...page, note: 'The page has no text. It may need JavaScript.' };
  },
};
