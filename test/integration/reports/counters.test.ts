import { randomBytes } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { DAY_MS } from '../../../lib/core/util/time.ts';
import { deleteTenant } from '../../../lib/engine/lifecycle/delete-tenant.ts';
import { buildLogRecordKey } from '../../../lib/io/storage/keys.ts';
import { decompressRecord } from '../../../lib/runs/log/record-compression.ts';
import { createDecision, createReply, waitingRecord } from '../../support/run-records.ts';
import { createAlert, createDeployment, createRunId } from './harness.ts';

const listGroupCounts = ({ groups }) => groups.map(({ value, runCount }) => [value, runCount]);

function readStoredText({ memoryTable }) {
  const toText = ({ packed: compressedBody, ...item }) =>
    JSON.stringify(item) + (compressedBody ? decompressRecord(compressedBody) : '');
  return memoryTable.listAllItems().map(toText).join();
}

test('a report reads as many items for 1,000 runs as for 50, and fewer than 300 items are pending before it', async () => {
  const deployment = createDeployment();
  const { metrics, client, memoryTable } = deployment;
  const countReadItems = async (startIndex, endIndex) => {
    for (let index = startIndex; index < endIndex; index++)
      await deployment.storeEndedRun(createRunId(index), { alert: createAlert({ type: `type-${index % 5}` }) });
    expect(memoryTable.listPartition('statistics#pending').length).toBeLessThan(300);
    expect((await client.getReport()).runCount).toBe(endIndex);
    metrics.readItemCount = 0;
    await client.getReport({ groupBy: 'type' });
    return metrics.readItemCount;
  };
  const smallReadCount = await countReadItems(0, 50);
  expect(await countReadItems(50, 1000)).toBe(smallReadCount);
  expect(smallReadCount).toBeLessThan(20);
});

test("a restricted operator's report neither includes nor reads the counters of other tenants", async () => {
  const { storeEndedRun, client, metrics, openProcess } = createDeployment();
  for (let index = 0; index < 50; index++)
    await storeEndedRun(createRunId(index), {
      tenant: `tenant-${index}`,
      alert: createAlert({ resource: `i-${index}` }),
    });
  await storeEndedRun(createRunId(50));
  expect((await client.getReport({ groupBy: 'resource' })).groups).toHaveLength(51);
  const { client: tenantClient } = openProcess({ context: { tenant: 'tenant-7' } });
  metrics.readItemCount = 0;
  expect(listGroupCounts(await tenantClient.getReport({ groupBy: 'resource' }))).toEqual([['i-7', 1]]);
  expect(metrics.readItemCount).toBeLessThan(20);
  await expect(tenantClient.getReport({ tenant: 'tenant-8' })).rejects.toMatchObject({ status: 403 });
});

test('the period is whole UTC days, 30 by default, by the day on which a run was created', async () => {
  const { storeEndedRun, client, clock } = createDeployment();
  await storeEndedRun(createRunId(1), { durationMs: DAY_MS });
  await storeEndedRun(createRunId(2));
  clock.nowMs += 29 * DAY_MS;
  expect(await client.getReport()).toMatchObject({
    since: '2027-01-11',
    until: '2027-02-09',
    days: [{ day: '2027-01-11' }],
  });
  expect(await client.getReport({ until: '2027-01-10T01:00Z' })).toMatchObject({ since: '2026-12-12', runCount: 1 });
  expect(await client.getReport({ since: '2027-01-10T23:00Z' })).toMatchObject({ since: '2027-01-10', runCount: 2 });
});

test('the mean time to verdict is exact, and its percentiles are within 5%', async () => {
  const { storeEndedRun, client } = createDeployment();
  for (let index = 1; index <= 100; index++) await storeEndedRun(createRunId(index), { durationMs: index * 1000 });
  await storeEndedRun(createRunId(0), { verdict: null, durationMs: 3_600_000, costUsd: null });
  const { timeToVerdict, unpricedCount, costUsd } = await client.getReport();
  expect([timeToVerdict.meanMs, unpricedCount, costUsd]).toEqual([50_500, 1, 1]);
  expect(Math.abs(timeToVerdict.medianMs / 50_000 - 1)).toBeLessThan(0.05);
  expect(Math.abs(timeToVerdict.p90Ms / 90_000 - 1)).toBeLessThan(0.05);
});

test('a run is counted from its first wait, and an expired approval has no decision time', async () => {
  const { startRun, appendRecord, client, clock } = createDeployment();
  const id = createRunId(1);
  await startRun(id);
  await appendRecord(id, createReply(Array(4).fill({ approval: { args: {}, expiresAt: clock.nowMs + DAY_MS } })));
  expect((await client.getReport()).runCount).toBe(0);
  await appendRecord(id, waitingRecord);
  expect((await client.getReport()).statuses).toEqual({ waiting: 1 });
  for (const [index, decision] of ['approved', 'denied', 'expired'].entries()) {
    clock.nowMs += 1000;
    await appendRecord(id, createDecision(`c${index + 1}`, decision));
  }
  const { statuses, approvals } = await client.getReport();
  expect(statuses).toEqual({ running: 1 });
  expect(approvals).toEqual({ requested: 4, approved: 1, denied: 1, expired: 1, meanDecisionMs: 1500 });
});

