import { describe, expect, test } from '@jest/globals';
import { runScheduledReconciliation } from '../../../lib/engine/lifecycle/scheduled-reconciliation.ts';
import { MODEL } from '../../support/agent.ts';
import { serveApi } from '../../support/api.ts';
import { createCliProject } from '../../support/cli.ts';
import { createHttpTool, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { SESSION, serveSiem } from './siem.ts';

const DAY_MS = 86_400_000;
const memory = { session: SESSION };

async function approveNextCall({ admin, waitForRun }, runId) {
  const { pending } = await waitForRun(runId);
  return admin.decide(runId, pending[0].id, { approved: true }, { wait: 20 });
}

describe('an alert for a busy session', () => {
  test.each(['hooks', 'events'])(
    'is queued by /%s, holds no slot, and receives the earlier turn after a 3-day wait',
    async (route) => {
      const siem = await serveSiem({ memory, approval: { expiresIn: '7d' }, limits: { maxConcurrentRuns: 1 } });
      const firstDelivery = await siem.deliverAlert(1, { route });
      await siem.waitForRun(firstDelivery.runId);
      const secondDelivery = await siem.deliverAlert(2, { route });
      expect(secondDelivery).toMatchObject({ outcome: 'queued', reason: expect.stringContaining('session is busy') });
      expect(await siem.admin.getRun(secondDelivery.runId)).toMatchObject({ status: 'queued' });
      const otherDelivery = await siem.deliverAlert(3, { route, host: 'web-2' });
      expect(await siem.waitForRun(otherDelivery.runId)).toMatchObject({ status: 'waiting' });

      siem.clock.offsetMs = 3 * DAY_MS;
      await approveNextCall(siem, firstDelivery.runId);
      expect(await approveNextCall(siem, secondDelivery.runId)).toMatchObject({ status: 'succeeded' });
      expect(siem.prompts).toEqual([['marker-1'], ['marker-3'], ['marker-1', 'marker-2']]);
    },
  );

  test('is not blocked by a cancelled or deleted run, and a resumed run moves to the end of the queue', async () => {
    const siem = await serveSiem({ memory, approval: 'required' });
    const runIds = [];
    for (const alertNumber of [1, 2, 3, 4]) runIds.push((await siem.deliverAlert(alertNumber)).runId);
    await siem.waitForRun(runIds[0]);
    for (const id of [runIds[1], runIds[2]]) await siem.admin.cancel(id);
    await siem.admin.deleteRun(runIds[2]);
    expect(await siem.admin.resume(runIds[1])).toMatchObject({ status: 'queued' });
    for (const id of [runIds[0], runIds[3], runIds[1]]) await approveNextCall(siem, id);
    expect(siem.getWrites()).toEqual(['marker-1', 'marker-4', 'marker-2']);
  });

  test('starts immediately if the last run of its session was deleted', async () => {
    const siem = await serveSiem({ memory });
    const { runId } = await siem.deliverAlert(1);
    await siem.waitForRun(runId);
    await siem.admin.deleteRun(runId);
    expect(await siem.deliverAlert(2)).toMatchObject({ outcome: 'started' });
  });

  test('is started by scheduled reconciliation when the runs before it have expired', async () => {
    const siem = await serveSiem({ memory, approval: { expiresIn: '1d' }, retention: '2d' });
    await siem.waitForRun((await siem.deliverAlert(1)).runId);
    await siem.deliverAlert(2);
    siem.clock.offsetMs = DAY_MS;
    const { runId } = await siem.deliverAlert(3);
    siem.clock.offsetMs = 2.5 * DAY_MS;
    await runScheduledReconciliation(siem.runtime);
    expect(await siem.waitForRun(runId)).toMatchObject({ status: 'waiting' });
  });

  test('is stored as a failed run that can be resumed, with whenBusy: reject', async () => {
    const siem = await serveSiem({ memory: { session: { ...SESSION, whenBusy: 'reject' } }, approval: 'required' });
    const firstDelivery = await siem.deliverAlert(1);
    const { outcome, runId } = await siem.deliverAlert(2);
    expect(outcome).toBe('rejected');
    expect(await siem.admin.getRun(runId)).toMatchObject({ status: 'failed', error: { code: 'session_busy' } });
    expect(await siem.admin.resume(runId)).toMatchObject({ status: 'queued' });
    for (const id of [firstDelivery.runId, runId]) await approveNextCall(siem, id);
    expect(siem.prompts.at(-1)).toEqual(['marker-1', 'marker-2']);
  });
});

test('a run that is resumed after a later turn requires approval to repeat the unknown write of that turn', async () => {
  const paymentServer = await startHttpServer((_request, response) => response.writeHead(504).end());
  const replies = [{ text: 'Thinking.', ...createToolCallReply('calculator', { expression: '1' }) }, { error: 'auth' }];
  replies.push(createToolCallReply('pay', { id: 'A1' }), { text: 'Unsure.' }, createToolCallReply('pay', { id: 'A1' }));
  const tools = { calculator: null, pay: createHttpTool(paymentServer.url, { method: 'POST', approval: 'never' }) };
  const { admin } = await serveApi({
    agent: { tools, memory: { session: { whenBusy: 'queue' } }, script: () => replies.shift() },
  });
  const failedRun = await admin.runAgent('agent', { sessionId: 's' }, { wait: 20 });
  const laterRun = await admin.runAgent('agent', { sessionId: 's' }, { wait: 20 });
  expect([failedRun.status, laterRun.steps[0].toolCalls[0]]).toMatchObject(['failed', { id: 'c2', status: 'unknown' }]);
  expect(await admin.resume(failedRun.runId, { wait: 20 })).toMatchObject({
    status: 'waiting',
    pending: [{ id: 'c3' }],
  });
  expect(paymentServer.requests).toHaveLength(1);
});

test('deleting a session preserves its queue order, and clears its turns', async () => {
  const siem = await serveSiem({ memory: { session: { whenBusy: 'queue' } }, approval: 'required' });
  const startRun = (marker) => siem.admin.runAgent('triage', { input: { marker }, sessionId: 's' });
  const runs = [await startRun('marker-1'), await startRun('marker-2')];
  await siem.waitForRun(runs[0].runId);
  await siem.admin.deleteSession('triage', 's');
  await runScheduledReconciliation(siem.runtime);
  expect(await siem.admin.getRun(runs[1].runId, { wait: 0.3 })).toMatchObject({ status: 'queued' });
  for (const { runId } of runs) await approveNextCall(siem, runId);
  expect(siem.prompts).toEqual([['marker-1'], ['marker-2']]);
});

describe("a workflow's agents that share a session", () => {
  const step = { id: 'work', agent: 'triage', sessionId: '{{input.host}}', input: { marker: '{{item}}' } };
  const flow = {
    limits: { maxConcurrentRuns: 1 },
    steps: [{ forEach: '{{input.markers}}', concurrency: 3, steps: [step] }],
  };
  const markers = ['marker-1', 'marker-2', 'marker-3'];

  test('run one at a time with concurrency 3, also after a cancel and a resume', async () => {
    const siem = await serveSiem({ memory: { session: true }, approval: 'required', otherDefinitions: { flow } });
    const { runId, status } = await siem.admin.runWorkflow('flow', { input: { host: 'a', markers } }, { wait: 20 });
    expect(status).toBe('waiting');
    await siem.admin.cancel(runId);
    await siem.admin.resume(runId);
    for (const _ of markers) await approveNextCall(siem, runId);
    expect(await siem.waitForRun(runId)).toMatchObject({ status: 'succeeded' });
    expect(siem.getWrites().sort()).toEqual(markers);
  });

  test('have no pending approval once it is decided, even if they are still queued', async () => {
    const siem = await serveSiem({ memory: { session: true }, approval: 'required', otherDefinitions: { flow } });
    const startRun = (marker) =>
      siem.admin.runWorkflow('flow', { input: { host: 'a', markers: [marker] } }, { wait: 20 });
    const { runId } = await startRun('marker-1');
    await siem.admin.cancel(runId);
    await startRun('marker-2');
    await siem.admin.resume(runId);
    const [{ id: pendingId }] = await waitUntil(async () => {
      const { pending } = await siem.admin.getRun(runId);
      expect(pending).toHaveLength(1);
      return pending;
    });
    expect(await siem.admin.decide(runId, pendingId, { approved: true })).toMatchObject({ pending: [] });
  });

  test("release their workflow's slot while they are queued", async () => {
    const siem = await serveSiem({ memory: { session: true }, approval: 'required', otherDefinitions: { flow } });
    const startRun = (host, marker, waitSeconds) =>
      siem.admin.runWorkflow('flow', { input: { host, markers: [marker] } }, { wait: waitSeconds });
    const firstRun = await startRun('a', 'marker-1', 20);
    const secondRun = await startRun('a', 'marker-2');
    expect(await startRun('b', 'marker-3', 20)).toMatchObject({ status: 'waiting' });
    expect(await siem.admin.getRun(secondRun.runId)).toMatchObject({ status: 'queued' });
    for (const { runId } of [firstRun, secondRun])
      expect(await approveNextCall(siem, runId)).toMatchObject({ status: 'succeeded' });
  });
});

describe('stepagent run', () => {
  const createProject = (session, replies, definition) =>
    createCliProject({
      'worker.yaml': { model: MODEL, task: 'Do {{input}}.', memory: { session }, ...definition },
      'worker.script.yaml': { replies, cycle: true },
      'flow.yaml': {
        steps: [{ forEach: '{{input}}', concurrency: 3, steps: [{ id: 'work', agent: 'worker', sessionId: 's' }] }],
      },
      'items.json': [1, 2, 3],
    });

  test('runs the queued agents of the workflow that it started', async () => {
    const { runCli } = createProject(true, [{ text: 'Done.' }]);
    const commandResult = await runCli('run', 'flow.yaml', '--input', 'items.json', '--script', '.', '--json');
    expect(commandResult.parseStdout()).toMatchObject({ status: 'succeeded' });
  });

  test('waits for its session, and starts its run when another command cancels the earlier run', async () => {
    const replies = [createToolCallReply('calculator', { expression: '1' })];
    const { runCli } = createProject({ whenBusy: 'queue' }, replies, {
      tools: { calculator: { approval: 'required' } },
    });
    const runWorker = () => runCli('run', 'worker.yaml', '--session', 's', '--script', '.', '--json');
    const { runId } = (await runWorker()).parseStdout();
    const secondCommand = runWorker();
    await waitUntil(() => expect(secondCommand.currentOutput.stderr).toMatch(/run \w{24}/));
    await runCli('runs', 'cancel', runId);
    expect((await secondCommand).parseStdout()).toMatchObject({ status: 'waiting' });
  });
});
