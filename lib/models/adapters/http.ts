import { Agent, type RequestInit, Response, fetch as undiciFetch } from 'undici';
import { getIdleTimer } from '../idle-timer.ts';
import { monitorBody } from './response-body.ts';

/**
 * Disables the default timeouts, which abort a request after five idle minutes, since reasoning can take longer.
 * `pipelining: 0` opens a connection for each request, since a pooled one becomes stale while Lambda is frozen. That
 * option applies to HTTP/1.1 only.
 */
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, pipelining: 0, allowH2: false });

export const fetchWithoutTimeout = (async (url: string, init: RequestInit) => {
  const response = await undiciFetch(url, { ...init, dispatcher });
  return response.body ? new Response(monitorBody(response.body, getIdleTimer()), response) : response;
}) as unknown as typeof fetch;

/** Disables SDK retries and timeouts, so only the caller's signal aborts. `timeout` is the maximum timer delay. */
export const CLIENT_OPTIONS = { maxRetries: 0, timeout: 2 ** 31 - 1, fetch: fetchWithoutTimeout };
