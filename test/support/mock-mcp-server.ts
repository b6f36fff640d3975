import { lookup } from 'node:dns';
import { parseJson, stringifyJson } from '../../lib/core/util/json.ts';
import { runner } from '../../lib/tools/mcp/run.ts';
import { startHttpServer } from './server.ts';

export const createTool = (name, fields = {}) => ({ name, inputSchema: { type: 'object' }, ...fields });
export const createTextBlock = (text) => ({ type: 'text', text });

const HANDSHAKES = {
  legacy: {
    initialize: {
      result: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'x', version: '1' } },
    },
  },
  modern: { 'server/discover': { result: { supportedVersions: ['2026-07-28'], capabilities: { tools: {} } } } },
};

/**
 * Starts a server with the tool `act`. `replies` maps a method to its JSON-RPC response fields, or to a function
 * `(message, response, requestCount)` that returns them or ends the response itself.
 */
export async function startMcpServer(replies = {}, { era = 'legacy', isStreamed = false } = {}) {
  const handlers = {
    ...HANDSHAKES[era],
    'tools/list': { result: { tools: [createTool('act')] } },
    'tools/call': { result: { content: [createTextBlock('done')] } },
    ...replies,
  };
  const listReceivedMessages = (method) =>
    requests.map(({ body }) => parseJson(body || '{}')).filter((message) => message.method === method);
  const { url, requests } = await startHttpServer(({ body }, response) => {
    const message = parseJson(body || '{}');
    const handler = handlers[message.method];
    if (!handler && message.id === undefined) return response.writeHead(202).end();
    const reply =
      typeof handler === 'function'
        ? handler(message, response, listReceivedMessages(message.method).length)
        : (handler ?? { error: { code: -32601, message: 'Method not found' } });
    if (reply === undefined || reply === response) return undefined;
    const text = stringifyJson({ jsonrpc: '2.0', id: message.id, ...reply });
    response.setHeader('content-type', isStreamed ? 'text/event-stream' : 'application/json');
    return response.end(isStreamed ? `event: message\ndata: ${text}\n\n` : text);
  });

  const config = { name: 'srv', url, headers: {}, fixed: [], allowPrivate: true };
  const context = {
    signal: new AbortController().signal,
    lookup,
    recordResponseMetadata: () => {},
    saveFile: async ({ name, mediaType, bytes }) => ({ file: 'file_1', name, mediaType, bytes: bytes.length }),
  };
  const discoverTools = (overrides = {}) => runner.discoverTools({ ...config, ...overrides }, context);
  return {
    definition: { type: 'mcp', url, allowPrivate: true },
    requests,
    listReceivedMessages,
    discoverTools,
    /** Calls the first tool directly through the runner, without an agent. */
    callFirstTool: async (args = {}) =>
      runner.run({ ...config, ...(await discoverTools()).tools[0].config }, args, context),
  };
}
