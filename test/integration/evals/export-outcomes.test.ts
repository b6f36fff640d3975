import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { commitRecord } from '../../../lib/engine/lifecycle/commit.ts';
import { exportCase } from '../../../lib/evals/export.ts';
import { followRun } from '../../../lib/runs/log/follow.ts';
import { createFailedOutcome } from '../../../lib/runs/log/records.ts';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { serveApi } from '../../support/api.ts';
import { createHttpTool, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { createIpCallReply, registerTestCleanup, runTestFile } from './support.ts';

const ANSWER_REPLY = { text: 'Done.' };

const waitForRunState = async ({ runtime }, runId, predicate) => {
  for await (const run of followRun(runtime.runs, runId)) if (predicate(run)) return run;
};
const waitForPause = (api, runId) => waitForRunState(api, runId, (run) => run.closed || run.status === 'waiting');
const createDecisionAction = (decision) => async (api, runId) => {
  await waitForPause(api, runId);
  const { pending } = await api.admin.getRun(runId);
  await api.admin.decide(runId, pending[0].id, { approved: decision === 'approve' });
};
const createCancelAction = (predicate) => async (api, runId) => {
  await waitForRunState(api, runId, predicate);
  await api.admin.cancel(runId);
};
const cancelWaitingRun = createCancelAction(({ status }) => status === 'waiting');

/** Starts a run, calls `interactWithRun`, and exports the run once it closes. Returns the result and the test file. */
async function exportRun({ steps, replies = [ANSWER_REPLY], agent, contextWindow, interactWithRun }) {
  const service = await startHttpServer(async ({ url }, response) => {
    if (url.startsWith('/slow')) await sleep(500);
    const isMissing = url.startsWith('/missing') || (url.startsWith('/flaky') && service.requests.length <= 3);
    response.writeHead(isMissing ? 404 : 200, { 'content-type': 'application/json' });
    response.end('{}');
  });
  const provider = { replies };
  const { url } = registerTestCleanup(
    await startScriptedModel(({ step }) => provider.replies[Math.min(step, provider.replies.length) - 1]),
  );
  const parameters = { type: 'object', properties: { ip: {} } };
  const tools = {
    lookup: createHttpTool(`${service.url}/lookup`, { parameters }),
    missing: createHttpTool(`${service.url}/missing`, { parameters }),
    flaky: createHttpTool(`${service.url}/flaky`, { parameters }),
    block: createHttpTool(`${service.url}/block`, { parameters, method: 'POST', approval: 'required' }),
    slow: createHttpTool(`${service.url}/slow`, { parameters, method: 'POST', approval: 'never' }),
  };
  const toStep = (step) =>
    step === 'judge'
      ? { agent: step }
      : (tools[step] && { id: step, tool: tools[step], input: { ip: 'a' } }) || step(tools);
  const api = await serveApi({
    judge: {
      model: { id: 'compatible/local', baseUrl: `${url}/v1`, contextWindow },
      task: 'Judge {{input}}',
      tools,
      ...agent,
    },
    ...(steps && { flow: { steps: steps.map(toStep) } }),
  });
  const name = steps ? 'flow' : 'judge';
  const { runId } = await api.admin[steps ? 'runWorkflow' : 'runAgent'](name);
  await interactWithRun?.(api, runId, provider);
  await waitForRunState(
    api,
    runId,
    (run) => run.closed && run.calls.values().every(({ claim, result }) => !claim || result),
  );
  const file = join(dirname(api.dataDirectory), `${name}.test.yaml`);
  writeFileSync(file, (await exportCase(api.admin, runId)).yaml);
  return { result: await api.admin.getRun(runId), file, provider };
}

const blockCallReplies = [createIpCallReply('block', 'a'), ANSWER_REPLY];
const createBlockLoop = ({ block }) => ({
  forEach: ['a', 'b'],
  concurrency: 2,
  steps: [{ tool: block, input: { ip: '{{item}}' } }],
});

test.each([
  [
    'a denied workflow',
    'cancelled',
    { steps: ['judge', 'block', 'lookup'], interactWithRun: createDecisionAction('deny') },
  ],
  [
    'a workflow with one denied item',
    'cancelled',
    {
      steps: [createBlockLoop],
      async interactWithRun(api, runId) {
        await createDecisionAction('deny')(api, runId);
        await api.admin.cancel(runId).catch(() => {});
      },
    },
  ],
  [
    'a workflow whose agent was denied',
    'succeeded',
    { steps: ['judge'], replies: blockCallReplies, interactWithRun: createDecisionAction('deny') },
  ],
  ['a workflow whose tool failed', 'failed', { steps: ['missing', 'lookup'] }],
  ['a workflow whose agent failed', 'failed', { steps: ['judge'], replies: [{ error: 'quota' }] }],
  ['a workflow cancelled while waiting', 'cancelled', { steps: ['block'], interactWithRun: cancelWaitingRun }],
  [
    'a workflow cancelled during its last write',
    'cancelled',
    { steps: ['slow'], interactWithRun: createCancelAction(({ calls }) => calls.values().some(({ claim }) => claim)) },
  ],
  [
    'a workflow that was denied, resumed and approved',
    'succeeded',
    {
      steps: ['block'],
      async interactWithRun(api, runId) {
        await createDecisionAction('deny')(api, runId);
        await waitForRunState(api, runId, ({ closed }) => closed);
        await api.admin.resume(runId);
        await createDecisionAction('approve')(api, runId);
      },
    },
  ],
  ['a denied agent', 'succeeded', { replies: blockCallReplies, interactWithRun: createDecisionAction('deny') }],
  ['an agent cancelled while waiting', 'cancelled', { replies: blockCallReplies, interactWithRun: cancelWaitingRun }],
  ['a cancelled interactive run', 'cancelled', { agent: { interactive: true }, interactWithRun: cancelWaitingRun }],
  [
    'an interrupted agent',
    'failed',
    {
      replies: [{ ...ANSWER_REPLY, delayMs: 60_000 }],
      async interactWithRun(api, runId, provider) {
        const run = await waitForRunState(api, runId, ({ agentSnapshot }) => agentSnapshot);
        await commitRecord(api.runtime, run, () => ({
          type: 'closed',
          ending: createFailedOutcome('interrupted', 'The process exited.'),
          output: null,
        }));
        provider.replies = [ANSWER_REPLY];
      },
    },
  ],
  ['an agent whose model refused', 'failed', { replies: [{ text: 'No.', stop: 'refused' }] }],
  ['an agent that exceeded its context window', 'failed', { replies: [{ error: 'context_full' }] }],
  ['an agent with invalid output', 'failed', { agent: { output: { fields: { count: 'integer' } } } }],
  [
    'an agent at maxSteps',
    'incomplete',
    { replies: [createIpCallReply('lookup', 'a')], agent: { limits: { maxSteps: 1 } } },
  ],
  ['an agent that repeated a call', 'incomplete', { replies: [createIpCallReply('lookup', 'a')] }],
])('the export of %s passes offline and live', async (_name, status, scenario) => {
  const { result, file } = await exportRun(scenario);
  const [[offlineReport], [liveReport]] = [await runTestFile(file), await runTestFile(file, { live: true })];
  expect([result.status, offlineReport.failureText, liveReport.failureText]).toEqual([status, '', '']);
});

test('the export of a failed run passes live if the model recovers, and fails for another error', async () => {
  const { file, provider } = await exportRun({ replies: [{ text: 'No.', stop: 'refused' }] });
  provider.replies = [ANSWER_REPLY];
  expect((await runTestFile(file, { live: true }))[0].failureText).toBe('');
  provider.replies = [{ error: 'auth' }];
  expect((await runTestFile(file, { live: true }))[0].failureText).toContain("error.code == 'refused'");
});

test("an export contains only a workflow step's attempts since the last resume", async () => {
  const { result, file } = await exportRun({
    steps: [({ flaky: flakyTool }) => ({ id: 'flaky', tool: flakyTool, retry: { maxTries: 2, wait: '1s' } })],
    async interactWithRun(api, runId) {
      await waitForRunState(api, runId, ({ closed }) => closed);
      await api.admin.resume(runId);
    },
  });
  const [replay] = await runTestFile(file);
  const listStatuses = ({ steps }) => steps.map(({ toolCalls }) => toolCalls[0].status);
  expect(listStatuses(result)).toEqual(['error', 'error', 'error', 'ok']);
  expect([listStatuses(replay.result), replay.failureText]).toEqual([['error', 'ok'], '']);
});

test('the replay of a compacted run makes every recorded call, including a read repeated after the compaction', async () => {
  const lookupReply = createIpCallReply('lookup', 'a');
  // An export omits reasoning, so the size of the replayed prompt would cause no compaction.
  const replies = [lookupReply, { ...lookupReply, reasoning: 'words '.repeat(2000) }, lookupReply, ANSWER_REPLY];
  const { result, file } = await exportRun({ replies, contextWindow: 4000 });
  expect(result.timeline).toMatchObject([{ type: 'compaction', afterStep: 2 }]);
  const [replay] = await runTestFile(file);
  expect(listToolCalls(replay.result).map(({ status }) => status)).toEqual(['ok', 'ok', 'ok']);
});
