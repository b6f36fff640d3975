import { expect, jest, test } from '@jest/globals';
import { DAY_MS } from '../../../lib/core/util/time.ts';
import { reconcileOpenRuns } from '../../../lib/engine/lifecycle/reconcile.ts';
import { buildRunEvent } from '../../../lib/engine/lifecycle/run-event.ts';
import { startHttpServer } from '../../support/server.ts';
import { buildTriageAgent, serveFeedbackApi } from './support.ts';

const REUSE = { key: '{{alert.type}}', labels: ['benign'], ttl: '7d', sampleRate: 0 };

async function startTicketTool() {
  const { url } = await startHttpServer(() => ({}));
  return { type: 'http', method: 'POST', url, allowPrivate: true };
}

/** `model.reply` is the reply to the next requests. */
async function serveReuseApi(definition = {}, otherDefinitions = {}) {
  const model = { reply: { json: { verdict: 'benign' } } };
  const triage = buildTriageAgent({ feedback: { reuse: REUSE }, script: () => model.reply, ...definition });
  const api = await serveFeedbackApi({ triage, ...otherDefinitions });
  const runAndConfirm = async (...args) => {
    const result = await api.runAlert(...args);
    await api.labelRun(result, undefined, 'benign');
    return result;
  };
  /** Returns the id of the reused run, or the reason for the assessment. */
  const getOutcome = async (...args) => {
    const { reusedFrom, notReused } = await api.runAlert(...args);
    return reusedFrom ?? notReused.reason;
  };
  return { ...api, model, runAndConfirm, getOutcome, manifest: api.catalog.get('triage').manifest };
}

test('reuses a confirmed verdict without a model call or a prefetch, until a label on any run contradicts it', async () => {
  const { backend, runtime, models, runAlert, labelRun, getOutcome } = await serveReuseApi({
    tools: { calculator: null },
    prefetch: [{ tool: 'calculator', input: { expression: '1 + 1' } }],
  });
  const source = await runAlert();
  expect(await getOutcome()).toBe('no_confirmation');
  await labelRun(source, undefined, 'benign');

  const reused = await runAlert();
  const { runId: reusedFrom, text, output, definitionHash } = source;
  expect(reused).toMatchObject({ status: 'succeeded', verdict: 'benign', reusedFrom, text, output, definitionHash });
  expect(reused).toMatchObject({ steps: [], usage: { modelCalls: 0, costUsd: 0 } });
  expect(models.triage.requests).toHaveLength(2);
  expect((await backend.listRuns({ limit: 1 })).runs).toMatchObject([{ runId: reused.runId, reusedFrom }]);
  expect(buildRunEvent(await runtime.runs.read(reused.runId)).detail.reusedFrom).toBe(reusedFrom);

  await labelRun(reused, 'It was an attack.');
  expect((await runAlert()).notReused).toMatchObject({ reason: 'suspended', runId: reused.runId });
  expect(await backend.getReport()).toMatchObject({
    reusedCount: 1,
    reusedCorrectedCount: 1,
    labelledCount: 2,
    agreement: 1,
    confusion: { benign: { benign: 1 } },
  });
  await backend.deleteRun(reused.runId);
  expect(await getOutcome()).toBe('suspended');
});

test('shares a verdict only within a tenant, a caller scope and a mode, and deletes it with the tenant', async () => {
  const { backend, runtime, runAndConfirm, getOutcome, runAlert, labelRun } = await serveReuseApi();
  const request = { context: { tenant: 'acme' } };
  const source = await runAndConfirm({}, request);
  expect(await getOutcome({}, { context: { tenant: 'globex' } })).toBe('no_confirmation');
  expect(await getOutcome({}, { ...request, readsSharedFeedback: undefined })).toBe('no_confirmation');
  const dryRun = await runAlert({}, { ...request, dryRun: true });
  expect(dryRun.notReused.reason).toBe('no_confirmation');
  await labelRun(dryRun);
  expect(await getOutcome({}, request)).toBe(source.runId);

  const partitionKey = `reuse#${(await runtime.runs.read(source.runId)).created.reuseKey}`;
  const listJudgements = () => Array.fromAsync(runtime.table.queryPartition(partitionKey));
  expect(await listJudgements()).toHaveLength(1);
  await backend.deleteTenant('acme');
  expect(await listJudgements()).toEqual([]);
});

test('stops reusing a source that expires, is deleted or has another prompt, even if other runs reused it', async () => {
  const { backend, clock, manifest, runAndConfirm, runAlert, labelRun, getOutcome } = await serveReuseApi();
  const source = await runAlert();
  clock.offsetMs = 5 * DAY_MS;
  await labelRun(source, undefined, 'benign');
  clock.offsetMs = 11 * DAY_MS;
  expect(await getOutcome()).toBe(source.runId);
  clock.offsetMs = 12 * DAY_MS;
  expect(await getOutcome()).toBe('expired');
  await backend.deleteRun(source.runId);
  await runAndConfirm();
  manifest.system = ['Treat every scan as an attack.'];
  expect(await getOutcome()).toBe('definition_changed');
});

