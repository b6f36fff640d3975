import { expect, jest, test } from '@jest/globals';
import pMap from 'p-map';
import { createApi } from '../../../lib/api/app.ts';
import { commitRecord } from '../../../lib/engine/lifecycle/commit.ts';
import { reconcileOpenRuns } from '../../../lib/engine/lifecycle/reconcile.ts';
import { buildIndexPartitionKey } from '../../../lib/io/storage/keys.ts';
import { MAX_SEARCHED_LOGS } from '../../../lib/runs/search/search-runs.ts';
import { serveTenantApi } from '../../support/tenants.ts';
import { createFinding, listIndexKeys, listRunIds, storeTestRun, VERDICT_OUTPUT } from './support.ts';

const BENIGN = { verdict: 'benign' };
const MALICIOUS = { verdict: 'malicious' };
const MINUTE_MS = 60_000;

/** Runs that `addRun` stores are a minute apart. */
async function serveSearchApi(definition) {
  const triageDefinition = { output: VERDICT_OUTPUT, script: () => ({ json: BENIGN }), ...definition };
  const api = await serveTenantApi({ triage: triageDefinition, other: {} });
  const addRun = (id, { agent = 'triage', ...options } = {}) => {
    api.clock.offsetMs += MINUTE_MS;
    return storeTestRun(api.runtime, api.catalog.get(agent), id, options);
  };
  const findIds = (query, identity) => listRunIds(identity ? api.createIdentityClient(identity) : api.backend, query);
  return { ...api, addRun, findIds };
}

/** Returns a function that lists the index entries written since this call. */
function recordIndexWrites({ table }) {
  const putSpy = jest.spyOn(table, 'put');
  return () => putSpy.mock.calls.map(([{ pk, sk }]) => `${pk} ${sk}`).filter((key) => key.startsWith('index#'));
}

test('every pair of filters selects the intersection of their runs, for each kind of caller', async () => {
  const { addRun, findIds, backend } = await serveSearchApi();
  const runs = [];
  for (let index = 0; index < 24; index++) {
    const runAttributes = {
      agent: index % 5 === 0 ? 'other' : 'triage',
      caller: index % 4 < 2 ? 'ann' : 'backend',
      tenant: ['acme', 'globex', undefined][index % 3],
      ip: `203.0.113.${index % 2}`,
      output: index % 7 === 0 ? undefined : index % 8 < 4 ? BENIGN : MALICIOUS,
      label: index % 6 === 1 || index === 12 ? 'benign' : undefined,
    };
    const { agent, caller, tenant, ip, output, label } = runAttributes;
    const finding = createFinding(`finding-${index}`, { ip });
    const run = await addRun(`r${index}`, { agent, caller, context: tenant ? { tenant } : {}, finding, output });
    if (label) await backend.sendFeedback(run.id, { label });
    runs.unshift({ ...runAttributes, id: run.id, index, createdAt: new Date(run.created.at).toISOString() });
  }
  const filters = [
    [{ agent: 'triage' }, ({ agent }) => agent === 'triage'],
    [{ tenant: 'acme' }, ({ tenant }) => tenant === 'acme'],
    [{ entity: '203.0.113.1' }, ({ ip }) => ip === '203.0.113.1'],
    [{ verdict: 'malicious' }, ({ output }) => output === MALICIOUS],
    [{ label: 'benign' }, ({ label }) => label],
    [{ labelled: false }, ({ label }) => !label],
    [{ status: 'queued' }, ({ output }) => !output],
    [{ search: 'FINDING-1 scan' }, ({ index }) => String(index).startsWith('1')],
    [{ since: runs.at(-7).createdAt, until: runs.at(-19).createdAt }, ({ index }) => index >= 6 && index <= 18],
  ];
  const callers = [
    [{ name: 'admin' }, () => true],
    [{ name: 'ann', permissions: ['run'] }, ({ caller }) => caller === 'ann'],
    [
      { name: 'ann', context: { tenant: 'acme' } },
      ({ tenant, caller }) => (tenant ? tenant === 'acme' : caller === 'ann'),
    ],
  ];
  for (const [identity, isAccessible] of callers)
    for (const [index, [firstQuery, isFirstMatch]] of filters.entries())
      for (const [secondQuery, isSecondMatch] of filters.slice(index)) {
        const query = { ...firstQuery, ...secondQuery, limit: 4 };
        const expectedRuns = runs.filter((run) => isAccessible(run) && isFirstMatch(run) && isSecondMatch(run));
        expect([identity, query, await findIds(query, identity)]).toEqual([
          identity,
          query,
          expectedRuns.map(({ id }) => id),
        ]);
      }
}, 120_000);

