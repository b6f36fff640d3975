import { cpSync, readFileSync } from 'node:fs';
import { afterEach, expect, test } from '@jest/globals';
import { createApi } from '../../../lib/api/app.ts';
import { createTokenIdentityResolver } from '../../../lib/api/identity/token.ts';
import { Client } from '../../../lib/client/index.ts';
import { submitRun } from '../../../lib/engine/lifecycle/submit.ts';
import { buildSessionItemKey } from '../../../lib/io/storage/keys.ts';
import { SUMMARY_VERSION } from '../../../lib/runs/projections/summaries.ts';
import { executeCommands, listMarkers } from '../../support/command-model.ts';
import { createTempDirectory } from '../../support/files.ts';
import { listStoredMarkers } from '../../support/tenants.ts';
import { openStore } from './open-store.ts';
import { FILES, ORIGINS } from './tenant-definitions.ts';

// format-1-tenants/ is a data directory that version 0.1.0 wrote. Each run's idempotency key is its name in `runs`. The
// agent `shared` has one session and one memory namespace there, which all of `runs` used.
const { writtenAt, upload, runs } = JSON.parse(
  readFileSync(new URL('../../fixtures/format-1-tenants.json', import.meta.url), 'utf8'),
);
const CONTEXTS = { acme: { tenant: 'acme' }, globex: { tenant: 'globex' }, none: {} };

const runtimes = [];
afterEach(() => runtimes.pop().close());

/** `tenantTemplates` maps a file name to the `tenant` key that the upgrade adds to it. */
async function openUpgradedStore(tenantTemplates = {}) {
  const dataDirectory = createTempDirectory();
  cpSync(new URL('../../fixtures/format-1-tenants', import.meta.url), dataDirectory, { recursive: true });
  const files = Object.entries(FILES).map(([file, definition]) => [
    file,
    { ...definition, tenant: tenantTemplates[file] },
  ]);
  const store = await openStore(dataDirectory, writtenAt + 60_000, executeCommands, {
    FILES: Object.fromEntries(files),
    ORIGINS,
  });
  const { runtime, deployedDefinitions, model } = store;
  runtimes.push(runtime);
  const getCatalog = () => new Map(Object.entries(deployedDefinitions));
  const app = createApi({ services: runtime, getCatalog, identifyCaller: createTokenIdentityResolver('token') });
  const client = new Client({ url: 'http://127.0.0.1', token: 'token', fetch: (url, init) => app.request(url, init) });
  /** Runs the agent `name`, and returns the markers in its last prompt. */
  const runAndListMarkers = async (name, context, message, request) => {
    expect((await store.runAgent(name, { input: { say: message }, context, ...request })).status).toBe('succeeded');
    return listMarkers(model.requests.at(-1).prompt);
  };
  return { runtime, deployedDefinitions, dataDirectory, client, runAndListMarkers };
}

const listOwnMarkers = (name) => [`marker_${name}`, `marker_${name}file`, `marker_${name}note`];

test.each([
  ['acme', 'globex', 'none'],
  ['none', 'globex', 'acme'],
])('a shared session is split by tenant, when read by %s, %s and %s', async (...names) => {
  const { runAndListMarkers } = await openUpgradedStore();
  for (const name of names) {
    const expectedMarkers = [...listOwnMarkers(name), ...(name === 'acme' ? ['marker_acmeupload'] : [])];
    expect(await runAndListMarkers('shared', CONTEXTS[name], 'Hello', { sessionId: 's' })).toEqual(expectedMarkers);
  }
  expect(await runAndListMarkers('shared', { tenant: 'new' }, 'Hello', { sessionId: 's' })).toEqual([]);
});

test.each(['RECALL()', 'SEARCH(marker_)'])('%s returns only the data of its own tenant', async (message) => {
  const { runAndListMarkers } = await openUpgradedStore();
  expect(await runAndListMarkers('shared', { tenant: 'new' }, message)).toEqual([]);
  for (const [name, context] of Object.entries(CONTEXTS))
    expect(await runAndListMarkers('shared', context, message)).toEqual(listOwnMarkers(name));
});