test('a sample that disagrees suspends its key until it is labelled, even if the first write fails', async () => {
  const { backend, runtime, model, manifest, runAndConfirm, runAlert, labelRun, getOutcome } = await serveReuseApi();
  const source = await runAndConfirm();
  manifest.reuse.sampleRate = 1;
  model.reply = { text: 'This is not JSON.' };
  expect(await runAlert()).toMatchObject({ status: 'failed', needsAttention: false, notReused: { reason: 'sampled' } });

  model.reply = { json: { verdict: 'malicious' } };
  const putItem = runtime.table.put.bind(runtime.table);
  const putSpy = jest
    .spyOn(runtime.table, 'put')
    .mockImplementation((item, condition) =>
      item.pk.startsWith('reuse#') ? Promise.reject(new Error('Throttled')) : putItem(item, condition),
    );
  const samples = await Promise.all([runAlert(), runAlert()]);
  putSpy.mockRestore();
  await reconcileOpenRuns(runtime, async () => {});
  expect(samples[0]).toMatchObject({ needsAttention: true, notReused: { reason: 'disputed', runId: source.runId } });
  expect((await backend.listRuns({ needsAttention: true })).runs).toHaveLength(2);

  manifest.reuse.sampleRate = 0;
  await labelRun(samples[0], undefined, 'benign');
  expect((await runAlert()).notReused).toMatchObject({ reason: 'suspended', runId: samples[1].runId });
  await labelRun(samples[1], undefined, 'benign');
  expect(await getOutcome()).toBe(source.runId);
  expect((await backend.listRuns({ needsAttention: true })).runs).toEqual([]);
});

test("a workflow's label confirms its Express child, and cannot override the child's own label", async () => {
  const flow = { steps: [{ id: 'assess', agent: 'triage' }] };
  const { backend, runAndConfirm, runAlert, labelRun } = await serveReuseApi({ mode: 'express' }, { flow });
  const source = await runAndConfirm({}, { name: 'flow' });
  const reused = await runAlert({}, { name: 'flow' });
  expect(reused).toMatchObject({ status: 'succeeded', verdict: 'benign', usage: { modelCalls: 0 } });
  expect((await backend.getRun(reused.childIds[0])).reusedFrom).toBe(source.childIds[0]);
  expect((await backend.getReport()).reusedCount).toBe(1);

  await labelRun({ runId: source.childIds[0] });
  await labelRun(source, 'Checked again.', 'benign');
  expect((await runAlert({}, { name: 'flow' })).usage.modelCalls).toBe(1);
});

test('a confirmed child covers no other step or loop item, and an approver sees that its verdict is reused', async () => {
  const ticketTool = await startTicketTool();
  const steps = [
    { id: 'first', agent: 'triage' },
    { id: 'each', forEach: ['a', 'b'], steps: [{ id: 'user', agent: 'triage', input: { name: '{{item}}' } }] },
    { id: 'last', agent: 'triage' },
    { id: 'close', tool: { ...ticketTool, approval: 'required' } },
  ];
  const { backend, runAlert, labelRun } = await serveReuseApi({}, { flow: { steps } });
  const runIds = (await runAlert({}, { name: 'flow' })).childIds;
  for (const index of [1, 3]) await labelRun({ runId: runIds[index] }, undefined, 'benign');
  const { childIds } = await runAlert({}, { name: 'flow' });
  const children = await Promise.all(childIds.map((id) => backend.getRun(id)));
  expect(children.map(({ reusedFrom }) => reusedFrom)).toEqual([undefined, runIds[1], undefined, runIds[3]]);
  expect((await backend.listApprovals()).approvals).toContainEqual(
    expect.objectContaining({ verdict: 'benign', verdictRunId: runIds[3] }),
  );
});

test('assesses a run with a history, and a run whose source called a write tool', async () => {
  const ticketTool = await startTicketTool();
  const { runAndConfirm, getOutcome } = await serveReuseApi({
    tools: { close_ticket: { ...ticketTool, description: 'Closes the ticket.' } },
    script: { replies: [{ calls: [{ tool: 'close_ticket', input: {} }] }, { json: { verdict: 'benign' } }] },
  });
  await runAndConfirm({}, { dryRun: true });
  expect(await getOutcome({}, { dryRun: true })).toBe('source_wrote');
  expect(await getOutcome({}, { dryRun: true, history: [{ role: 'user', text: 'Look closely.' }] })).toBe(
    'has_context',
  );
});

test('assesses an alert with an entity that redact hides', async () => {
  const { runAndConfirm, getOutcome } = await serveReuseApi({ redact: ['instanceId'] });
  await runAndConfirm({ instance: 1 });
  expect(await getOutcome({ instance: 2 })).toBe('hidden_entity');
});
