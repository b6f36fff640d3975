import { setTimeout as delay } from 'node:timers/promises';
import { type FetchLike, isJSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { type Json, parseJson } from '../../core/util/json.ts';
import { MAX_RESULT_BYTES } from '../tool-runner.ts';
import { UNSPECIFIED_ERROR_CODE } from './errors.ts';
import { interceptResponse, type RpcExchange } from './responses.ts';
import { subscribeToServerRequests } from './server-requests.ts';

const CLOSE_TIMEOUT_MS = 2000;

type SendFunction = StreamableHTTPClientTransport['send'];

/** The SDK's transport, for one request at a time. It retains the original result, and detects a lost response. */
export class McpTransport extends StreamableHTTPClientTransport {
  readonly #notifications: Promise<void>[] = [];
  #exchange: RpcExchange | undefined;

  /** `streamFetch` opens the session's GET stream, whose size must not count toward the limit of `fetch`. */
  constructor(url: URL, headers: Headers, fetch: FetchLike, streamFetch: FetchLike) {
    super(url, { requestInit: { headers }, fetch: (target, init) => this.#fetch(fetch, streamFetch, target, init) });
  }

  /** The server's original result for the last request. */
  get lastResult(): Json {
    return this.#exchange?.result ?? null;
  }

  override send(...[message, options]: Parameters<SendFunction>): Promise<void> {
    if (!isJSONRPCRequest(message)) {
      // A server that rejects a notification may still serve requests.
      const sendPromise = super.send(message, options).catch(() => {});
      this.#notifications.push(sendPromise);
      return sendPromise;
    }
    this.#exchange = { request: message };
    // Without this error, the client would wait until its deadline. It ignores the error if the response arrived.
    const error = { code: UNSPECIFIED_ERROR_CODE, message: 'the connection ended without a response' };
    const onRequestStreamEnd = (): void => {
      this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
      options?.onRequestStreamEnd?.();
    };
    return super.send(message, { ...options, onRequestStreamEnd });
  }

  /** Waits for pending notifications, such as a cancellation, and ends the session. Errors do not affect the call. */
  async closeSession(): Promise<void> {
    const terminationPromise = Promise.all(this.#notifications).then(() => this.terminateSession());
    await Promise.race([terminationPromise.catch(() => {}), delay(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
    await this.close();
  }

  async #fetch(fetch: FetchLike, streamFetch: FetchLike, ...[url, init]: Parameters<FetchLike>): Promise<Response> {
    const exchange = this.#exchange;
    const isResumption = new Headers(init?.headers).has('last-event-id');
    // The SDK's own GET stream is not opened, since the SDK does not wait for it before a call.
    if (init?.method === 'GET' && !isResumption) return new Response(null, { status: 405 });
    const isRequest = typeof init?.body === 'string' && isJSONRPCRequest(parseJson(init.body));
    // Without a session ID, a server cannot associate a second connection with the call.
    if (isRequest && exchange?.request.method === 'tools/call' && this.sessionId)
      await subscribeToServerRequests(streamFetch, url, init, (request) => this.onmessage?.(request));
    const response = await fetch(url, init);
    if (!response.ok) return response;
    if (exchange && (isRequest || isResumption)) return interceptResponse(response, exchange);
    await response.body?.cancel();
    return new Response(null, { status: 202 });
  }
}

/** Wraps `fetch` to abort `sizeLimitController` once its responses total more than `MAX_RESULT_BYTES`. */
export function createBoundedFetch(fetch: FetchLike, sizeLimitController: AbortController): FetchLike {
  let byteCount = 0;
  const countBytes = (chunk: Uint8Array, stream: TransformStreamDefaultController<Uint8Array>): void => {
    byteCount += chunk.length;
    if (byteCount > MAX_RESULT_BYTES)
      sizeLimitController.abort(new Error(`its response is over ${MAX_RESULT_BYTES / 2 ** 20} MB`));
    sizeLimitController.signal.throwIfAborted();
    stream.enqueue(chunk);
  };
  return async (url, init) => {
    const response = await fetch(url, init);
    return new Response(response.body?.pipeThrough(new TransformStream({ transform: countBytes })), response);
  };
}
