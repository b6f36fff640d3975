import { setTimeout as delay } from 'node:timers/promises';
import { type FetchLike, isJSONRPCRequest, type JSONRPCRequest } from '@modelcontextprotocol/client';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { tryParseJson } from '../../core/util/json.ts';

/** Some servers send no response headers until their first event. */
const OPEN_TIMEOUT_MS = 500;
const PING_TIMEOUT_MS = 1000;
const PING_BODY = '{"jsonrpc":"2.0","id":"concurrency-probe","method":"ping"}';

/**
 * Opens the session's GET stream, and passes each of the server's requests to `onRequest`, since a tool may await the
 * response to one, such as `ping`. Resolves once the stream is open, as a server discards any earlier request. The
 * stream is optional, so its errors are ignored. `init` is the call's POST request, whose signal closes the stream.
 */
export async function subscribeToServerRequests(
  fetch: FetchLike,
  url: string | URL,
  init: RequestInit | undefined,
  onRequest: (request: JSONRPCRequest) => void,
): Promise<void> {
  const headers = new Headers(init?.headers);
  headers.set('accept', 'text/event-stream');
  headers.delete('content-type');
  const controller = new AbortController();
  const signal = init?.signal ? AbortSignal.any([init.signal, controller.signal]) : controller.signal;
  const responsePromise = fetch(url, { headers, signal });
  const readRequests = async ({ body }: Response): Promise<void> => {
    const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    for await (const { data } of events ?? []) {
      const message = tryParseJson(data);
      if (isJSONRPCRequest(message)) onRequest(message);
    }
  };
  responsePromise.then(readRequests).catch(() => {});
  const response = await waitForResponse(responsePromise, OPEN_TIMEOUT_MS);
  if (response && !response.ok) return;
  // A server that serves one connection at a time cannot receive the call while the stream is open.
  const pingPromise = fetch(url, { ...init, body: PING_BODY, signal });
  pingPromise.then((pingResponse) => pingResponse.arrayBuffer()).catch(() => {});
  if (!(await waitForResponse(pingPromise, PING_TIMEOUT_MS))) controller.abort();
}

/** Resolves to undefined if the request fails, or has no response headers after `timeoutMs`. */
function waitForResponse(responsePromise: Promise<Response>, timeoutMs: number): Promise<Response | undefined> {
  return Promise.race([responsePromise.catch(() => undefined), delay(timeoutMs, undefined, { ref: false })]);
}
