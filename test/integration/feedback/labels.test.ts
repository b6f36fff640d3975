import { cpSync, readFileSync } from 'node:fs';
import { expect, jest, test } from '@jest/globals';
import { createApi } from '../../../lib/api/app.ts';
import { Client } from '../../../lib/client/index.ts';
import { labelRun as appendLabel, MAX_LABELS_PER_RUN } from '../../../lib/engine/lifecycle/label-run.ts';
import { prepareReconciliation } from '../../../lib/engine/lifecycle/reconcile.ts';
import { WAIT_OPTIONS } from '../../support/api.ts';
import { createTempDirectory } from '../../support/files.ts';
import * as format1Definitions from '../stored-formats/definitions.ts';
import { openStore } from '../stored-formats/open-store.ts';
import { buildTriageAgent, serveFeedbackApi, VERDICTS } from './support.ts';

const APPROVAL_AGENT = buildTriageAgent({
  tools: { calculator: { approval: 'required' } },
  script: ({ step }) =>
    step === 1 ? { calls: [{ tool: 'calculator', input: { expression: '1' } }] } : { json: { verdict: 'benign' } },
});

test('a label on an ended run stores its author, timestamp and comment, and changes neither its outcome nor its events', async () => {
  const { runAlert, backend, runtime, sendRequest } = await serveFeedbackApi({ triage: buildTriageAgent() });
  const { runId, endedAt, lastEventId } = await runAlert();
  const publishSpy = jest.spyOn(runtime, 'publishRunEvent');
  const feedback = { label: ' MALICIOUS ', comment: 'Not our scanner.' };
  await Promise.all([backend.sendFeedback(runId, feedback), backend.sendFeedback(runId, feedback)]);
  expect(await backend.sendFeedback(runId, feedback)).toMatchObject({
    verdict: 'benign',
    label: 'malicious',
    validLabels: VERDICTS,
    feedback: [{ label: 'malicious', comment: 'Not our scanner.', by: 'backend', at: expect.any(String) }],
    endedAt,
    lastEventId,
  });
  expect((await backend.listRuns()).runs).toMatchObject([{ label: 'malicious', updatedAt: endedAt }]);
  expect(publishSpy).not.toHaveBeenCalled();
  const headers = { 'last-event-id': String(lastEventId) };
  expect((await sendRequest(`/runs/${runId}/events`, { token: '{"name":"backend"}', headers })).status).toBe(204);
  await expect(backend.sendFeedback(runId, { label: 'evil' })).rejects.toMatchObject({
    status: 400,
    message: expect.stringContaining('benign, malicious'),
  });
});

test('labels respect permissions and tenants, and an owner sees no analyst name or comment', async () => {
  const { createIdentityClient } = await serveFeedbackApi({ triage: buildTriageAgent() });
  const createClient = (name, permission, tenant) =>
    createIdentityClient({ name, permissions: [permission], context: { tenant } });
  const owner = createClient('owner', 'run', 'a');
  const { runId } = await owner.runAgent('triage', {}, WAIT_OPTIONS);
  const feedback = { label: 'malicious', comment: 'Private.' };
  await expect(owner.sendFeedback(runId, feedback)).rejects.toMatchObject({ status: 403 });
  await expect(createClient('other', 'operate', 'b').sendFeedback(runId, feedback)).rejects.toMatchObject({
    status: 404,
  });

  const approver = createClient('approver', 'approve', 'a');
  expect(await approver.sendFeedback(runId, feedback)).toMatchObject({ label: 'malicious', output: null, steps: [] });
  await expect(approver.getRun(runId)).rejects.toMatchObject({ status: 404 });
  expect((await owner.getRun(runId)).feedback).toEqual([{ label: 'malicious', at: expect.any(String) }]);
});

test('a label on a waiting child run is not reported to its workflow, which can be cancelled and resumed', async () => {
  const { runAlert, labelRun, backend, runtime, waitForResult } = await serveFeedbackApi({
    triage: APPROVAL_AGENT,
    flow: { steps: [{ agent: 'triage' }] },
  });
  const workflowResult = await runAlert({}, { name: 'flow' });
  const { runId, childIds } = workflowResult;
  const { records } = await runtime.runs.read(runId);
  await labelRun({ runId: childIds[0] });
  expect((await runtime.runs.read(runId)).records).toHaveLength(records.length);

  await backend.cancel(runId);
  await labelRun(workflowResult);
  await backend.resume(runId);
  await backend.decide(runId, (await waitForResult(runId)).pending[0].id, { approved: true });
  expect(await waitForResult(runId)).toMatchObject({ status: 'succeeded', verdict: 'benign', label: 'malicious' });
});

test('a failed summary write throws to the caller, and reconciliation completes it', async () => {
  const { runAlert, labelRun, backend, runtime, clock } = await serveFeedbackApi({ triage: buildTriageAgent() });
  const result = await runAlert();
  const putItem = runtime.table.put.bind(runtime.table);
  const putSpy = jest
    .spyOn(runtime.table, 'put')
    .mockImplementation((item, condition) =>
      item.summary ? Promise.reject(new Error('down')) : putItem(item, condition),
    );
  await expect(
    appendLabel(runtime, await runtime.runs.read(result.runId), undefined, { label: 'malicious', by: 'a' }),
  ).rejects.toThrow('down');
  putSpy.mockRestore();
  expect((await backend.listRuns()).runs).toMatchObject([{ label: null }]);
  clock.offsetMs = 3 * 60_000;
  await prepareReconciliation(runtime);
  expect((await backend.listRuns({ label: 'malicious' })).runs).toMatchObject([{ label: 'malicious' }]);

  for (let labelCount = 1; labelCount < MAX_LABELS_PER_RUN; labelCount++)
    await runtime.runs.append(await runtime.runs.read(result.runId), () => ({
      type: 'labelled',
      label: 'benign',
      by: 'a',
    }));
  await expect(labelRun(result)).rejects.toMatchObject({ status: 409 });
});

test('a format 1 run accepts the labels of its deployed definition', async () => {
  const { writtenAt, ended: endedResult } = JSON.parse(
    readFileSync(new URL('../../fixtures/format-1.json', import.meta.url), 'utf8'),
  );
  const dataDirectory = createTempDirectory();
  cpSync(new URL('../../fixtures/format-1', import.meta.url), dataDirectory, { recursive: true });
  const store = await openStore(dataDirectory, writtenAt + 60_000, { replies: [] }, format1Definitions);
  await using runtime = store.runtime;
  const manifest = { ...store.deployedDefinitions.keeper.manifest, verdict: { values: VERDICTS } };
  const api = createApi({
    services: runtime,
    getCatalog: () => new Map([['keeper', { manifest }]]),
    identifyCaller: () => ({ caller: 'analyst', name: 'analyst', permissions: ['operate'] }),
  });
  const client = new Client({ url: 'http://localhost', fetch: (url, init) => api.request(url, init) });
  await expect(client.sendFeedback(endedResult.runId, { label: 'evil' })).rejects.toMatchObject({ status: 400 });
  expect(await client.sendFeedback(endedResult.runId, { label: 'Benign' })).toMatchObject({
    label: 'benign',
    endedAt: endedResult.endedAt,
  });
  expect((await client.listRuns()).runs.filter(({ label }) => label)).toMatchObject([{ runId: endedResult.runId }]);
});
