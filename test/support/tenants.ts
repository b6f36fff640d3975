import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PERMISSIONS } from '../../lib/api/contract/routes.ts';
import { findBearerToken } from '../../lib/api/identity/token.ts';
import { decompressRecord } from '../../lib/runs/log/record-compression.ts';
import { serveApi, WAIT_OPTIONS } from './api.ts';
import { executeCommands, listMarkers } from './command-model.ts';

/** Builds an agent whose model executes the commands in `input.say`. */
export const buildAgent = (definition) => ({
  task: '{{input.say}}',
  tools: { runs: null, run_code: null },
  script: executeCommands,
  ...definition,
});

/** Parses the token as a JSON identity. One with a `context` represents a JWT, and one without represents a backend. */
function identifyCallerByJson(requestContext) {
  const { name, permissions = PERMISSIONS, context } = JSON.parse(findBearerToken(requestContext));
  return { caller: name, name, permissions, context };
}

export async function serveTenantApi(definitions, options) {
  const api = await serveApi(definitions, { identifyCaller: identifyCallerByJson, ...options });
  const createIdentityClient = (identity) => api.createClient(JSON.stringify(identity));
  const backend = createIdentityClient({ name: 'backend' });
  /** Resolves once the run has ended and has been saved to long-term memory. */
  const runToEnd = async (name, commandText, { input, client = backend, idempotencyKey, ...request } = {}) => {
    const method = definitions[name].steps ? 'runWorkflow' : 'runAgent';
    const result = await client[method](
      name,
      { ...request, input: { say: commandText, ...input } },
      { ...WAIT_OPTIONS, idempotencyKey },
    );
    const childIds = result.steps.flatMap(({ toolCalls }) => toolCalls.flatMap(({ runId }) => runId ?? []));
    for (const runId of [...childIds, result.runId]) await api.runtime.executions.drainRun(runId);
    return result;
  };
  return { ...api, createIdentityClient, backend, runToEnd };
}

/** The markers in any item of the table, and in any blob. */
export async function listStoredMarkers({ runtime, dataDirectory }) {
  const { table } = runtime;
  const items = await Array.fromAsync(table.scanExpiredKeys(Number.MAX_SAFE_INTEGER), (key) => table.get(key));
  const texts = items.map((item) => JSON.stringify(item) + (item.packed ? decompressRecord(item.packed) : ''));
  const blobs = readdirSync(join(dataDirectory, 'blobs'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8'));
  return listMarkers([...texts, ...blobs].join(' '));
}
