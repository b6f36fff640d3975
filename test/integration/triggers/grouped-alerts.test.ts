import { expect, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { serveSiem } from './siem.ts';
import { createGuardDutyEvent, createSecurityHubEvent } from './support.ts';

const trigger = { dedupe: { key: '{{alert.resource}}', window: '1h' } };

test('grouped alerts are stored in full and masked, paginated in order, and deleted with their run', async () => {
  const { deliverAlert, admin, createClient, runtime, waitForRun } = await serveSiem({ trigger, redact: ['ssn'] });
  const { runId } = await deliverAlert(1);
  const log = 'x'.repeat(900_000);
  for (const alertNumber of [2, 3, 4, 5]) {
    const expected = { outcome: 'repeat', runId, reason: expect.stringContaining(`grouped with run ${runId}`) };
    expect(await deliverAlert(alertNumber, { log, ssn: '078-05-1120' })).toMatchObject(expected);
  }
  expect(await waitForRun(runId)).toMatchObject({ repeats: 4 });
  const firstPage = await admin.listAlerts(runId);
  const lastPage = await admin.listAlerts(runId, { cursor: firstPage.cursor });
  expect([firstPage.alerts.length, lastPage.cursor]).toEqual([3, null]);
  expect([...firstPage.alerts, ...lastPage.alerts]).toMatchObject(
    [2, 3, 4, 5].map((alertNumber) => ({ alert: { id: `id-${alertNumber}` }, input: { log, ssn: '[redacted]' } })),
  );
  expect((await admin.listAlerts(runId, { limit: 1 })).alerts).toHaveLength(1);
  await expect(admin.listAlerts(runId, { cursor: '!' })).rejects.toMatchObject({ status: 400 });
  await expect(createClient('ann run').listAlerts(runId)).rejects.toMatchObject({ status: 404 });

  const { table, blobs } = runtime;
  const partitionKey = `repeats#${runId}-${(await runtime.runs.read(runId)).created.instanceId}`;
  const items = await Array.fromAsync(table.queryPartition(partitionKey));
  await admin.deleteRun(runId);
  expect([items.length, await Array.fromAsync(table.queryPartition(partitionKey))]).toEqual([4, []]);
  await expect(blobs.get(items[0].blob)).rejects.toThrow();
  expect(await deliverAlert(1)).toMatchObject({ outcome: 'redelivered', reason: expect.stringContaining('deleted') });
  expect(await deliverAlert(6)).toMatchObject({ outcome: 'started' });
});

test('the counts that release 0.1.0 stored are retained, and later alerts are added to them', async () => {
  const { deliverAlert, admin, runtime } = await serveSiem({ trigger });
  const { runs } = runtime;
  // Release 0.1.0 did not set `instanceId` on a run, and stored one empty item for each repeat.
  const createRun = runs.create.bind(runs);
  runs.create = (id, created) => createRun(id, { ...created, instanceId: undefined });
  const { runId } = await deliverAlert(1);
  await runtime.table.put({ pk: `repeats#${runId}`, sk: 'ff00', expiresAt: 2 ** 32 });
  await deliverAlert(2);
  expect(await admin.getRun(runId)).toMatchObject({ repeats: 2 });
  expect((await admin.listAlerts(runId)).alerts).toMatchObject([{ input: null }, { input: { marker: 'marker-2' } }]);
});

test('the response states that a second identical body with no id started no run', async () => {
  const { deliverAlert } = await serveSiem();
  const { runId } = await deliverAlert(1, { key: undefined });
  const reason = expect.stringMatching(/no id, and the same content .* no second run was started/);
  expect(await deliverAlert(1, { key: undefined })).toMatchObject({ outcome: 'redelivered', runId, reason });
});

test.each(['', ' ', null])('alerts whose mapped id is %j each start a run', async (key) => {
  const { deliverAlert } = await serveSiem();
  for (const alertNumber of [1, 2])
    expect(await deliverAlert(alertNumber, { key })).toMatchObject({ outcome: 'started' });
});

test('a known id with different content is stored once, and is not counted as a repeat', async () => {
  const { deliverAlert, admin } = await serveSiem();
  const { runId } = await deliverAlert(1);
  for (const _ of [1, 2])
    expect(await deliverAlert(2, { key: 'id-1' })).toMatchObject({
      reason: expect.stringContaining('content differs'),
    });
  expect((await admin.listAlerts(runId)).alerts).toMatchObject([
    { outcome: 'redelivered', input: { marker: 'marker-2' } },
  ]);
  expect(await admin.getRun(runId)).toMatchObject({ repeats: 0 });
});

test('when one finding of a batch fails, the response is 503 and lists the outcome of each', async () => {
  const { admin, runtime } = await serveSiem({ triggers: [{ type: 'securityhub' }], task: 'Go.' });
  const { runs } = runtime;
  const createRun = runs.create.bind(runs);
  runs.create = (id, created) =>
    created.alert.id === 'b' ? Promise.reject(new Error('Throttled.')) : createRun(id, created);
  const event = createSecurityHubEvent({ Id: 'a' }, { Id: 'b' }, { Id: 'c', RecordState: 'ARCHIVED' });
  const { status, problem } = await admin.sendEvent(event).catch((error) => error);
  const outcomes = problem.deliveries.map(({ alertId, outcome }) => `${alertId} ${outcome}`);
  expect([status, ...outcomes]).toEqual([503, 'a started', 'b failed', 'c skipped']);
  runs.create = createRun;
  await admin.sendEvent(event);
  expect((await admin.listRuns()).runs).toHaveLength(2);
});

test('runs show lists the grouped alerts', async () => {
  const files = createCliProject({
    'agents/triage.yaml': { model: MODEL, task: 'Go.', triggers: [{ type: 'guardduty', ...trigger }] },
    'agents/triage.script.yaml': { replies: [{ text: 'Done.' }] },
  });
  const { client } = await startDev(files, '--script', 'agents');
  const [{ runId }] = await client.sendEvent(createGuardDutyEvent('first'));
  await client.sendEvent(createGuardDutyEvent('second'));
  expect((await files.runCli('runs', 'show', runId)).stdout).toMatch(/Grouped alerts: 1.*\n.*second {2}medium/);
  const { alerts } = (await files.runCli('runs', 'show', runId, '--json')).parseStdout();
  expect(alerts).toMatchObject([{ input: { detail: { id: 'second' } } }]);
});
