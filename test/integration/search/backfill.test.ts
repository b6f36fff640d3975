import { cpSync, readFileSync } from 'node:fs';
import { afterEach, expect, jest, test } from '@jest/globals';
import { createApi } from '../../../lib/api/app.ts';
import { createTokenIdentityResolver } from '../../../lib/api/identity/token.ts';
import { Client } from '../../../lib/client/index.ts';
import { runScheduledReconciliation } from '../../../lib/engine/lifecycle/scheduled-reconciliation.ts';
import { buildAlertPartitionKey, buildSummaryKey } from '../../../lib/io/storage/keys.ts';
import { storeAlert } from '../../../lib/runs/alerts.ts';
import { getUniqueId } from '../../../lib/runs/log/run.ts';
import { advanceBackfill, UPDATE_GRACE_MS } from '../../../lib/runs/search/backfill.ts';
import { createStores } from '../../../lib/runs/stores.ts';
import { readFinding } from '../../../lib/triggers/finding.ts';
import { executeCommands } from '../../support/command-model.ts';
import { createTempDirectory } from '../../support/files.ts';
import { listRuns } from '../../support/run-summaries.ts';
import { serveTenantApi } from '../../support/tenants.ts';
import * as DEFINITIONS from '../stored-formats/definitions.ts';
import { openStore } from '../stored-formats/open-store.ts';
import * as TENANT_DEFINITIONS from '../stored-formats/tenant-definitions.ts';
import { createFinding, listIndexKeys, listRunIds, storeTestRun } from './support.ts';

const findNoTemplate = () => undefined;
const runtimes = [];
afterEach(() => runtimes.pop()?.close());

function createClient(services, catalog = new Map()) {
  const app = createApi({ services, getCatalog: () => catalog, identifyCaller: createTokenIdentityResolver('token') });
  return new Client({ url: 'http://127.0.0.1', token: 'token', fetch: (url, init) => app.request(url, init) });
}

async function openFixture(name, definitions) {
  const fixture = JSON.parse(readFileSync(new URL(`../../fixtures/${name}.json`, import.meta.url), 'utf8'));
  const dataDirectory = createTempDirectory();
  cpSync(new URL(`../../fixtures/${name}`, import.meta.url), dataDirectory, { recursive: true });
  const store = await openStore(dataDirectory, fixture.writtenAt + 60_000, executeCommands, definitions);
  const { runtime, deployedDefinitions } = store;
  runtimes.push(runtime);
  return { fixture, runtime, client: createClient(runtime, new Map(Object.entries(deployedDefinitions))) };
}

/** Returns `runtime` with a clock that advances by 6 s on each call, so that every search deadline expires. */
function addAdvancingClock(runtime) {
  let offsetMs = 0;
  const now = () => {
    offsetMs += 6000;
    return runtime.now() + offsetMs;
  };
  return { ...runtime, now };
}

/** Reverts the summary of `runId` to version 2, and deletes its index entries. */
async function downgradeRun({ table }, runId) {
  const { summary, ...item } = await table.get(buildSummaryKey(runId));
  const { alert: _alert, verdict: _verdict, label: _label, ...oldSummary } = summary;
  await table.put({ ...item, version: 2, summary: oldSummary });
  for (const key of await listIndexKeys(table)) if (key.sk === item.position) await table.delete(key);
}

async function serveSearchApi() {
  const api = await serveTenantApi({ triage: {} });
  const addRun = (id, options) => {
    api.clock.offsetMs += 1000;
    const finding = createFinding(`finding-${id}`);
    return storeTestRun(api.runtime, api.catalog.get('triage'), id, {
      finding,
      output: { verdict: 'benign' },
      ...options,
    });
  };
  const addOldRun = async (id, options) => downgradeRun(api.runtime, (await addRun(id, options)).id);
  return { ...api, addRun, addOldRun };
}

test('the first search finds ended and open runs of format 1, and a report counts them', async () => {
  const { fixture, client } = await openFixture('format-1', DEFINITIONS);
  const { ended: endedResult, waiting: waitingResult } = fixture;
  const childRunId = waitingResult.steps[0].toolCalls[0].runId;
  expect(await listRunIds(client, { agent: 'keeper' })).toEqual([childRunId, endedResult.runId]);
  expect(await listRunIds(client, { agent: 'flow', status: 'waiting' })).toEqual([waitingResult.runId]);
  expect(await listRunIds(client, { agent: 'keeper', search: 'gateway heron' })).toEqual([endedResult.runId]);
  expect((await client.getReport({ since: '2d' })).runCount).toBeGreaterThan(0);
});

