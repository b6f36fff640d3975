// Fills a metered table with the summaries and index entries of generated runs, and measures searches through the API.

import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { marshall } from '@aws-sdk/util-dynamodb';
import { createApi } from '../../lib/api/app.ts';
import { buildEntities } from '../../lib/core/alerts/entities.ts';
import { computeHash } from '../../lib/core/util/hash.ts';
import { INDEX_SORT_KEY, INDEXES, TABLE_KEYS } from '../../lib/io/storage/layout.ts';
import { createSdkTableClient } from '../../lib/io/storage/sdk-table-client.ts';
import { Table } from '../../lib/io/storage/table.ts';
import { SUCCEEDED_OUTCOME } from '../../lib/runs/log/records.ts';
import { replayRunLog } from '../../lib/runs/log/replay.ts';
import { writeSummary } from '../../lib/runs/projections/summaries.ts';
import { createStores } from '../../lib/runs/stores.ts';
import { hashTenant } from '../../lib/runs/tenants/tenant-key.ts';
import { startDynamo } from './dynamo.mjs';
import { sumValues } from './statistics.mjs';

const TABLE_NAME = 'stepagent';
const MAX_BATCH_ITEMS = 25;
const FIRST_RUN_AT = Date.UTC(2027, 0, 1);
const RUN_INTERVAL_MS = 10_000;
/** The number of runs with each rare value, at any table size. Their creation times are evenly distributed. */
export const RARE_RUN_COUNT = 5;

const OPERATOR = { caller: 'operator', permissions: ['operate'] };
const getCreationTime = (runIndex) => new Date(FIRST_RUN_AT + runIndex * RUN_INTERVAL_MS).toISOString();

/** Every second run has tenant `acme`, and every fourth has caller `backend`. Every rare run has both. */
export const IDENTITIES = {
  operator: OPERATOR,
  'tenant operator': { ...OPERATOR, context: { tenant: 'acme' } },
  'run caller': { caller: 'backend', permissions: ['run'] },
};

export const QUERIES = {
  'rare entity': { entity: '203.0.113.7' },
  'common entity': { entity: '198.51.100.1' },
  'rare verdict': { verdict: 'malicious' },
  'common verdict': { verdict: 'benign' },
  'rare agent': { agent: 'forensics' },
  'common agent': { agent: 'triage' },
  'early time range': { since: getCreationTime(80), until: getCreationTime(119) },
  'rare entity, common agent and verdict': { entity: '203.0.113.7', agent: 'triage', verdict: 'benign' },
};

/** `measureUsage` returns the `reads` and `writes` that `startDynamo` records during `callback`. */
export async function openMeteredTable() {
  const keys = [TABLE_KEYS.partition, TABLE_KEYS.sort];
  const dynamo = await startDynamo({ [TABLE_NAME]: { keys, indexes: INDEXES.map((key) => [key, INDEX_SORT_KEY]) } });
  let meter;
  const handleRequest = async ({ headers, body }) => {
    const input = JSON.parse(typeof body === 'string' ? body : new TextDecoder().decode(body));
    const result = await dynamo.handleRequest(headers['x-amz-target'].split('.')[1], input, meter);
    return { response: { statusCode: result.status, headers: {}, body: Buffer.from(JSON.stringify(result.body)) } };
  };
  const credentials = { accessKeyId: 'bench', secretAccessKey: 'bench' };
  const client = new DynamoDBClient({ region: 'local', credentials, requestHandler: { handle: handleRequest } });
  return {
    table: new Table(createSdkTableClient(client), TABLE_NAME),
    async putItems(items) {
      const requests = items.map((item) => ({ PutRequest: { Item: marshall(item, { removeUndefinedValues: true }) } }));
      const { status, body } = await dynamo.handleRequest('BatchWriteItem', {
        RequestItems: { [TABLE_NAME]: requests },
      });
      if (status !== 200) throw new Error(`BatchWriteItem failed with status ${status}: ${body.message}`);
    },
    async measureUsage(callback) {
      const usage = { reads: [], writes: [] };
      meter = usage;
      await callback();
      meter = undefined;
      return usage;
    },
    [Symbol.dispose]: dynamo.close,
  };
}

/** `runCount` must be a multiple of 100. The items are those that `writeSummary` puts. No log is stored. */
export async function seedRuns({ putItems }, runCount) {
  const items = [];
  const itemCollector = { get: async () => undefined, put: async (item) => items.push(item) };
  for (let runIndex = 0; runIndex < runCount; runIndex++) {
    await writeSummary(itemCollector, generateRun(runIndex, runCount));
    while (items.length >= MAX_BATCH_ITEMS) await putItems(items.splice(0, MAX_BATCH_ITEMS));
  }
  if (items.length > 0) await putItems(items);
}

function generateRun(runIndex, runCount) {
  const id = computeHash(String(runIndex)).slice(0, 24);
  const rareOffset = runIndex % (runCount / RARE_RUN_COUNT);
  const tenant = runIndex % 2 === 0 ? 'acme' : 'globex';
  const ip = rareOffset === 0 ? '203.0.113.7' : '198.51.100.1';
  const createdAtMs = Date.parse(getCreationTime(runIndex));
  const createdRecord = {
    type: 'created',
    at: createdAtMs,
    agent: rareOffset === 4 ? 'forensics' : 'triage',
    kind: 'agent',
    caller: runIndex % 4 === 0 ? 'backend' : 'trigger:triage',
    tenant,
    keys: { tenant: hashTenant(tenant) },
    retentionMs: 365 * 86_400_000,
    input: {},
    context: {},
    alert: {
      id: computeHash(id),
      account: '111122223333',
      region: 'eu-west-1',
      severity: 'medium',
      type: 'UnauthorizedAccess:EC2/SSHBruteForce',
      resource: null,
      title: `${ip} is performing SSH brute force attacks against an EC2 instance.`,
      entities: buildEntities((type) => (type === 'ip' ? ip : [])),
    },
  };
  const output = { verdict: rareOffset === 8 ? 'malicious' : 'benign' };
  return replayRunLog(id, [createdRecord, { type: 'closed', at: createdAtMs, ending: SUCCEEDED_OUTCOME, output }]);
}

/** Returns the cost of the first page of each of `QUERIES` for each of `IDENTITIES`, in a warm process. */
export async function measureSearches({ table, measureUsage }, limit) {
  // The clock is fixed, so that a slow machine cannot end a page early.
  const services = { ...createStores(table, undefined, () => FIRST_RUN_AT), log: console.error };
  const results = [];
  for (const [identityName, identity] of Object.entries(IDENTITIES)) {
    const app = createApi({ services, getCatalog: () => new Map(), identifyCaller: () => identity });
    const fetchPage = async (query) => (await app.request(`/runs?${new URLSearchParams({ ...query, limit })}`)).json();
    await fetchPage({ agent: 'none' });
    for (const [queryName, query] of Object.entries(QUERIES)) {
      let page;
      const startedAt = performance.now();
      const { reads } = await measureUsage(async () => {
        page = await fetchPage(query);
      });
      results.push({
        name: `${identityName}: ${queryName}`,
        rowCount: page.runs.length,
        readUnits: sumValues(reads.map(({ units }) => units)),
        durationMs: performance.now() - startedAt,
      });
    }
  }
  return results;
}
