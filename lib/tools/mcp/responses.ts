import { SUPPORTED_PROTOCOL_VERSIONS } from '@modelcontextprotocol/client';
import { createParser } from 'eventsource-parser';
import { isObject, type Json, type JsonObject, stringifyJson, toText } from '../../core/util/json.ts';
import { parseLenientJson } from '../network/lenient-json.ts';
import { InvalidResponseError, UNSPECIFIED_ERROR_CODE } from './errors.ts';

/**
 * One request and its result. The SDK rounds large integers and rejects an entire response for one invalid field, so it
 * receives a minimal valid response, and the runner reads the server's original result from `result`.
 */
export interface RpcExchange {
  request: { id: string | number; method: string; params?: Record<string, unknown> };
  result?: Json;
}

/** The fields that the SDK requires in the result of any request that the runner sends. */
export const MINIMAL_RESULT = {
  resultType: 'complete',
  ttlMs: 0,
  cacheScope: 'private' as const,
  capabilities: { tools: {} },
  serverInfo: { name: '', version: '' },
  tools: [],
  content: [],
  contents: [],
};

/** Stores the result from a 2xx `response` in `exchange`, and returns the response to pass to the SDK. */
export async function interceptResponse(response: Response, exchange: RpcExchange): Promise<Response> {
  const contentType = response.headers.get('content-type') ?? 'none';
  if (/^text\/event-stream/i.test(contentType)) {
    const events = response.body?.pipeThrough(new TextDecoderStream()).pipeThrough(interceptEvents(exchange));
    return new Response(events?.pipeThrough(new TextEncoderStream()), response);
  }
  const rpcResponse = parseBody(await response.text()).find((message) => isResponseTo(exchange, message));
  if (!rpcResponse) {
    throw new InvalidResponseError(
      `the response (HTTP ${response.status}, type ${contentType}) has no JSON-RPC response`,
    );
  }
  const headers = new Headers(response.headers);
  headers.set('content-type', 'application/json');
  return new Response(replaceResponse(rpcResponse, exchange), { headers });
}

function interceptEvents(exchange: RpcExchange): TransformStream<string, string> {
  let output: TransformStreamDefaultController<string>;
  const emitMessage = (message: Json): void => {
    const text = isResponseTo(exchange, message) ? replaceResponse(message, exchange) : stringifyJson(message);
    output.enqueue(`data: ${text}\n\n`);
  };
  const parser = createParser({
    onRetry: (delayMs) => output.enqueue(`retry: ${delayMs}\n\n`),
    onEvent({ id, data }) {
      const parsedData = data.trim() ? parseLenientJson(data) : [];
      // The event may have been truncated, and resuming after its id would skip it.
      if (parsedData === undefined) return;
      if (id) output.enqueue(`id: ${id}\ndata:\n\n`);
      [parsedData].flat().forEach(emitMessage);
    },
  });
  let isJsonBody: boolean | undefined;
  let jsonBody = '';
  return new TransformStream({
    start(controller) {
      output = controller;
    },
    transform(chunk) {
      // Some servers label a plain JSON response as an event stream.
      isJsonBody ??= /^\s*[[{]/.test(chunk);
      if (isJsonBody) jsonBody += chunk;
      else parser.feed(chunk);
    },
    flush() {
      // Some servers omit the blank line that ends the last event.
      parser.feed('\n\n');
      parseBody(jsonBody).forEach(emitMessage);
    },
  });
}

/** Parses the messages in `body`: JSON, or else JSON Lines or an event stream with a wrong media type. */
function parseBody(body: string): Json[] {
  const messages = parseLenientJson(body);
  if (messages !== undefined) return [messages].flat();
  const lines = body.split('\n').filter((line) => line.includes('"jsonrpc"'));
  return lines.flatMap((line) => parseLenientJson(line.replace(/^data:/, '')) ?? []);
}

/** A message without an id matches, since each request has its own HTTP response. */
function isResponseTo({ request }: RpcExchange, message: Json | undefined): message is JsonObject {
  if (!isObject(message) || !('result' in message || message.error)) return false;
  return toText(message.id ?? request.id) === String(request.id);
}

/**
 * A server that serializes every field sends an empty `error`, such as `{ code: 0, message: '' }`, together with a
 * result.
 */
function isFailure(result: Json, error: Json): boolean {
  return Boolean(error) && (result === null || !isObject(error) || Object.values(error).some(Boolean));
}

function replaceResponse({ result = null, error = null }: JsonObject, exchange: RpcExchange): string {
  const { id, params } = exchange.request;
  if (isFailure(result, error)) {
    const { code, message, data } = isObject(error) ? error : ({} as JsonObject);
    const validCode = Number.isSafeInteger(code) ? code : UNSPECIFIED_ERROR_CODE;
    return stringifyJson({ jsonrpc: '2.0', id, error: { code: validCode, message: toText(message ?? error), data } });
  }
  exchange.result = result;
  const { protocolVersion, supportedVersions, instructions } = isObject(result) ? result : ({} as JsonObject);
  const handshake = {
    // If the server returns an unknown revision, the client uses the proposed one, which the server can still reject.
    protocolVersion:
      SUPPORTED_PROTOCOL_VERSIONS.find((version) => version === protocolVersion) ?? params?.protocolVersion,
    supportedVersions,
    instructions: typeof instructions === 'string' ? instructions : undefined,
  };
  return stringifyJson({ jsonrpc: '2.0', id, result: { ...MINIMAL_RESULT, ...handshake } });
}
