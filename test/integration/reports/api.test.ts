import { cpSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { createApi } from '../../../lib/api/app.ts';
import { REPORT_SCHEMAS } from '../../../lib/api/contract/report.ts';
import { createTokenIdentityResolver } from '../../../lib/api/identity/token.ts';
import { Client } from '../../../lib/client/index.ts';
import { listSchemaViolations } from '../../../lib/core/json-schema/validate.ts';
import { createRefundAgent, createTextScript, serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createTempDirectory } from '../../support/files.ts';
import { openStore } from '../stored-formats/open-store.ts';
import { FILES, ORIGINS } from '../stored-formats/tenant-definitions.ts';
import { serveSiem } from '../triggers/siem.ts';

test("a workflow's report includes its child's cost, approval and label once", async () => {
  const { agent } = await createRefundAgent();
  const { admin, runtime } = await serveApi({
    refunds: { ...agent, verdict: 'text' },
    flow: { steps: [{ id: 'refund', agent: 'refunds' }] },
  });
  const { runId, pending } = await admin.runWorkflow('flow', {}, WAIT_OPTIONS);
  const { steps, usage } = await admin.decide(runId, pending[0].id, { approved: true }, WAIT_OPTIONS);
  const childId = steps[0].toolCalls[0].runId;
  for (const id of [childId, runId]) await runtime.executions.drainRun(id);
  expect(usage.costUsd).toBeGreaterThan(0);
  const expectedTotals = { runCount: 1, costUsd: usage.costUsd, approvals: { requested: 1, approved: 1 } };
  for (const query of [{}, { agent: 'flow' }, { agent: 'refunds' }])
    expect(await admin.getReport(query)).toMatchObject({ ...expectedTotals, labelledCount: 0 });

  await admin.sendFeedback(childId, { label: 'wrong' });
  const report = await admin.getReport({ groupBy: 'agent' });
  expect(listSchemaViolations(REPORT_SCHEMAS.Report, report)).toEqual([]);
  expect(report.groups).toMatchObject([
    { ...expectedTotals, value: 'flow', agreement: 0, confusion: { 'All done now.': { wrong: 1 } } },
  ]);
  await admin.sendFeedback(runId, { label: 'right' });
  expect((await admin.getReport()).labels).toEqual({ right: 1 });
  expect((await admin.getReport({ agent: 'refunds' })).labels).toEqual({ wrong: 1 });
  await admin.deleteRun(runId);
  for (const query of [{}, { agent: 'refunds' }])
    expect(await admin.getReport(query)).toMatchObject({ runCount: 0, costUsd: 0, days: [] });
});

test('repeats count as alerts, and a masked field is grouped under its mask', async () => {
  const trigger = {
    dedupe: { key: '{{alert.type}}', window: '1h' },
    alert: { id: '{{input.key}}', type: 'scan', resource: '{{input.host}}' },
  };
  const { deliverAlert, waitForRun, admin, runtime } = await serveSiem({ trigger, redact: ['host'] });
  const { runId } = await deliverAlert(1);
  await waitForRun(runId);
  await runtime.executions.drainRun(runId);
  expect((await admin.getReport()).alertCount).toBe(1);
  for (const alertNumber of [2, 3, 3]) await deliverAlert(alertNumber);
  expect((await admin.getReport({ groupBy: 'resource' })).groups).toMatchObject([
    { value: '[redacted]', runCount: 1, alertCount: 3 },
  ]);
});

test('a report requires `operate`, and an invalid parameter returns an error that lists the valid values', async () => {
  const { admin, createClient } = await serveApi({ triage: { script: createTextScript('Done.') } });
  await expect(createClient('user run').getReport()).rejects.toMatchObject({ status: 403 });
  await expect(admin.getReport({ groupBy: 'alert.day' })).rejects.toThrow(
    'Use one of: day, agent, tenant, dryRun, type,',
  );
  await expect(admin.getReport({ agent: 'triag' })).rejects.toThrow('"agent" is "triag". Use one of: triage.');
  expect(await admin.getReport({ agent: 'triage' })).toMatchObject({ runCount: 0, agreement: null });
});

test('the runs of release 0.1.0 are counted, in the tenants that the deployed templates resolve to', async () => {
  const fixtureUrl = new URL('../../fixtures/format-1-tenants', import.meta.url);
  const { writtenAt } = JSON.parse(readFileSync(new URL(`${fixtureUrl}.json`), 'utf8'));
  const dataDirectory = createTempDirectory();
  cpSync(fixtureUrl, dataDirectory, { recursive: true });
  const files = { ...FILES, 'flow.json': { ...FILES['flow.json'], tenant: '{{context.org}}' } };
  const store = await openStore(dataDirectory, writtenAt + 60_000, createTextScript('Done.'), {
    FILES: files,
    ORIGINS,
  });
  try {
    const getCatalog = () => new Map(Object.entries(store.deployedDefinitions));
    const app = createApi({
      services: store.runtime,
      getCatalog,
      identifyCaller: createTokenIdentityResolver('token'),
    });
    const client = new Client({
      url: 'http://127.0.0.1',
      token: 'token',
      fetch: (url, init) => app.request(url, init),
    });
    const report = await client.getReport();
    const topLevelRuns = (await client.listRuns()).runs.filter(({ parentRunId }) => !parentRunId);
    expect(topLevelRuns.length).toBeGreaterThan(4);
    expect([report.incomplete, report.runCount]).toEqual([undefined, topLevelRuns.length]);
    expect((await client.getReport({ tenant: 'stark', groupBy: 'agent' })).groups).toMatchObject([
      { value: 'flow', runCount: 1 },
    ]);
    await client.deleteTenant('stark');
    expect((await client.getReport()).runCount).toBe(topLevelRuns.length - 1);
  } finally {
    await store.runtime.close();
  }
});
