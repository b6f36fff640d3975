import { once } from 'node:events';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { afterEach } from '@jest/globals';
import { createApi } from '../../lib/api/app.ts';
import { findBearerToken } from '../../lib/api/identity/token.ts';
import { Client } from '../../lib/client/index.ts';
import { compilePath } from '../../lib/compiler/index.ts';
import { openLocalRuntime } from '../../lib/runtime/local/runtime.ts';
import { startScriptedModel } from '../../lib/testing/index.ts';
import { MODEL } from './agent.ts';
import { createTempDirectory } from './files.ts';
import { startHttpServer } from './server.ts';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0)) await cleanup();
});

/** A test token is a name followed by its permissions, such as `ann run approve`. */
function identifyCallerByName(honoContext) {
  const [name, ...permissions] = findBearerToken(honoContext)?.split(' ') ?? [];
  return name ? { caller: `test:${name}`, name, permissions } : undefined;
}

/** Serves the API on loopback, with the real local runtime. Each of `definitions` may have a `script`. */
export async function serveApi(
  definitions,
  { env, files: otherFiles, createFetchHandler = (app) => app.fetch, ...options } = {},
) {
  const files = Object.entries(definitions).map(([name, { script, ...definition }]) => [
    `${name}.yaml`,
    JSON.stringify(definition.steps ? definition : { model: MODEL, task: 'Do the job.', ...definition }),
  ]);
  const directory = createTempDirectory({ ...Object.fromEntries(files), ...otherFiles });
  const clock = { offsetMs: 0 };
  const logEntries = [];
  const dataDirectory = join(directory, '.stepagent');
  const runtime = openLocalRuntime({
    dataDirectory,
    env: { ...process.env, ...env },
    log: (event, fields) => logEntries.push({ event, ...fields }),
    now: () => Date.now() + clock.offsetMs,
    retryDelayMs: 5,
    isQueueingEnabled: true,
  });
  const models = {};
  for (const [name, { script }] of Object.entries(definitions)) {
    if (script) models[name] = await startScriptedModel(script);
  }
  const catalog = new Map(
    compilePath(directory).map((compiledDefinition) => [
      compiledDefinition.manifest.name,
      runtime.deployments.set({ file: compiledDefinition.file }, compiledDefinition, (name) => models[name]),
    ]),
  );
  const { getSecret } = runtime;
  const app = createApi({
    services: runtime,
    getCatalog: () => catalog,
    readSecret: getSecret,
    identifyCaller: identifyCallerByName,
    ...options,
  });
  const server = serve({
    fetch: createFetchHandler(app),
    port: 0,
    hostname: '127.0.0.1',
    overrideGlobalObjects: false,
  });
  await once(server, 'listening');
  cleanups.push(() => server.close().closeAllConnections(), runtime.close);

  const url = `http://127.0.0.1:${server.address().port}`;
  const createClient = (token) => new Client({ url, token });
  const sendRequest = (path, { token = 'admin run operate approve', headers, ...init } = {}) =>
    fetch(url + path, {
      method: init.body ? 'POST' : 'GET',
      ...init,
      headers: { authorization: `Bearer ${token}`, ...headers },
    });
  return {
    url,
    app,
    server,
    runtime,
    dataDirectory,
    catalog,
    clock,
    logEntries,
    models,
    createClient,
    sendRequest,
    admin: createClient('admin run operate approve'),
  };
}

export const createTextScript = (...texts) => ({ replies: texts.map((text) => ({ text })) });

/** Returns an agent that calls a refund tool with a `fixed` value, and the server that the tool calls. */
export async function createRefundAgent(input = { order: 'A1' }) {
  const refundServer = await startHttpServer(() => ({ ledger: 'private-ledger' }));
  const refundTool = {
    type: 'http',
    method: 'POST',
    url: `${refundServer.url}/refunds`,
    allowPrivate: true,
    description: 'Refunds an order.',
    parameters: { type: 'object', properties: { order: { type: 'string' } } },
    fixed: { account: 'private-account' },
  };
  const script = { replies: [{ text: 'One moment.', calls: [{ tool: 'refund', input }] }, { text: 'All done now.' }] };
  return { refundServer, agent: { tools: { refund: refundTool }, script } };
}

export async function collectEvents(events, finalEventName = 'done') {
  const collectedEvents = [];
  for await (const event of events) {
    collectedEvents.push(event);
    if (event.event === finalEventName) break;
  }
  return collectedEvents;
}

/** Assembles the text of each reply from `events`, as a consumer would. */
export function assembleReplyTexts(events) {
  const replies = new Map();
  for (const { event, data } of events) {
    const key = `${data.runId} ${data.step}`;
    if (event === 'reset') replies.delete(key);
    if (event === 'text') replies.set(key, (replies.get(key) ?? '') + data.text);
  }
  return [...replies.values()];
}

export const WAIT_OPTIONS = { wait: 20 };