test('the session routes read and delete one tenant of a shared session', async () => {
  const { client } = await openUpgradedStore();
  await client.deleteSession('shared', 's', { tenant: 'acme' });
  await expect(client.getSession('shared', 's', { tenant: 'acme' })).rejects.toMatchObject({ status: 404 });
  const { turns } = await client.getSession('shared', 's', { tenant: 'globex' });
  expect(turns).toMatchObject([{ result: { runId: runs.globex.runId, tenant: 'globex' } }]);
});

test('getSession accepts an id that determines the owner, and deleteSession returns 400 for an ambiguous id', async () => {
  const { client } = await openUpgradedStore();
  expect((await client.getSession('scoped', 'acme/c3')).turns).toHaveLength(1);
  await expect(client.deleteSession('scoped', 'conv')).rejects.toMatchObject({ status: 400 });
});

/** Adds an unstarted run of tenant acme to the shared session, in the format of release 0.1.0. */
async function addOpenTurn({ runs: store, table }) {
  const { type: _type, version: _version, at: _at, ...created } = (await store.read(runs.acme.runId)).created;
  const { id } = await store.create('open', { ...created, input: { say: 'Hello' }, attachments: undefined });
  const session = await table.get(buildSessionItemKey(created.session.key));
  await table.put({ ...session, runIds: [...session.runIds, id], lastRunId: id });
  return id;
}

test("a tenant's last turn can be resumed after its session was split", async () => {
  const { client, runtime } = await openUpgradedStore();
  const runId = await addOpenTurn(runtime);
  await client.cancel(runId);
  await client.getSession('shared', 's', { tenant: 'acme' });
  expect((await client.resume(runId, { wait: 20 })).status).toBe('succeeded');
});

test("a tenant's open turn releases the session to the next run after the split", async () => {
  const { client, runtime, deployedDefinitions } = await openUpgradedStore();
  const runId = await addOpenTurn(runtime);
  const request = { id: 'next', caller: 'local', input: { say: 'Hello' }, context: CONTEXTS.acme, sessionId: 's' };
  expect((await submitRun(runtime, deployedDefinitions.shared, request)).hasAcquiredSession).toBeFalsy();
  await client.cancel(runId);
  expect((await runtime.runs.read('next')).hasAcquiredSession).toBe(true);
});

test('a session id that two customers passed is split by customer, and a derived id keeps its history', async () => {
  const { runAndListMarkers } = await openUpgradedStore();
  const runAgentAsCustomer = (customerId, sessionId) =>
    runAndListMarkers('scoped', { tenant: 'acme', customerId }, 'Hello', { sessionId });
  expect(await runAgentAsCustomer('c2', 'conv')).toEqual(['marker_c2']);
  expect(await runAgentAsCustomer('c1', 'conv')).toEqual(['marker_c1']);
  expect(await runAgentAsCustomer('c1', 'acme/c3')).toEqual([]);
  expect(await runAgentAsCustomer('c3')).toEqual(['marker_c3']);
});

test('a memory whose run was deleted belongs to the tenant in its scope', async () => {
  const { runAndListMarkers } = await openUpgradedStore();
  expect(await runAndListMarkers('scoped', CONTEXTS.acme, 'RECALL()')).toContain('marker_orphan');
  expect(await runAndListMarkers('scoped', CONTEXTS.globex, 'RECALL()')).toEqual([]);
});

test('a tenant template that is added with the upgrade applies to data that was stored before it', async () => {
  const org = '{{context.org}}';
  const { runAndListMarkers, client } = await openUpgradedStore({
    'org.json': org,
    'flow.json': org,
    'shared.json': '{{context.tenant.id}}',
  });
  expect((await client.listRuns({ tenant: 'stark' })).runs.map(({ agent }) => agent)).toEqual(['org', 'flow']);
  expect(await runAndListMarkers('org', { org: 'initech' }, 'Hello', { sessionId: 's' })).toEqual(['marker_initech']);
  expect(await runAndListMarkers('org', { org: 'umbrella' }, 'RECALL() SEARCH(marker_)')).toEqual(['marker_umbrella']);
  expect(await runAndListMarkers('flow', { org: 'stark' }, 'RECALL()', { sessionId: 's' })).toEqual(['marker_stark']);
  expect(await runAndListMarkers('shared', { tenant: { id: 'hooli' } }, 'RECALL()')).toEqual(listOwnMarkers('object'));
});