test('copies of a finding are in one row, and runs without the field are in the null row', async () => {
  const { storeEndedRun, client } = createDeployment();
  const securityHubCopy = createAlert({
    id: 'arn:aws:guardduty:us-east-1:012345678901:detector/d/finding/finding',
    type: 'TTPs/Discovery/Recon:EC2-Portscan',
  });
  const alerts = [createAlert(), securityHubCopy, createAlert({ id: 'other', type: null }), undefined];
  for (const [index, alert] of alerts.entries())
    await storeEndedRun(createRunId(index), { alert, dryRun: index === 0 });
  const listGroups = async (groupBy) => listGroupCounts(await client.getReport({ groupBy }));
  expect(await listGroups('alert.type')).toEqual([
    ['Recon:EC2/Portscan', 2],
    [null, 2],
  ]);
  expect(await listGroups('id')).toEqual([
    ['finding', 2],
    ['other', 1],
    [null, 1],
  ]);
  expect(await listGroups('alert.entities.ip')).toEqual([[null, 4]]);
  expect(await listGroups('dryRun')).toEqual([
    ['false', 3],
    ['true', 1],
  ]);
});

test('free-text verdicts and excess groups are reported as "(other)" and omittedGroupCount, and the totals include them', async () => {
  const { storeEndedRun, client } = createDeployment();
  for (let index = 0; index < 60; index++) {
    const hostNames = Array.from({ length: 20 }, (_, hostIndex) => `host-${index}-${hostIndex}`);
    await storeEndedRun(createRunId(index), {
      verdict: `verdict ${index}`,
      alert: createAlert({ entities: { host: hostNames } }),
    });
  }
  const { runCount, verdicts, groups, omittedGroupCount } = await client.getReport({ groupBy: 'host' });
  expect([runCount, groups.length, omittedGroupCount]).toEqual([60, 1000, 200]);
  expect([Object.keys(verdicts).length, verdicts['(other)']]).toEqual([51, 10]);
});

test('the largest alerts are counted in items below the size limit, and long values stay distinct', async () => {
  const { storeEndedRun, openProcess } = createDeployment();
  for (let index = 0; index < 16; index++) {
    const createValues = () => Array.from({ length: 20 }, () => randomBytes(192).toString('base64'));
    const entities = Object.fromEntries(Object.keys(createAlert().entities).map((type) => [type, createValues()]));
    await storeEndedRun(createRunId(index), { alert: createAlert({ resource: 'x'.repeat(5000) + index, entities }) });
  }
  let maxBytes = 0;
  const interceptWrite = (applyWrite, { packed: compressedBody, body }) => {
    maxBytes = Math.max(maxBytes, (compressedBody ?? body ?? '').length);
    return applyWrite();
  };
  const { groups } = await openProcess({ interceptWrite }).client.getReport({ groupBy: 'resource' });
  expect(groups.map(({ value }) => value.length)).toEqual(Array(16).fill(300));
  expect(maxBytes).toBeLessThan(390_000);
});

test('an unreadable run makes the report incomplete, and the other runs are still counted', async () => {
  const { storeEndedRun, memoryTable, openProcess } = createDeployment();
  for (const index of [1, 2]) await storeEndedRun(createRunId(index));
  const item = memoryTable.get(buildLogRecordKey(createRunId(1), 1));
  memoryTable.put({ ...item, body: item.body.replace('"version":2', '"version":99') });
  expect(await openProcess().client.getReport()).toMatchObject({ incomplete: true, runCount: 1 });
  memoryTable.put(item);
  const report = await openProcess().client.getReport();
  expect([report.incomplete, report.runCount]).toEqual([undefined, 2]);
});

test('counters expire within 1/24 of the retention after their runs', async () => {
  const { storeEndedRun, client, clock } = createDeployment();
  await storeEndedRun(createRunId(1), { retentionMs: DAY_MS });
  await storeEndedRun(createRunId(2));
  clock.nowMs += DAY_MS - 1;
  expect((await client.getReport()).runCount).toBe(2);
  clock.nowMs += DAY_MS / 24 + 1;
  expect((await client.getReport()).runCount).toBe(1);
});

test('deleting a run or a tenant leaves none of its text in the table, even if a counted run has expired', async () => {
  const deployment = createDeployment();
  const { storeEndedRun, addLabel, client, clock, services, memoryTable } = deployment;
  const storePrivateRun = (index, fields) =>
    storeEndedRun(createRunId(index), { verdict: 'private', alert: createAlert({ resource: 'private' }), ...fields });
  await storeEndedRun(createRunId(0), { alert: createAlert() });
  await storePrivateRun(1);
  await addLabel(createRunId(1), 'private');
  await client.getReport();
  await client.deleteRun(createRunId(1));
  expect(readStoredText(deployment)).not.toContain('private');

  await storePrivateRun(2, { tenant: 'private', retentionMs: DAY_MS });
  await storePrivateRun(3, { tenant: 'private' });
  await client.getReport();
  clock.nowMs += DAY_MS + 60_000;
  for (const item of memoryTable.listAllItems()) if (item.expiresAt * 1000 <= clock.nowMs) memoryTable.delete(item);
  expect((await client.getReport()).runCount).toBe(3);
  expect(await deleteTenant(services, new Map(), { tenant: 'private', actor: 'user', deadline: Infinity })).toEqual({
    isFinished: true,
  });
  expect(readStoredText(deployment)).not.toContain('private');
  expect((await client.getReport()).runCount).toBe(1);
});

test('a label that precedes the verdict is compared with it case-insensitively', async () => {
  const { startRun, addLabel, endRun, client } = createDeployment();
  await startRun(createRunId(0));
  await addLabel(createRunId(0), 'Benign');
  await endRun(createRunId(0), 'benign');
  expect(await client.getReport()).toMatchObject({ labelledCount: 1, agreement: 1 });
});
