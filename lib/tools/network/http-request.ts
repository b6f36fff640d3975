import { type CallContext, ToolError } from '../tool-runner.ts';
import { createGuardedFetch } from './fetch.ts';
import { isRejectionStatus } from './rejection.ts';
import { getBodyExcerpt, readBytes, toResponseBody } from './response-body.ts';
import { getUrlHeader, readResponseMetadata, removeCredentials } from './response-metadata.ts';

const MAX_REDIRECTS = 5;
const MAX_ERROR_BODY_BYTES = 64 * 1024;
/** Many servers use these to redirect to the result of a completed request. Other redirects repeat the request. */
const SEE_OTHER_STATUSES = [302, 303];
const REDIRECT_STATUSES = [301, 307, 308, ...SEE_OTHER_STATUSES];
const DEFAULT_HEADERS = { 'user-agent': 'stepagent' };

export interface HttpRequest {
  method: string;
  url: URL;
  /** Header names are in lower case. */
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** The credentials in the request, in every encoding in which they appear. */
  secrets?: string[];
}

export interface RequestPolicy {
  allowPrivate?: boolean;
  followRedirects?: boolean;
  /** Throws if `url` must not be requested. It is called for the initial URL and for each redirect. */
  checkUrl?(url: URL): void;
}

function buildRedirectRequest(request: HttpRequest, status: number, location: string): HttpRequest {
  if (!URL.canParse(location, request.url.href)) throw new ToolError(`HTTP ${status} redirects to an invalid URL.`);
  const url = new URL(location, request.url);
  const isChangedToGet = SEE_OTHER_STATUSES.includes(status) && request.method !== 'HEAD';
  const { 'content-type': _, ...headers } = request.headers ?? {};
  const nextRequest = isChangedToGet ? { url, method: 'GET', headers, secrets: request.secrets } : { ...request, url };
  if (url.origin === request.url.origin) return nextRequest;
  if ('body' in nextRequest && nextRequest.body !== undefined) {
    throw new ToolError(`HTTP ${status} redirects to ${url.origin}, and a body is never forwarded to another origin.`);
  }
  if (request.secrets?.some((secret) => `${url.pathname}${url.search}`.includes(secret))) {
    throw new ToolError(`HTTP ${status} would send a credential to ${url.origin}, so it was not followed.`);
  }
  return { ...nextRequest, headers: {} };
}

async function readHttpError(response: Response, { secrets }: HttpRequest): Promise<Error> {
  // The status is reported even if the body cannot be read.
  const body = await readBytes(response, MAX_ERROR_BODY_BYTES).then(
    (bytes) => getBodyExcerpt(toResponseBody(response, bytes).text ?? '(binary content)', secrets),
    () => '',
  );
  const retryAfter = response.headers.get('retry-after');
  const heading =
    `HTTP ${response.status} ${response.statusText}`.trim() + (retryAfter ? ` (Retry-After: ${retryAfter})` : '');
  const message = body ? `${heading}: ${body}` : heading;
  const errorCode = response.headers.get('x-amzn-errortype')?.split(':')[0] ?? /<Code>(\w+)</.exec(body)?.[1];
  return isRejectionStatus(response.status, errorCode) ? new ToolError(message) : new Error(message);
}

/** Returns the 2xx response with its body unread. Throws {@link ToolError} only if the request definitely failed. */
export async function sendHttpRequest(
  initialRequest: HttpRequest,
  policy: RequestPolicy,
  { lookup, signal, write: writeHandle }: Pick<CallContext, 'lookup' | 'signal' | 'write'>,
): Promise<Response> {
  const fetch = createGuardedFetch({ allowPrivate: policy.allowPrivate, isWrite: writeHandle !== undefined, lookup });
  let request = initialRequest;
  let mayHaveWritten = false;
  try {
    for (let redirectCount = 0; ; redirectCount++) {
      const { url, method, headers, body } = request;
      policy.checkUrl?.(url);
      const response = await fetch(url, { method, headers: { ...DEFAULT_HEADERS, ...headers }, body, signal });
      const { status } = response;
      if (response.ok) {
        writeHandle?.confirm({ status, ...readResponseMetadata(response, request.secrets) });
        return response;
      }
      const location = getUrlHeader(response.headers, 'location');
      if (!location || !REDIRECT_STATUSES.includes(status)) throw await readHttpError(response, request);

      mayHaveWritten ||= writeHandle !== undefined && !isRejectionStatus(status);
      await response.body?.cancel();
      if (!policy.followRedirects) {
        // After a write, the query string of a 303 may be the only identifier of the created resource.
        const target =
          writeHandle && status === 303 ? removeCredentials(location, request.secrets) : location.split('?')[0];
        throw new ToolError(`HTTP ${status} redirects to ${target}, and redirects are not followed.`);
      }
      if (redirectCount === MAX_REDIRECTS) throw new ToolError(`Exceeded the limit of ${MAX_REDIRECTS} redirects.`);
      if (writeHandle && status === 301) {
        throw new ToolError(
          `HTTP 301 redirects to ${location.split('?')[0]}, and a write is not sent again after a 301.`,
        );
      }
      request = buildRedirectRequest(request, status, location);
    }
  } catch (error) {
    if (!mayHaveWritten || !(error instanceof ToolError)) throw error;
    throw new Error(`The server responded with a redirect, which may follow a write. ${error.message}`);
  }
}
