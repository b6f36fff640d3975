import type { LookupFunction } from 'node:net';
import { Agent, type Dispatcher, type RequestInit, fetch as undiciFetch } from 'undici';
import { ToolError } from '../tool-runner.ts';
import { assertPublicLiteral, createGuardedLookup } from './address.ts';
import { isSafeMethod } from './method.ts';

/** No connection to the host could be established, so nothing was sent. */
export class ConnectionError extends ToolError {}

export interface FetchGuardOptions {
  allowPrivate?: boolean;
  lookup: LookupFunction;
  /** The request has side effects even if its HTTP method is safe. */
  isWrite?: boolean;
}

const agents = new WeakMap<LookupFunction, Map<string, Agent>>();

/**
 * Connections are pooled per `lookup` and `allowPrivate`, and only for reads: a server may close an idle connection
 * just as a write is sent on it, which would leave the outcome unknown.
 */
function getAgent({ lookup, allowPrivate = false }: FetchGuardOptions, canReuseConnection: boolean): Agent {
  return agents.getOrInsert(lookup, new Map()).getOrInsertComputed(
    `${allowPrivate} ${canReuseConnection}`,
    () =>
      new Agent({
        connect: { lookup: createGuardedLookup(lookup, allowPrivate) },
        pipelining: canReuseConnection ? 1 : 0,
        // An HTTP/2 session is reused regardless of `pipelining`.
        allowH2: false,
        // These are disabled, since the tool's timeout applies.
        headersTimeout: 0,
        bodyTimeout: 0,
      }),
  );
}

/** Calls `callback` when a request has a connection, just before its first byte is written. */
function createSendInterceptor(callback: () => void): Dispatcher.DispatcherComposeInterceptor {
  return (dispatch) => (options, handler) => {
    const originalOnRequestStart = handler.onRequestStart?.bind(handler);
    handler.onRequestStart = (controller, context) => {
      callback();
      originalOnRequestStart?.(controller, context);
    };
    return dispatch(options, handler);
  };
}

/** Returns the message of the innermost cause, since `fetch` itself reports only "fetch failed" or "terminated". */
export function getRootCauseMessage(error: unknown): string {
  const { message, code, cause } = error as NodeJS.ErrnoException;
  return cause ? getRootCauseMessage(cause) : (message || code || String(error)).trim();
}

/**
 * Creates a `fetch` for URLs that validates the address on connect and follows no redirects. It rejects with a {@link
 * ToolError} only if nothing was sent.
 */
export function createGuardedFetch(guardOptions: FetchGuardOptions): typeof fetch {
  const sendRequest = async (
    target: string | URL,
    init: RequestInit = {},
    canReuseConnection = !guardOptions.isWrite && isSafeMethod(init.method ?? 'GET'),
  ): Promise<unknown> => {
    const url = new URL(target);
    if (!/^https?:$/.test(url.protocol)) throw new ToolError('Only http and https URLs can be reached.');
    if (url.username || url.password) throw new ToolError('A URL cannot contain a user name or password.');
    assertPublicLiteral(url.hostname, guardOptions.allowPrivate);

    let isSent = false;
    const dispatcher = getAgent(guardOptions, canReuseConnection).compose(
      createSendInterceptor(() => {
        isSent = true;
      }),
    );
    try {
      return await undiciFetch(url, { ...init, redirect: 'manual', dispatcher });
    } catch (error) {
      if (init.signal?.aborted) throw error;
      // The pooled connection may have been stale, and a read is safe to resend on a new one.
      if (isSent && canReuseConnection) return sendRequest(url, init, false);
      const { cause } = error as Error;
      if (isSent) throw new Error(`The connection to ${url.host} was lost: ${getRootCauseMessage(error)}`, { cause });
      throw cause instanceof ToolError
        ? cause
        : new ConnectionError(`Could not reach ${url.host}: ${getRootCauseMessage(error)}`);
    }
  };
  return sendRequest as typeof fetch;
}
