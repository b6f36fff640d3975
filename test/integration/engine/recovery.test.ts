import { expect, test } from '@jest/globals';
import { handleModelStep } from '../../../lib/engine/agent/model-step.ts';
import { handleStartState } from '../../../lib/engine/agent/start.ts';
import { cancelRun, resumeRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { handleToolState } from '../../../lib/engine/tool-calls/claim-and-run.ts';
import { buildRunResult } from '../../../lib/runs/projections/result.ts';
import { deployAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const defineWriteAgent = (url) => ({ tools: { post: createHttpTool(url, { method: 'POST', approval: 'never' }) } });
const postScript = createReplyScript(createToolCallReply('post', { id: 'a' }), { text: 'Done.' });

/** Starts a run without a state machine and advances it to its first call, so that the test can invoke each state. */
async function startManualRun(url) {
  const agent = await deployAgent(defineWriteAgent(url), { script: postScript });
  const { runtime } = agent;
  await runtime.executions.stop();
  const runId = await agent.submitRun();
  const payload = await handleModelStep(
    runtime,
    await handleStartState(runtime, { agent: 'agent', execution: 'x', request: { runId, attempt: 1 } }),
  );
  return { ...agent, runId, payload, event: { runId, attempt: 1, call: { id: 'c1' } } };
}

test('five concurrent invocations of a Tool state execute its write once', async () => {
  const server = await startHttpServer(() => ({}));
  const { runtime, event } = await startManualRun(server.url);
  await Promise.allSettled(Array.from({ length: 5 }, () => handleToolState(runtime, event)));
  expect(await handleToolState(runtime, event)).toMatchObject({ status: 'ok' });
  expect(server.requests).toHaveLength(1);
});

test('an expired claim gives the write the status "unknown", and it is not repeated', async () => {
  const server = await startHttpServer(() => ({}));
  const { runtime, runId, event, clock } = await startManualRun(server.url);
  await runtime.runs.append(await runtime.runs.read(runId), () => ({
    type: 'claimed',
    callId: 'c1',
    deadline: Date.now() + 60_000,
  }));
  await expect(handleToolState(runtime, event)).rejects.toMatchObject({ name: 'WriteInProgress' });
  clock.offsetMs = 61_000;
  expect(await handleToolState(runtime, event)).toMatchObject({ status: 'unknown' });
  expect(server.requests).toEqual([]);
});

test('a recorded model call is not repeated', async () => {
  const { runtime, payload, requests } = await startManualRun('http://127.0.0.1:9');
  expect(await handleModelStep(runtime, { ...payload, next: 'think', calls: undefined })).toEqual(payload);
  expect(requests).toHaveLength(1);
});

test('handleModelStep records an error result for a dispatched call that has no result', async () => {
  const { runtime, payload, requests } = await startManualRun('http://127.0.0.1:9');
  expect(await handleModelStep(runtime, payload)).toMatchObject({ next: 'done', status: 'succeeded' });
  expect(requests[1].results).toMatchObject([{ isError: true, text: expect.stringContaining('could not be run') }]);
});

test('the same idempotency key returns the first run', async () => {
  const agent = await deployAgent({}, { script: createReplyScript({ text: 'Hello.' }) });
  const runIds = await Promise.all([agent.submitRun({ key: 'k' }), agent.submitRun({ key: 'k' })]);
  await agent.waitForEndOrPause(runIds[0]);
  expect(await agent.submitRun({ key: 'k' })).toBe(runIds[1]);
  expect(agent.requests).toHaveLength(1);
});

test('after an outage, a resume makes only the remaining model calls', async () => {
  const server = await startHttpServer(() => ({}));
  const provider = { isUnavailable: true };
  const createReply = (request) =>
    request.step === 2 && provider.isUnavailable ? { error: 'unavailable' } : postScript(request);
  const agent = await deployAgent(defineWriteAgent(server.url), { script: createReply });
  const failedResult = await agent.runUntilEndOrPause();
  expect(failedResult).toMatchObject({
    status: 'failed',
    error: { code: 'model_unavailable' },
    usage: { modelCalls: 1 },
  });

  provider.isUnavailable = false;
  await resumeRun(agent.runtime, failedResult.runId, 'on-call');
  expect(await agent.waitForEndOrPause(failedResult.runId)).toMatchObject({
    status: 'succeeded',
    error: null,
    usage: { modelCalls: 2 },
  });
  expect(server.requests).toHaveLength(1);
  await expect(resumeRun(agent.runtime, failedResult.runId, 'on-call')).rejects.toThrow('succeeded');
});

test('after cancelRun, a write in progress has status "unknown" until its result is recorded', async () => {
  const pendingResponses = [];
  const server = await startHttpServer((_request, response) => void pendingResponses.push(response));
  const { runtime, submitRun, waitForRun, requests } = await deployAgent(defineWriteAgent(server.url), {
    script: postScript,
  });
  const runId = await submitRun();
  await waitUntil(() => expect(pendingResponses).toHaveLength(1));
  expect(listToolCalls(buildRunResult(await cancelRun(runtime, runId, 'on-call')))).toMatchObject([
    { status: 'unknown' },
  ]);

  pendingResponses[0].end('done');
  const result = await waitForRun(runId, (run) => run.calls.get('c1').result);
  expect(result).toMatchObject({ status: 'cancelled', steps: [{ toolCalls: [{ status: 'ok', output: 'done' }] }] });
  await runtime.executions.stop();
  expect(requests).toHaveLength(1);
});

test('cancelRun aborts a read in progress', async () => {
  const sockets = [];
  const server = await startHttpServer((_request, response) => void sockets.push(response.socket));
  const agent = await deployAgent(
    { tools: { get: createHttpTool(server.url, { timeout: '10m' }) } },
    { script: createReplyScript(createToolCallReply('get')) },
  );
  const runId = await agent.submitRun();
  await waitUntil(() => expect(sockets).toHaveLength(1));
  await cancelRun(agent.runtime, runId, 'on-call');
  await waitUntil(() => expect(sockets[0].destroyed).toBe(true));
  expect(listToolCalls(await agent.waitForEndOrPause(runId))).toMatchObject([{ status: 'cancelled' }]);
});

test('a run cannot be read after its retention period', async () => {
  const agent = await deployAgent({ retention: '7d' }, { script: createReplyScript({ text: 'Hello.' }) });
  const { runId } = await agent.runUntilEndOrPause();
  agent.clock.offsetMs = 8 * 24 * 3600_000;
  await expect(agent.runtime.runs.read(runId)).rejects.toThrow('no run');
});