test('a file belongs to the tenant whose run created it or first attached it', async () => {
  const { client, runAndListMarkers } = await openUpgradedStore();
  for (const [file, marker] of [
    [runs.acme.file, 'marker_acmefile'],
    [upload, 'marker_acmeupload'],
  ]) {
    const request = { context: CONTEXTS.globex, input: { say: 'Read' }, attachments: [file] };
    await expect(client.runAgent('shared', request)).rejects.toMatchObject({ status: 400 });
    await expect(client.getFile(file)).rejects.toMatchObject({ status: 404 });
    expect(await (await client.getFile(file, { tenant: 'acme' })).text()).toBe(marker);
    expect(await runAndListMarkers('shared', CONTEXTS.acme, 'Read', { attachments: [file] })).toEqual([marker]);
  }
  expect(await (await client.getFile(runs.none.file)).text()).toBe('marker_nonefile');
});

test('listing runs adds the tenant to legacy summaries', async () => {
  const { client, runtime } = await openUpgradedStore();
  const { runId } = runs.globex;
  expect((await client.listRuns({ tenant: 'globex' })).runs).toMatchObject([{ runId, tenant: 'globex' }]);
  expect(await runtime.table.get({ pk: `run#${runId}`, sk: 'summary' })).toMatchObject({
    version: SUMMARY_VERSION,
    summary: { tenant: 'globex', status: 'succeeded' },
  });
});

test('a retry with an idempotency key returns the existing run for the same tenant, and a new run for another', async () => {
  const { client } = await openUpgradedStore();
  const { input, context, sessionId } = await client.getInput(runs.globex.runId);
  const sendRequest = (request) => client.runAgent('shared', request, { idempotencyKey: 'globex', wait: 20 });
  expect((await sendRequest({ input, context, sessionId })).runId).toBe(runs.globex.runId);
  expect(await sendRequest({ input, context: CONTEXTS.acme })).toMatchObject({ tenant: 'acme', status: 'succeeded' });
});

test('erasing a tenant deletes its legacy data, and retains the data of other tenants', async () => {
  const { client, runAndListMarkers, ...store } = await openUpgradedStore();
  await client.deleteTenant('acme');
  // Checks only the markers of `scoped`. Those of `shared` are also in the prompts in the logs of later runs.
  const remainingMarkers = await listStoredMarkers(store);
  expect(remainingMarkers.filter((marker) => /orphan|_c\d/.test(marker))).toEqual([]);
  expect((await client.listRuns({ tenant: 'acme' })).runs).toEqual([]);
  for (const file of [upload, runs.acme.file])
    await expect(client.getFile(file, { tenant: 'acme' })).rejects.toMatchObject({ status: 404 });
  expect(await runAndListMarkers('shared', CONTEXTS.acme, 'RECALL()', { sessionId: 's' })).toEqual([]);
  expect(await runAndListMarkers('scoped', CONTEXTS.acme, 'RECALL()')).toEqual([]);
  for (const name of ['globex', 'none'])
    expect(await runAndListMarkers('shared', CONTEXTS[name], 'RECALL()', { sessionId: 's' })).toEqual(
      listOwnMarkers(name),
    );
});

test("an erased tenant's memories are not returned by a search, even if every run of their scope was deleted first", async () => {
  const { client, runAndListMarkers, ...store } = await openUpgradedStore();
  const { runs: runStore } = store.runtime;
  for (const { runId } of (await client.listRuns({ agent: 'scoped' })).runs) {
    await runStore.writeTombstone(await runStore.read(runId));
    await runStore.purgeRunData(runId);
  }
  await client.deleteTenant('acme');
  expect(await runAndListMarkers('scoped', CONTEXTS.acme, 'RECALL()')).toEqual([]);
  expect(await listStoredMarkers(store)).not.toContain('marker_orphan');
});