test.each([
  'I-0123456789ABCDEF0',
  'arn:aws:ec2:eu-west-1:111122223333:instance/i-0123456789abcdef0',
  ' 198.51.100[.]1 ',
  'f1',
  'arn:aws:guardduty:eu-west-1:111122223333:detector/d1/finding/f1',
])('entity "%s" finds its run', async (entity) => {
  const { addRun, findIds } = await serveSearchApi();
  await addRun('match', { finding: createFinding('f1') });
  await addRun('other', { finding: createFinding('f2', { ip: '198.51.100.11', instanceId: 'i-0aaaaaaaaaaaaaaaa' }) });
  expect([await findIds({ entity }), await findIds({ entity: ' ' })]).toEqual([['match'], []]);
});

test('a large alert is abbreviated in its row, and is found by each of its entities', async () => {
  const { addRun, backend } = await serveSearchApi();
  const addresses = Array.from({ length: 20 }, (_, index) => ({ ipAddressV4: `203.0.113.${index + 1}` }));
  await addRun('large', { finding: createFinding('f'.repeat(1500), { service: { addresses } }) });
  for (const query of [{ entity: '203.0.113.20' }, { entity: 'f'.repeat(1500) }]) {
    const [{ alert }] = (await backend.listRuns(query)).runs;
    expect(JSON.stringify(alert).length).toBeLessThan(1000);
  }
});

test('a replaced label no longer matches, and each entry is written once', async () => {
  const { runtime, backend, findIds } = await serveSearchApi({ triggers: [{ type: 'guardduty' }], feedback: false });
  const listWrites = recordIndexWrites(runtime);
  const [{ runId }] = await backend.sendEvent(createFinding('f1'));
  await backend.getRun(runId, { wait: 20 });
  await runtime.executions.drainRun(runId);
  // The agent, the id, the address, the instance and the verdict.
  expect(listWrites()).toHaveLength(5);
  for (const label of ['benign', 'malicious']) await backend.sendFeedback(runId, { label });
  expect(await findIds({ label: 'benign' })).toEqual([]);
  expect(await findIds({ label: 'Malicious', labelled: true, verdict: 'benign' })).toEqual([runId]);
  const verdictKey = buildIndexPartitionKey(['verdict', 'benign']);
  expect(listWrites().filter((key) => key.startsWith(verdictKey))).toHaveLength(1);
});

test('reconciliation adds the entries that a crash before the summary omitted', async () => {
  const { runtime, addRun, findIds, clock } = await serveSearchApi();
  const openRun = await addRun('ended');
  const putItem = runtime.table.put.bind(runtime.table);
  const putSpy = jest
    .spyOn(runtime.table, 'put')
    .mockImplementation((item, condition) =>
      item.pk.startsWith('index#') ? Promise.reject(new Error('Crashed.')) : putItem(item, condition),
    );
  await expect(addRun('created', { finding: createFinding('f1') })).rejects.toThrow('Crashed.');
  const outcome = { status: 'succeeded', stopReason: 'done' };
  await commitRecord(runtime, openRun, () => ({ type: 'closed', ending: outcome, output: MALICIOUS }));
  putSpy.mockRestore();
  const runBothSearches = async () => [await findIds({ entity: 'f1' }), await findIds(MALICIOUS)];
  expect(await runBothSearches()).toEqual([[], []]);
  clock.offsetMs += 30 * MINUTE_MS;
  await reconcileOpenRuns(runtime, async () => {});
  expect(await runBothSearches()).toEqual([['created'], ['ended']]);
});

test("a repeat's id and entities find its run, and a value that repeats share is written once", async () => {
  const triggers = [{ type: 'guardduty', dedupe: { key: '{{alert.resource}}', window: '1h' } }];
  const { runtime, backend, findIds } = await serveSearchApi({ triggers });
  const [{ runId }] = await backend.sendEvent(createFinding('first'));
  await backend.getRun(runId, { wait: 20 });
  await runtime.executions.drainRun(runId);
  const listWrites = recordIndexWrites(runtime);
  for (const id of ['a', 'b', 'c', 'c']) await backend.sendEvent(createFinding(id, { ip: '203.0.113.9' }));
  expect(listWrites()).toHaveLength(4);
  for (const entity of ['first', 'b', '203.0.113.9']) expect(await findIds({ entity })).toEqual([runId]);

  for (const label of ['benign', 'malicious']) await backend.sendFeedback(runId, { label });
  await backend.deleteRun(runId);
  expect(await listIndexKeys(runtime.table)).toEqual([]);
});

