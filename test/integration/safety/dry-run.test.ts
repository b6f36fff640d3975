import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { deployAgent } from '../../support/agent.ts';
import { serveApi } from '../../support/api.ts';
import { createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { SESSION, serveSiem } from '../triggers/siem.ts';
import { createGuardDutyEvent } from '../triggers/support.ts';

const requestArbitrary = fc.record({
  dryRun: fc.boolean(),
  route: fc.constantFrom('hooks', 'events', 'runs'),
  key: fc.constantFrom('id-1', 'id-2', 'id-3', undefined),
  host: fc.constantFrom('web-1', 'web-1', 'web-2'),
  tenant: fc.constantFrom(undefined, 'acme'),
});
const settingsArbitrary = fc.record({
  trigger: fc.constantFrom({}, { dedupe: { key: '{{alert.resource}}', window: '1h' } }),
  memory: fc.record({
    session: fc.constantFrom(undefined, 'queue').map((whenBusy) => ({ ...SESSION, id: '{{input.host}}', whenBusy })),
    longTerm: fc.boolean(),
  }),
});

/** Returns every item of the table, except those of the runs in `excludedIds`. */
async function dumpTable({ table }, excludedIds) {
  const keys = await Array.fromAsync(table.scanExpiredKeys(Number.MAX_SAFE_INTEGER));
  const includedKeys = keys.filter(
    // A run's search entries and report counters do not affect a later run.
    ({ pk }) =>
      !excludedIds.some((id) => pk === `run#${id}`) && !/^(slots|queue|index|statistics|counters|ledger)#/.test(pk),
  );
  return Promise.all(includedKeys.map((key) => table.get(key)));
}

/**
 * Sends each of `requests` and waits for its run. Returns the responses, prompts, events and writes of non-dry runs.
 */
async function replayRequests(settings, requests) {
  const siem = await serveSiem(settings);
  const { runtime, admin } = siem;
  const publishedIds = [];
  runtime.publishRunEvent = async ({ id }) => void publishedIds.push(id);
  const sendRequest = async ({ requestIndex, route, dryRun, key, host, tenant }) => {
    if (route !== 'runs') return siem.deliverAlert(requestIndex, { route, dryRun, key, host });
    const body = { input: { marker: `marker-${requestIndex}`, host }, context: tenant ? { tenant } : {}, dryRun };
    const options = { idempotencyKey: key ?? `key-${requestIndex}` };
    return admin.runAgent('triage', body, options).then(
      ({ runId }) => ({ runId, outcome: 'started' }),
      ({ status }) => ({ outcome: status }),
    );
  };
  const responses = [];
  const prompts = [];
  for (const request of requests) {
    const itemsBefore = request.dryRun && (await dumpTable(runtime, []));
    const promptCount = siem.prompts.length;
    const { outcome, runId } = await sendRequest(request);
    if (runId) {
      await siem.waitForRun(runId);
      await runtime.executions.drainRun(runId);
    }
    if (!request.dryRun) {
      responses.push({ outcome, runId });
      prompts.push(siem.prompts.slice(promptCount));
    } else if (request.route !== 'runs' || runId) {
      expect(await admin.getRun(runId)).toMatchObject({ dryRun: true, status: 'succeeded' });
      expect([outcome, await dumpTable(runtime, [runId])]).toEqual(['started', itemsBefore]);
    }
  }
  return { responses, prompts, publishedIds, writes: siem.getWrites() };
}

test('interleaved dry runs do not change the responses, prompts, events or writes of real runs', async () => {
  const sameKeyRequests = [true, false].map((dryRun) => ({ dryRun, route: 'runs', key: 'id-1' }));
  const compareHistories = async (settings, unnumberedRequests) => {
    const requests = unnumberedRequests.map((request, requestIndex) => ({ ...request, requestIndex }));
    const nonDryRunRequests = requests.filter(({ dryRun }) => !dryRun);
    expect(await replayRequests(settings, requests)).toEqual(await replayRequests(settings, nonDryRunRequests));
  };
  await fc.assert(
    fc.asyncProperty(settingsArbitrary, fc.array(requestArbitrary, { minLength: 5, maxLength: 7 }), compareHistories),
    { seed: 1, numRuns: 7, endOnFailure: true, examples: [[{}, sameKeyRequests]] },
  );
}, 120_000);

describe('a dry run in a session', () => {
  test('receives the completed session turns, and is not blocked by the open run', async () => {
    const siem = await serveSiem({ memory: { session: SESSION }, approval: 'required' });
    const { runId } = await siem.deliverAlert(1);
    await siem.admin.decide(runId, (await siem.waitForRun(runId)).pending[0].id, { approved: true }, { wait: 20 });
    await siem.waitForRun((await siem.deliverAlert(2)).runId);
    const dryRunDelivery = await siem.deliverAlert(3, { dryRun: true });
    expect(await siem.waitForRun(dryRunDelivery.runId)).toMatchObject({ status: 'succeeded', dryRun: true });
    expect(siem.prompts.at(-1)).toEqual(['marker-1', 'marker-3']);
  });

  test('that release 0.1.0 stored as a session turn is excluded from the history, and evicts no turn', async () => {
    const { admin, runtime, prompts } = await serveSiem({ memory: { session: { turns: 1 } } });
    const runTurn = (marker, dryRun) =>
      admin.runAgent('triage', { input: { marker }, sessionId: 's', dryRun }, { wait: 20 });
    const runIds = [(await runTurn('marker-1')).runId, (await runTurn('marker-2', true)).runId];
    const { table } = runtime;
    const key = { pk: `session#${(await runtime.runs.read(runIds[0])).created.session.key}`, sk: 'session' };
    await table.put({ ...(await table.get(key)), runIds, lastRunId: runIds[1] });
    expect((await admin.getSession('triage', 's')).turns).toMatchObject([{ input: { marker: 'marker-1' } }]);
    await runTurn('marker-3');
    expect(prompts.at(-1)).toEqual(['marker-1', 'marker-3']);
  });
});

test('a dry-run delivery of an archived finding does not end the dedupe window of its group', async () => {
  const { admin } = await serveSiem({ triggers: [{ type: 'guardduty' }], task: 'Go.' });
  await admin.sendEvent(createGuardDutyEvent('a'));
  const archivedEvent = createGuardDutyEvent('a', { updatedAt: 'second', service: { archived: true } });
  expect(await admin.sendEvent(archivedEvent, { dryRun: true })).toMatchObject([{ outcome: 'skipped' }]);
  expect(await admin.sendEvent(createGuardDutyEvent('a', { updatedAt: 'third' }))).toMatchObject([
    { outcome: 'repeat' },
  ]);
});

test('a status event of a dry run does not trigger a run', async () => {
  const triggers = [{ type: 'eventbridge', pattern: { source: ['stepagent', 'aws.states'] } }];
  const createReply = () => ({ text: 'Done.' });
  const { admin, runtime } = await serveApi({
    first: { script: createReply },
    second: { script: createReply, triggers },
  });
  for (const dryRun of [true, false]) {
    const { runId } = await admin.runAgent('first', { dryRun }, { wait: 20 });
    const { execution } = (await runtime.runs.read(runId)).created;
    for (const event of [
      { source: 'stepagent', 'detail-type': 'Run Ended', detail: { agent: 'first', runId, dryRun } },
      { source: 'aws.states', 'detail-type': 'Step Functions Execution Status Change', detail: { name: execution } },
    ])
      expect(await admin.sendEvent(event)).toMatchObject([{ outcome: dryRun ? 'skipped' : 'started' }]);
  }
});

test('a read that requires approval in a dry run sends no notification', async () => {
  const webhookServer = await startHttpServer(() => ({}));
  const approval = { notify: [{ webhook: webhookServer.url, allowPrivate: true }] };
  const createReply = () => createToolCallReply('calculator', { expression: '1' });
  const { runUntilEndOrPause } = await deployAgent({ tools: { calculator: { approval } } }, { script: createReply });
  for (const dryRun of [true, false]) {
    expect(await runUntilEndOrPause({ dryRun })).toMatchObject({ status: 'waiting' });
    expect(webhookServer.requests).toHaveLength(dryRun ? 0 : 1);
  }
});

test('an invalid or unsupported dryRun query parameter returns 400', async () => {
  const { sendRequest, admin } = await serveSiem();
  const paths = ['/events', '/hooks/triage'].flatMap((path) =>
    ['', '=', '=1', '=TRUE'].map((value) => `${path}?dryRun${value}`),
  );
  for (const path of [...paths, '/agents/triage/runs?dryRun=true']) {
    const response = await sendRequest(path, {
      token: path.includes('hooks') ? 'siem-token' : undefined,
      body: '{"source":"siem"}',
    });
    expect([path, response.status, (await response.json()).detail]).toEqual([
      path,
      400,
      expect.stringContaining('dryRun'),
    ]);
  }
  expect((await admin.listRuns()).runs).toEqual([]);
});