test('a backfill without manifests does not finalize the tenant of a format-1 run', async () => {
  const { FILES, ORIGINS } = TENANT_DEFINITIONS;
  const addTenant = (file) => ({ [file]: { ...FILES[file], tenant: '{{context.org}}' } });
  const definitions = { ORIGINS, FILES: { ...FILES, ...addTenant('org.json'), ...addTenant('flow.json') } };
  const { runtime, client } = await openFixture('format-1-tenants', definitions);
  await runScheduledReconciliation(runtime);
  expect((await listIndexKeys(runtime.table)).length).toBeGreaterThan(0);
  expect((await client.listRuns({ tenant: 'stark' })).runs.map(({ agent }) => agent)).toEqual(['org', 'flow']);

  const runIds = await listRunIds(client, { tenant: 'stark' });
  await client.deleteTenant('stark');
  expect((await listIndexKeys(runtime.table)).filter(({ sk }) => runIds.some((id) => sk.endsWith(id)))).toEqual([]);
});

test('a search that reaches its deadline returns short pages, and omits no format-1 run', async () => {
  const { runtime } = await openFixture('format-1-tenants', TENANT_DEFINITIONS);
  const expectedRuns = await Array.fromAsync(listRuns(runtime.table, { agent: 'shared' }, runtime.now()));
  const client = createClient(addAdvancingClock(runtime));
  const firstPage = await client.listRuns({ agent: 'shared' });
  expect([firstPage.runs.length < expectedRuns.length, firstPage.cursor]).toEqual([true, expect.any(String)]);
  expect(await listRunIds(client, { agent: 'shared' })).toEqual(expectedRuns.map(({ runId }) => runId));
});

test('the backfill resumes newest first, also after an error', async () => {
  const { runtime, addOldRun, clock } = await serveSearchApi();
  for (const id of ['a', 'b', 'c']) await addOldRun(id);
  const advanceOneRun = () => advanceBackfill(runtime, findNoTemplate, 0);
  const listIndexedIds = async () =>
    [...new Set((await listIndexKeys(runtime.table)).map(({ sk }) => sk.at(-1)))].sort();
  expect([await advanceOneRun(), await listIndexedIds()]).toEqual([false, ['c']]);
  jest.spyOn(runtime.table, 'put').mockRejectedValueOnce(new Error('Crashed.'));
  await expect(advanceOneRun()).rejects.toThrow('Crashed.');
  expect([await advanceOneRun(), await listIndexedIds()]).toEqual([false, ['b', 'c']]);
  expect([await advanceOneRun(), await listIndexedIds()]).toEqual([false, ['a', 'b', 'c']]);
  clock.offsetMs += UPDATE_GRACE_MS;
  expect([await advanceOneRun(), await advanceOneRun(), await advanceOneRun()]).toEqual([false, false, true]);
});

test('a summary that the earlier release writes during a stack update is found', async () => {
  const { runtime, addOldRun, backend, clock } = await serveSearchApi();
  await addOldRun('before');
  expect(await listRunIds(backend, { verdict: 'benign' })).toEqual(['before']);
  await addOldRun('during');
  expect(await listRunIds(backend, { verdict: 'benign' })).toEqual(['during', 'before']);
  await downgradeRun(runtime, 'before');
  clock.offsetMs += UPDATE_GRACE_MS;
  await runScheduledReconciliation(runtime);
  expect(await listRunIds(backend, { entity: '198.51.100.1' })).toEqual(['during', 'before']);
});

test.each([
  ['untouched', async () => {}],
  ['listed', ({ backend }) => backend.listRuns()],
  ['cancelled', ({ backend }) => backend.cancel('old')],
])('the repeats of an open run are indexed if the run was first %s by the new release', async (_name, accessRun) => {
  const api = await serveSearchApi();
  const { runtime, addRun, backend } = api;
  const run = await addRun('old', { output: undefined });
  const input = createFinding('repeat', { ip: '203.0.113.9' });
  const { title: _title, entities: _entities, ...oldAlert } = readFinding(input).alert;
  await storeAlert(runtime, run, { sortKey: 'repeat', isInitialAlert: false, alert: oldAlert, input });
  const alertKey = { pk: buildAlertPartitionKey(getUniqueId(run)), sk: 'repeat' };
  await runtime.table.put({ ...(await runtime.table.get(alertKey)), entityValues: undefined });
  await downgradeRun(runtime, 'old');
  await accessRun(api);
  // New stores have no cached run, like the first process of a new release.
  const client = createClient({ ...runtime, ...createStores(runtime.table, runtime.blobs, runtime.now) });
  for (const entity of ['finding-old', 'repeat', '203.0.113.9'])
    expect(await listRunIds(client, { entity })).toEqual(['old']);
  if (!(await runtime.runs.read('old')).closed) await backend.cancel('old');
  await backend.deleteRun('old');
  expect(await listIndexKeys(runtime.table)).toEqual([]);
});

test('the backfill of a new deployment completes immediately, and a later call sends no table request', async () => {
  const { runtime, addRun } = await serveSearchApi();
  for (const id of ['a', 'b', 'c']) await addRun(id);
  expect(await advanceBackfill(runtime, findNoTemplate, 0)).toBe(true);
  const spies = ['get', 'query', 'put'].map((method) => jest.spyOn(runtime.table, method));
  expect(await advanceBackfill(runtime, findNoTemplate, 0)).toBe(true);
  expect(spies.flatMap(({ mock }) => mock.calls)).toEqual([]);
});
