import { addAbortListener } from 'node:events';
import {
  Client,
  type ConnectOptions,
  type FetchLike,
  type ProtocolEra,
  type RequestOptions,
  type StandardSchemaV1,
  type Tool,
} from '@modelcontextprotocol/client';
import type { SecretRef } from '../../core/manifest/requirements.ts';
import type { TextTemplate } from '../../core/manifest/template.ts';
import { renderEmbeddedText } from '../../core/templates/render-arguments.ts';
import { type Json, type JsonObject, toRawJson } from '../../core/util/json.ts';
import { buildAuthHeaders, type HttpAuth, readSecret, readSecretUrl } from '../network/auth.ts';
import { createGuardedFetch } from '../network/fetch.ts';
import { type ConnectContext, ToolError } from '../tool-runner.ts';
import { listBigintHeaders } from './definitions.ts';
import { describeError, isTransient } from './errors.ts';
import { MINIMAL_RESULT } from './responses.ts';
import { createBoundedFetch, McpTransport } from './transport.ts';

export interface McpServer {
  /** The tool's key in the agent file. Errors use it, since the URL may be secret. */
  name: string;
  url: string | SecretRef;
  auth?: HttpAuth;
  headers: Record<string, TextTemplate | SecretRef>;
  allowPrivate?: boolean;
  /** Set by discovery, so that a call skips the version probe. */
  era?: ProtocolEra;
}

export type ToolSignature = Pick<Tool, 'name' | 'inputSchema'>;

/** Requests resolve to the server's original result, unvalidated. */
export interface McpSession extends AsyncDisposable {
  era?: ProtocolEra;
  instructions?: string;
  request(method: string, params: JsonObject): Promise<Json>;
  callTool(tool: ToolSignature, params: JsonObject): Promise<Json>;
  /** Returns the reason that a request failed, as a clause. */
  describeError(error: unknown): string;
}

export interface SessionOptions {
  /** The timeout of `server/discover`, after which the client tries `initialize`. */
  probeTimeoutMs?: number;
  onResponse?(response: Response): void;
}

/** The abort signal enforces the deadline, so this disables the SDK's default timeout of 60 seconds. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

const ANY_RESULT_SCHEMA: StandardSchemaV1 = {
  '~standard': { version: 1, vendor: 'stepagent', validate: (value) => ({ value }) },
};

const KNOWN_ERAS: Record<ProtocolEra, ConnectOptions['prior']> = {
  legacy: { kind: 'legacy' },
  modern: { kind: 'modern', discover: { ...MINIMAL_RESULT, supportedVersions: ['2026-07-28'] } },
};

/** Each listing and each call opens a separate session, so that no state is shared between calls or callers. */
export async function openSession(
  server: McpServer,
  context: ConnectContext,
  { probeTimeoutMs, onResponse }: SessionOptions = {},
): Promise<McpSession> {
  const { url, allowPrivate, era } = server;
  const sizeLimitController = new AbortController();
  const signal = AbortSignal.any([context.signal, sizeLimitController.signal]);
  const options = { signal, timeout: MAX_TIMEOUT_MS };
  const describeFailure = (error: unknown): string => describeError(signal.aborted ? signal.reason : error);
  const guardOptions = { allowPrivate, lookup: context.lookup };
  const boundedFetch = createBoundedFetch(createGuardedFetch(guardOptions), sizeLimitController);
  // `isWrite` disables pooling, since an idle connection blocks a server that serves one connection at a time.
  const streamFetch = createBoundedFetch(createGuardedFetch({ ...guardOptions, isWrite: true }), new AbortController());
  const fetch: FetchLike = async (target, init) => {
    const response = await boundedFetch(target, init);
    onResponse?.(response);
    return response;
  };

  try {
    const endpoint = typeof url === 'string' ? new URL(url) : await readSecretUrl(url, context, allowPrivate);
    const headers = await buildHeaders(server, context);
    const connectWithProtocol = (knownProtocol: ConnectOptions['prior']): Promise<Connection> =>
      connectClient(
        new McpTransport(endpoint, headers, fetch, streamFetch),
        { ...options, prior: knownProtocol },
        probeTimeoutMs,
      );
    const { client, transport } = await connectWithProtocol(era && KNOWN_ERAS[era]).catch((probeError: unknown) => {
      if (era) throw probeError;
      // Older servers and their gateways reject an unknown method with arbitrary errors, so every error causes a
      // fallback to `KNOWN_ERAS.legacy`.
      return connectWithProtocol(KNOWN_ERAS.legacy).catch((error: unknown) => {
        throw isTransient(probeError) && !isTransient(error) ? probeError : error;
      });
    });
    return {
      era: client.getProtocolEra(),
      instructions: client.getInstructions(),
      async request(method, params) {
        await client.request({ method, params: toRawJson(params) }, ANY_RESULT_SCHEMA, options);
        return transport.lastResult;
      },
      async callTool(tool, params) {
        const isModern = client.getProtocolEra() === 'modern';
        const headers = Object.fromEntries(
          isModern ? listBigintHeaders(tool.inputSchema as Json, params.arguments) : [],
        );
        // With `toolDefinition`, the SDK never lists the tools and resends the call.
        await client.callTool({ ...toRawJson(params), name: tool.name }, { ...options, headers, toolDefinition: tool });
        return transport.lastResult;
      },
      describeError: describeFailure,
      [Symbol.asyncDispose]: () => transport.closeSession(),
    };
  } catch (cause) {
    throw new ToolError(`Could not connect to the MCP server "${server.name}": ${describeFailure(cause)}`, { cause });
  }
}

interface Connection {
  client: Client;
  transport: McpTransport;
}

async function connectClient(
  transport: McpTransport,
  options: ConnectOptions & Required<Pick<RequestOptions, 'signal'>>,
  probeTimeoutMs?: number,
): Promise<Connection> {
  const client = new Client(
    { name: 'stepagent', version: '1' },
    { versionNegotiation: { mode: 'auto', probe: { timeoutMs: probeTimeoutMs } }, logger: {} },
  );
  // Parts of the handshake accept no abort signal.
  using _listener = addAbortListener(options.signal, () => void transport.close());
  options.signal.throwIfAborted();
  await client.connect(transport, options);
  return { client, transport };
}

async function buildHeaders({ headers, auth }: McpServer, context: ConnectContext): Promise<Headers> {
  const requestHeaders = new Headers();
  for (const [name, value] of Object.entries(headers)) {
    requestHeaders.set(
      name,
      Array.isArray(value)
        ? renderEmbeddedText(value, context.scope, { name, kind: 'header' })
        : await readSecret(value, context),
    );
  }
  for (const [name, value] of Object.entries(await buildAuthHeaders(auth, context))) requestHeaders.set(name, value);
  return requestHeaders;
}
