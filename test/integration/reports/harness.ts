import { createApi } from '../../../lib/api/app.ts';
import { PERMISSIONS } from '../../../lib/api/contract/routes.ts';
import { Client } from '../../../lib/client/index.ts';
import { NO_USAGE } from '../../../lib/core/messages/usage.ts';
import { DAY_MS } from '../../../lib/core/util/time.ts';
import { commitRecord } from '../../../lib/engine/lifecycle/commit.ts';
import { labelRun } from '../../../lib/engine/lifecycle/label-run.ts';
import { Table } from '../../../lib/io/storage/table.ts';
import { SUCCEEDED_OUTCOME } from '../../../lib/runs/log/records.ts';
import { writeSummary } from '../../../lib/runs/projections/summaries.ts';
import { createStores } from '../../../lib/runs/stores.ts';
import { hashTenant } from '../../../lib/runs/tenants/tenant-key.ts';
import { MemoryTable } from '../../simulation/memory-table.ts';
import { createdRecord, createReply, startedRecord } from '../../support/run-records.ts';

export const START_MS = Date.UTC(2027, 0, 10, 12);

/**
 * The lifecycle code and the API over an in-memory table. Each `openProcess` has its own caches, and its
 * `interceptWrite(applyWrite, item)` replaces every table write.
 */
export function createDeployment() {
  const memoryTable = new MemoryTable();
  const objects = new Map();
  const clock = { nowMs: START_MS };
  const metrics = { readItemCount: 0, writeCount: 0 };
  const blobs = {
    put: async (key, content) => void objects.set(key, Buffer.from(content)),
    get: async (key) => objects.get(key),
    deleteAll: async () => {},
  };

  function openProcess({ interceptWrite = (applyWrite) => applyWrite(), context } = {}) {
    const createWriter =
      (method) =>
      async (item, ...args) => {
        metrics.writeCount++;
        return interceptWrite(() => memoryTable[method](item, ...args), item);
      };
    const table = {
      async get(key) {
        metrics.readItemCount++;
        return memoryTable.get(key);
      },
      put: createWriter('put'),
      update: createWriter('update'),
      delete: createWriter('delete'),
      queryPartition: Table.prototype.queryPartition,
      async *query(input) {
        for (const item of memoryTable.query(input)) {
          metrics.readItemCount++;
          yield item;
        }
      },
    };
    const services = {
      ...createStores(table, blobs, () => clock.nowMs),
      executions: { resumeExecution: async () => {} },
      publishRunEvent: async () => {},
      log() {},
    };
    const app = createApi({
      services,
      getCatalog: () => new Map(),
      identifyCaller: () => ({ caller: 'user', name: 'user', permissions: PERMISSIONS, context }),
    });
    const client = new Client({ url: 'http://127.0.0.1', fetch: (url, init) => app.request(url, init) });

    const appendRecord = async (id, record) =>
      (await commitRecord(services, await services.runs.read(id), () => record)).run;
    const startRun = async (id, { tenant, ...fields } = {}) => {
      const keys = { tenant: tenant && hashTenant(tenant) };
      const record = { ...createdRecord, retentionMs: 90 * DAY_MS, keys, tenant, ...fields };
      await writeSummary(table, await services.runs.create(id, record));
      await appendRecord(id, startedRecord);
    };
    const endRun = (id, verdict) =>
      appendRecord(id, { type: 'closed', ending: SUCCEEDED_OUTCOME, output: { verdict } });
    const storeEndedRun = async (id, { verdict = 'benign', costUsd = 0.01, durationMs = 0, ...fields } = {}) => {
      await startRun(id, fields);
      await appendRecord(id, createReply([], { usage: { ...NO_USAGE, costUsd } }));
      clock.nowMs += durationMs;
      await endRun(id, verdict);
    };
    const addLabel = async (id, label) => {
      const run = await services.runs.read(id);
      await labelRun(services, run, run.created.keys.tenant, { label, by: 'analyst' });
    };
    return { services, client, appendRecord, startRun, endRun, storeEndedRun, addLabel };
  }
  return { memoryTable, clock, metrics, openProcess, ...openProcess() };
}

export function createRunId(index) {
  return index.toString(16).padStart(24, '0');
}

export function createAlert({ entities, ...fields } = {}) {
  return {
    id: 'finding',
    account: '012345678901',
    region: 'us-east-1',
    severity: 'high',
    type: 'Recon:EC2/Portscan',
    resource: 'i-1',
    title: 'Port scan',
    entities: {
      ip: [],
      domain: [],
      host: [],
      instance: [],
      principal: [],
      accessKey: [],
      bucket: [],
      fileHash: [],
      ...entities,
    },
    ...fields,
  };
}