test("erasing a tenant deletes its runs' entries, including that of an earlier attempt's verdict", async () => {
  const { runtime, addRun, backend, clock } = await serveSearchApi();
  await addRun('kept', { context: { tenant: 'globex' }, finding: createFinding('f1'), output: BENIGN });
  const retainedKeys = await listIndexKeys(runtime.table);
  const run = await addRun('erased', { context: { tenant: 'acme' }, finding: createFinding('f2'), output: MALICIOUS });
  await commitRecord(runtime, run, () => ({ type: 'resumed', by: 'backend' }));
  clock.offsetMs += MINUTE_MS;
  await backend.deleteTenant('acme');
  expect(await listIndexKeys(runtime.table)).toEqual(retainedKeys);
});

test('a masked value is neither indexed nor matched, in a run or in its repeat', async () => {
  const triggers = [{ type: 'guardduty', dedupe: { key: '{{alert.type}}', window: '1h' } }];
  const { runtime, backend, findIds } = await serveSearchApi({ triggers, redact: ['ipAddressV4', 'instanceId'] });
  const [{ runId }] = await backend.sendEvent(createFinding('f1'));
  await backend.sendEvent(createFinding('f2', { ip: '203.0.113.9' }));
  const partitionKeys = (await listIndexKeys(runtime.table)).map(({ pk }) => pk);
  for (const value of ['198.51.100.1', '203.0.113.9', 'i-0123456789abcdef0']) {
    expect(partitionKeys).not.toContain(buildIndexPartitionKey(['entity', value]));
    expect([await findIds({ entity: value }), await findIds({ search: value })]).toEqual([[], []]);
  }
  expect(partitionKeys).not.toContain(buildIndexPartitionKey(['entity', '[redacted]']));
  expect(await findIds({ entity: 'f2' })).toEqual([runId]);
  await backend.getRun(runId, { wait: 20 });
});

test('search matches words across the input, answer and feedback, but only those that the caller may read', async () => {
  const { addRun, findIds, backend } = await serveSearchApi();
  const output = { ...BENIGN, reason: 'A scheduled Nessus scan.' };
  await addRun('own', { caller: 'ann', input: { note: 'Café ticket', port: 8834 }, output });
  await addRun('child', { caller: 'ann', input: { account: 'confidential' }, parent: { runId: 'own', workflow: 'w' } });
  await backend.sendFeedback('own', { label: 'malicious', comment: 'Under investigation.' });
  const callerIdentity = { name: 'ann', permissions: ['run'] };
  for (const [search, operatorIds, callerIds] of [
    ['CAFÉ  nessus 8834 malicious', ['own'], ['own']],
    ['nessus qualys', [], []],
    ['note', [], []],
    ['investigation', ['own'], []],
    ['confidential', ['child'], []],
    [' ', ['child', 'own'], ['child', 'own']],
  ])
    expect([search, await findIds({ search }), await findIds({ search }, callerIdentity)]).toEqual([
      search,
      operatorIds,
      callerIds,
    ]);
});

test('search reads a bounded number of logs for each page', async () => {
  const { addRun, backend, findIds, runtime, catalog } = await serveSearchApi();
  await addRun('oldest', { input: 'needle' });
  const runCount = MAX_SEARCHED_LOGS + 20;
  const addOtherRun = (index) => storeTestRun(runtime, catalog.get('other'), `r${index}`);
  await pMap(Array(runCount).keys(), addOtherRun, { concurrency: 8 });
  expect(await backend.listRuns({ search: 'needle' })).toEqual({ runs: [], cursor: expect.any(String) });
  expect(await findIds({ search: 'needle' })).toEqual(['oldest']);
}, 60_000);

test('an unknown verdict or label is rejected with the valid values, unless an accessible run has it', async () => {
  const { addRun, findIds, runtime } = await serveSearchApi();
  await addRun('earlier', { context: { tenant: 'globex' }, output: { verdict: 'retired' } });
  const expectedError = { status: 400, message: expect.stringContaining('The valid values are: benign, malicious.') };
  await expect(findIds({ label: 'bengin' })).rejects.toMatchObject(expectedError);
  await expect(findIds({ verdict: 'retired' }, { name: 'ann', context: { tenant: 'acme' } })).rejects.toMatchObject(
    expectedError,
  );
  expect(await findIds({ verdict: 'retired' })).toEqual(['earlier']);
  for (const query of [{ verdict: 'retired', entity: 'none' }, MALICIOUS, { agent: 'other', verdict: 'any' }])
    expect(await findIds(query)).toEqual([]);

  const identifyCaller = () => ({ caller: 'local', permissions: ['operate'] });
  const appWithoutCatalog = createApi({ services: runtime, getCatalog: () => new Map(), identifyCaller });
  expect(await (await appWithoutCatalog.request('/runs?verdict=bengin')).text()).toContain('benign, malicious');
});
