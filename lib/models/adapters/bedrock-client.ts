import { connect } from 'node:http2';
import { Readable } from 'node:stream';
import {
  BedrockRuntimeClient,
  type BedrockRuntimeClientConfig,
  type ConverseCommand,
} from '@aws-sdk/client-bedrock-runtime';
import { NodeHttp2Handler, type NodeHttpHandler } from '@smithy/node-http-handler';
import { LRUCache } from 'lru-cache';
import type { ModelConfig } from '../../core/manifest/model.ts';
import { StepagentError } from '../../core/util/errors.ts';
import type { Json } from '../../core/util/json.ts';
import { getIdleTimer } from '../idle-timer.ts';
import { parseArn } from '../model-id.ts';
import { monitorBody, peekBody, readJson } from './response-body.ts';
import { createUnpooledHandler } from './unpooled-handler.ts';

type BedrockClient = Pick<BedrockRuntimeClient, 'send'>;
type RequestHandler = Pick<NodeHttpHandler, 'handle'>;

/**
 * Thrown when a server responds to ConverseStream with the JSON `body` of Converse, which the SDK cannot read as a
 * stream.
 */
export class UnstreamedReplyError extends StepagentError {
  override readonly name = 'UnstreamedReplyError';
  readonly code = 'unstreamed_reply';
  readonly body: Json;

  constructor(body: Json) {
    super('The response is not a stream');
    this.body = body;
  }
}

const http1Handler = addResponseLimits(createUnpooledHandler());
const http2Handler = addResponseLimits(new NodeHttp2Handler({ disableConcurrentStreams: true }));

const cleartextHandlers = new Map<string, RequestHandler>();

/** Uses HTTP/1.1, except for a local server without TLS that supports HTTP/2, which may be its only protocol. */
const requestHandler: RequestHandler = {
  async handle(request, options) {
    if (request.protocol !== 'http:') return http1Handler.handle(request, options);
    const origin = `http://${request.hostname}:${request.port ?? 80}`;
    const handler =
      cleartextHandlers.get(origin) ??
      ((await supportsHttp2(origin, options?.abortSignal as AbortSignal)) ? http2Handler : http1Handler);
    // The handler is cached only after a response, since probing an unreachable server cannot detect its protocol.
    cleartextHandlers.delete(origin);
    const result = await handler.handle(request, options);
    cleartextHandlers.set(origin, handler);
    return result;
  },
};

const SCRIPTED_CLIENT_CONFIG = {
  region: 'us-east-1',
  credentials: { accessKeyId: 'scripted', secretAccessKey: 'scripted' },
  authSchemePreference: ['sigv4'],
  requestHandler: http1Handler,
};

/** Clients are reused because each caches its resolved credentials. */
const clients = new LRUCache<string, BedrockRuntimeClient>({ max: 64 });

export function getBedrockClient({ name, baseUrl }: ModelConfig, scriptedUrl?: string): BedrockClient {
  if (scriptedUrl) return getScriptedClient(new URL(scriptedUrl));
  const region = parseArn(name)?.region || undefined;
  return getCachedClient(`${region} ${baseUrl}`, { endpoint: baseUrl, region, requestHandler });
}

function getCachedClient(key: string, settings: BedrockRuntimeClientConfig): BedrockRuntimeClient {
  const client = clients.get(key) ?? new BedrockRuntimeClient({ ...settings, maxAttempts: 1 });
  clients.set(key, client);
  return client;
}

/** Each scripted run has its own `pathname`, which is added to each request so that the runs share one client. */
function getScriptedClient({ origin, pathname }: URL): BedrockClient {
  const client = getCachedClient(origin, { ...SCRIPTED_CLIENT_CONFIG, endpoint: origin });
  const sendCommand = (command: ConverseCommand, options: object): Promise<unknown> => {
    command.middlewareStack.add(
      (next) => (args) => {
        const request = args.request as { path: string };
        request.path = pathname.replace(/\/$/, '') + request.path;
        return next(args);
      },
      { step: 'build' },
    );
    return client.send(command, options);
  };
  return { send: sendCommand as BedrockClient['send'] };
}

function addResponseLimits(handler: RequestHandler): RequestHandler {
  return {
    async handle(request, options) {
      const { response } = await handler.handle(request, options);
      let body: AsyncIterable<Uint8Array> = monitorBody(response.body, getIdleTimer());
      // Some credential providers send their own requests through this handler.
      if (response.statusCode < 300 && request.path.includes('/model/')) {
        const { isJson, chunks } = await peekBody(body);
        if (isJson && request.path.endsWith('/converse-stream')) throw new UnstreamedReplyError(await readJson(chunks));
        body = chunks;
      }
      response.body = Readable.from(body, { objectMode: false });
      return { response };
    },
  };
}

async function supportsHttp2(origin: string, signal: AbortSignal): Promise<boolean> {
  const session = connect(origin);
  const destroySession = (): void => session.destroy();
  signal.addEventListener('abort', destroySession);
  const isSupported = await new Promise<boolean>((resolve) => {
    session.on('remoteSettings', () => resolve(true));
    session.on('error', () => resolve(false));
    session.on('close', () => resolve(false));
  });
  signal.removeEventListener('abort', destroySession);
  session.destroy();
  return isSupported;
}
