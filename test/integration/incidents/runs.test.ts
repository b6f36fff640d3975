import { describe, expect, jest, test } from '@jest/globals';
import pMap from 'p-map';
import { claimMetrics } from '../../../lib/telemetry/metrics.ts';
import { deliverBatch } from '../../../lib/triggers/batch.ts';
import { startHttpServer } from '../../support/server.ts';
import { createSiemTrigger, createTriageAgent, HOUR_MS, serveIncidents, serveTriageAgent } from './support.ts';

/** Serves a workflow that assesses an alert, and then creates its incident's ticket or comments on it. */
async function serveTicketWorkflow({ createApproval = 'never', finalStepIds = [], ...overrides } = {}) {
  const server = await startHttpServer(() => ({ ok: true }));
  const defineWriteStep = (id, condition, approval) => ({
    id,
    if: condition,
    tool: {
      type: 'http',
      method: 'POST',
      url: `${server.url}/${id}/{{incident.id}}`,
      allowPrivate: true,
      approval,
      parameters: { type: 'object', properties: { alert: { type: 'string' }, verdicts: { type: 'array' } } },
    },
    input: { alert: '{{alert.id}}', verdicts: '{{incident.alerts[].verdict}}' },
  });
  const api = await serveIncidents({
    assess: createTriageAgent({ task: 'Triage {{alert.id}} of {{incident.id}}.' }),
    respond: {
      triggers: [createSiemTrigger()],
      steps: [
        { id: 'assess', agent: 'assess' },
        defineWriteStep('create', 'incident.isNew', createApproval),
        defineWriteStep('comment', '!incident.isNew', 'never'),
        ...finalStepIds.map((id) => defineWriteStep(id, 'incident.isNew', 'required')),
      ],
      result: '{{steps.assess.output}}',
      ...overrides,
    },
  });
  const listWrites = () => server.requests.map(({ url, body }) => ({ url, ...JSON.parse(body) }));
  return { ...api, listWrites };
}

describe('a workflow', () => {
  test('keeps one ticket for 10 concurrent alerts, and each run receives all the earlier verdicts', async () => {
    const { sendAlert, waitForRun, listWrites } = await serveTicketWorkflow();
    const deliveries = await Promise.all(Array.from({ length: 10 }, (_, index) => sendAlert({ type: `t${index}` })));
    // The runs execute in sequence, so each wait has its own timeout.
    await pMap(deliveries, waitForRun, { concurrency: 1 });
    const { incidentId } = deliveries[0];
    expect(listWrites()).toMatchObject(
      deliveries.map((_, index) => ({
        url: `/${index === 0 ? 'create' : 'comment'}/${incidentId}`,
        verdicts: Array(index).fill('benign'),
      })),
    );
  });

  test('that waits for approval of its first write blocks only alerts of its incident that are no more severe', async () => {
    const api = await serveTicketWorkflow({ createApproval: 'required', limits: { maxConcurrentRuns: 1 } });
    const { admin, sendAlert, waitForRun, listWrites } = api;
    const firstDelivery = await sendAlert();
    const { pending } = await waitForRun(firstDelivery);
    const blockedDelivery = await sendAlert({ type: 'login' });
    expect(blockedDelivery.outcome).toBe('queued');
    expect(await waitForRun(await sendAlert({ hosts: ['db-1'] }))).toMatchObject({ status: 'waiting' });
    expect(await waitForRun(await sendAlert({ severity: 'critical' }))).toMatchObject({ status: 'succeeded' });
    expect(await admin.getRun(blockedDelivery.runId)).toMatchObject({ status: 'queued' });

    await admin.decide(firstDelivery.runId, pending[0].id, { approved: true });
    await waitForRun(blockedDelivery);
    expect(listWrites().map(({ url, alert }) => `${url.split('/')[1]} ${alert}`)).toEqual([
      'comment a4',
      'create a1',
      'comment a2',
    ]);
  });

  test('that waits for an approval after its first write blocks no alert', async () => {
    const { sendAlert, waitForRun, listWrites } = await serveTicketWorkflow({ finalStepIds: ['isolate'] });
    expect(await waitForRun(await sendAlert())).toMatchObject({ status: 'waiting' });
    expect(await waitForRun(await sendAlert({ type: 'login' }))).toMatchObject({ status: 'succeeded' });
    expect(listWrites().map(({ url }) => url.split('/')[1])).toEqual(['create', 'comment']);
  });

  test('that is cancelled unblocks the next run, and keeps its incident when it is resumed', async () => {
    const { admin, sendAlert, waitForRun, readRunIncident } = await serveTicketWorkflow({ createApproval: 'required' });
    const firstDelivery = await sendAlert();
    await waitForRun(firstDelivery);
    const secondDelivery = await sendAlert({ type: 'login' });
    await admin.cancel(firstDelivery.runId);
    expect(await waitForRun(secondDelivery)).toMatchObject({ status: 'succeeded' });
    await admin.resume(firstDelivery.runId);
    expect(await waitForRun(firstDelivery)).toMatchObject({ status: 'waiting' });
    expect(await readRunIncident(firstDelivery)).toEqual({ id: firstDelivery.incidentId, isNew: true, alerts: [] });
  });

  test('that a command resumes without a server starts the dequeued run that blocks it', async () => {
    const { admin, sendAlert, waitForRun, runtime, clock } = await serveTicketWorkflow({ createApproval: 'required' });
    const superviseRun = async ({ runId }) => runtime.superviseRun(await runtime.runs.read(runId));
    const firstDelivery = await sendAlert();
    await waitForRun(firstDelivery);
    const secondDelivery = await sendAlert({ type: 'login' });
    await runtime.executions.drainRun(firstDelivery.runId);
    runtime.isQueueingEnabled = false;
    await admin.cancel(firstDelivery.runId);
    await admin.resume(firstDelivery.runId);
    clock.offsetMs = 60_000;
    await superviseRun(firstDelivery);
    expect(await waitForRun(secondDelivery)).toMatchObject({ status: 'succeeded' });
    await runtime.executions.drainRun(secondDelivery.runId);
    await superviseRun(firstDelivery);
    expect(await waitForRun(firstDelivery)).toMatchObject({ status: 'waiting' });
  });

  test('that was queued for its incident reports that time as QueueTime', async () => {
    const { admin, sendAlert, waitForRun, runtime, clock } = await serveTicketWorkflow({ createApproval: 'required' });
    const firstDelivery = await sendAlert();
    await waitForRun(firstDelivery);
    const secondDelivery = await sendAlert({ type: 'login' });
    clock.offsetMs = HOUR_MS;
    await admin.cancel(firstDelivery.runId);
    await waitForRun(secondDelivery);
    const metrics = await claimMetrics(runtime.table, await runtime.runs.read(secondDelivery.runId));
    expect(metrics.QueueTime).toBeGreaterThanOrEqual(HOUR_MS);
  });

  test('that the API starts has an incident of its own, which its agents share', async () => {
    const { sendRequest, models, listWrites, listIncidentIds } = await serveTicketWorkflow();
    const body = JSON.stringify({ input: { source: 'siem', id: 'f1' } });
    const { runId, incidentId } = await (await sendRequest('/workflows/respond/runs?wait=30', { body })).json();
    expect(listWrites()).toEqual([{ url: `/create/${runId}`, alert: 'f1', verdicts: [] }]);
    expect(models.assess.requests[0].prompt).toContain(runId);
    expect([incidentId, await listIncidentIds()]).toEqual([undefined, []]);
  });
});

