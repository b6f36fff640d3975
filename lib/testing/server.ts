import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { LRUCache } from 'lru-cache';
import type { TemplateScope } from '../core/manifest/template.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import { type JsonObject, parseJson } from '../core/util/json.ts';
import { anthropicProtocol } from './protocols/anthropic.ts';
import { bedrockProtocol } from './protocols/bedrock.ts';
import { chatProtocol } from './protocols/chat.ts';
import { createJsonWireResponse, type WireProtocol, type WireResponse } from './protocols/protocol.ts';
import { responsesProtocol } from './protocols/responses.ts';
import { type CallerContext, createResponder } from './responder.ts';
import type { RecordedRequest, Script } from './script.ts';

const PROTOCOLS: WireProtocol[] = [bedrockProtocol, responsesProtocol, chatProtocol, anthropicProtocol];
const MAX_CALLERS = 1000;

/** A running scripted model. */
export interface ScriptedModel {
  /** Bedrock's endpoint (over HTTP/1.1) and Anthropic's base URL. OpenAI's base URL is this plus `/v1`. */
  url: string;
  /**
   * A URL like `url`, whose replies can refer to `scope`. With `tool`, its requests get `script.tools[tool]`.
   * Equal arguments produce the same URL. The 1,000 most recently used URLs remain valid.
   */
  urlFor(caller: { scope: TemplateScope; tool?: string }): string;
  /** Every request received, including rejected ones. */
  requests: RecordedRequest[];
  /** Stops the server, and aborts any pending request. */
  close(): Promise<void>;
}

/** Options for {@link startScriptedModel}. */
export interface ScriptedModelOptions {
  /** `false` leaves `requests` empty, so that memory stays bounded. */
  record?: boolean;
}

/** Serves `script` on a free loopback port, as Bedrock Converse, OpenAI Responses and Chat, and Anthropic Messages. */
export async function startScriptedModel(
  script: Script,
  { record: shouldRecord = true }: ScriptedModelOptions = {},
): Promise<ScriptedModel> {
  const requests: RecordedRequest[] = [];
  const callers = new LRUCache<string, CallerContext>({ max: MAX_CALLERS });
  const respondToRequest = createResponder(script, (request) => {
    if (shouldRecord) requests.push(request);
  });

  async function routeRequest(request: IncomingMessage, signal: AbortSignal): Promise<WireResponse> {
    const [, id, path = ''] = /^(?:\/for\/(\w+))?([^?]*)/.exec(request.url ?? '') ?? [];
    const protocol = PROTOCOLS.find((candidate) => candidate.path.test(path));
    if (!protocol) {
      const message = `The scripted model does not serve ${path}. It supports Converse, Responses, Chat Completions and Messages.`;
      return createJsonWireResponse(404, { message, error: { message } });
    }
    const caller = id ? callers.get(id) : { id: '', scope: {} };
    if (!caller)
      return protocol.buildRejection('The scripted model does not recognize this URL. Get a new one from urlFor().');
    try {
      const body = parseJson<JsonObject>(await text(request));
      return await respondToRequest({ protocol, caller, path, body, headers: request.headers, signal });
    } catch (error) {
      // The status is not retryable, since the same body and script would fail again.
      return protocol.buildRejection(`The scripted model cannot answer. ${(error as Error)?.message ?? error}`);
    }
  }

  const server = createServer(async (request, response) => {
    const disconnectController = new AbortController();
    response.once('close', () => disconnectController.abort());
    const { status, headers, chunks } = await routeRequest(request, disconnectController.signal);
    response.writeHead(status, headers);
    for (const chunk of chunks) response.write(chunk);
    response.end();
  });
  // Closing an idle connection could race a client's next request, which would then fail with a connection reset.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    requests,
    urlFor({ scope, tool }) {
      const id = computeFingerprint({ scope, tool });
      callers.set(id, { id, scope, tool });
      return `${url}/for/${id}`;
    },
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