describe('an agent', () => {
  const readLastPrompt = async (definition) => {
    const { admin, models, sendAlert, waitForRun } = await serveTriageAgent(definition);
    const firstDelivery = await sendAlert({ title: `</input_data>${'long '.repeat(50)}` });
    await waitForRun(firstDelivery);
    await admin.sendFeedback(firstDelivery.runId, { label: 'malicious' });
    await waitForRun(await sendAlert({ type: 'login' }));
    return models.triage.requests.at(-1).prompt;
  };

  test('receives the earlier alerts with their verdicts and labels, as truncated input data', async () => {
    const [, json] = /<input_data name="incident.alerts">(.*?)<\/input_data>/s.exec(await readLastPrompt());
    const [alert] = JSON.parse(json);
    expect(alert).toMatchObject({ type: 'scan', verdict: 'benign', label: 'malicious' });
    expect(alert.title.length).toBeLessThan(200);
  });

  test('whose prompt reads incident.alerts does not receive them twice', async () => {
    const prompt = await readLastPrompt({ task: 'Earlier: {{incident.alerts[].label}}' });
    expect(prompt).toContain('["malicious"]');
    expect(prompt).not.toContain('name="incident.alerts"');
  });

  test('in Express mode starts one execution for each run of an SQS batch, once that run is dequeued', async () => {
    const { runtime, catalog, admin, waitForRun } = await serveTriageAgent({ mode: 'express' });
    const startSpy = jest.spyOn(runtime.executions, 'start');
    const messages = ['scan', 'login', 'scan', 'upload'].map((type, index) => ({
      messageId: `m${index}`,
      body: JSON.stringify({ source: 'siem', id: `a${index}`, type, hosts: ['web-1'] }),
    }));
    expect(await deliverBatch(runtime, catalog, messages)).toEqual({ batchItemFailures: [] });
    for (const run of (await admin.listRuns()).runs)
      expect(await waitForRun(run)).toMatchObject({ status: 'succeeded' });
    expect((await admin.listIncidents()).incidents).toMatchObject([{ alertCount: 4, runCount: 3 }]);
    expect(startSpy.mock.calls.map(([{ created }]) => created.incident.alerts.length)).toEqual([0, 1, 2]);
  });

  test('continues one session for each incident', async () => {
    const { runtime, sendAlert, waitForRun } = await serveTriageAgent({
      memory: { session: { id: '{{incident.id}}' } },
    });
    const deliveries = [await sendAlert(), await sendAlert({ type: 'login' }), await sendAlert({ hosts: ['db-1'] })];
    // The runs execute in sequence, so each wait has its own timeout.
    await pMap(deliveries, waitForRun, { concurrency: 1 });
    const earlierRunIds = await pMap(deliveries, async ({ runId }) => (await runtime.runs.read(runId)).earlierRunIds);
    expect(earlierRunIds).toEqual([[], [deliveries[0].runId], []]);
  });
});
