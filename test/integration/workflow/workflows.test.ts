import { writeFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { compileFile } from '../../../lib/compiler/index.ts';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { findRunAwaitingMessage, sendMessage } from '../../../lib/engine/approvals/send-message.ts';
import { cancelRun, resumeRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const runWorkflow = async (definition, options, input) =>
  (await deployWorkflow(definition, options)).runUntilEndOrPause({ input });
const definePostTool = (url, overrides) => ({ type: 'http', method: 'POST', url, allowPrivate: true, ...overrides });
const defineCalculatorStep = (id, expression, overrides) => ({
  id,
  tool: { type: 'calculator' },
  input: { expression },
  ...overrides,
});
const listRequestBodies = (server) => server.requests.map(({ body }) => JSON.parse(body));
const listExecutedStepIds = (result) => result.steps.map(({ id }) => id);
const createFailingHandler = (failureCount) => {
  const handlerState = { failureCount };
  return (_request, response) =>
    handlerState.failureCount-- > 0 ? response.writeHead(429).end('Broken.') : { ok: true };
};
const defineClassifierAgent = (verdict) => ({
  output: { fields: { verdict: 'string' } },
  script: createReplyScript({ json: { verdict } }),
});

test('agents run in sequence, each reads the previous output, and usage is summed', async () => {
  const steps = [
    { id: 'triage', agent: 'judge' },
    { id: 'write', agent: 'writer', input: 'It is {{steps.triage.output.verdict}}' },
  ];
  const workflow = await deployWorkflow(
    { steps },
    {
      agents: { judge: defineClassifierAgent('benign'), writer: { script: createReplyScript({ text: 'All clear.' }) } },
    },
  );
  const result = await workflow.runUntilEndOrPause({ input: { id: 7 } });
  expect(result).toMatchObject({ kind: 'workflow', status: 'succeeded', text: 'All clear.', usage: { modelCalls: 2 } });
  expect(workflow.models.judge.requests[0].prompt).toContain('{"id":7}');
  expect(workflow.models.writer.requests[0].prompt).toContain('It is benign');
  expect(result.steps[0].usage.inputTokens + result.steps[1].usage.inputTokens).toBe(result.usage.inputTokens);
  expect(await workflow.waitForEndOrPause(listToolCalls(result)[0].runId)).toMatchObject({
    agent: 'judge',
    parentRunId: result.runId,
  });
});

test.each([
  ['benign', ['triage', 'archive', 'after']],
  ['odd', ['triage', 'page', 'after']],
  ['ignore', ['triage', 'after']],
])('a switch on %s runs only the matching branch', async (verdict, expected) => {
  const cases = { benign: [defineCalculatorStep('archive', '1')], ignore: [] };
  const steps = [
    { id: 'triage', agent: 'judge' },
    { switch: '{{steps.triage.output.verdict}}', cases, default: [defineCalculatorStep('page', '2')] },
    defineCalculatorStep('after', '3'),
  ];
  expect(
    listExecutedStepIds(await runWorkflow({ steps }, { agents: { judge: defineClassifierAgent(verdict) } })),
  ).toEqual(expected);
});

test('a step whose condition is false is skipped, and has the status "skipped"', async () => {
  const steps = [
    defineCalculatorStep('a', '95'),
    defineCalculatorStep('b', '1', { if: 'steps.a.output >= `90`' }),
    defineCalculatorStep('c', '2', { if: 'steps.a.output < `90`' }),
  ];
  const result = await runWorkflow({ steps, result: { b: '{{steps.b.output}}', c: '{{steps.c.status}}' } });
  expect(result.output).toEqual({ b: 1, c: 'skipped' });
});

test('a non-boolean condition fails the step instead of skipping it', async () => {
  const result = await runWorkflow(
    { steps: [defineCalculatorStep('a', '1', { if: 'input.items' })] },
    {},
    { items: [1] },
  );
  expect(result.error.message).toMatch(/Step a.*non-boolean value/);
});

test('a later step reads the full output of an offloaded result', async () => {
  const server = await startHttpServer(({ method }) =>
    method === 'GET' ? Array.from({ length: 100_000 }, (_, n) => ({ n })) : {},
  );
  const steps = [
    { id: 'get', tool: definePostTool(server.url, { method: 'GET' }) },
    { id: 'send', tool: definePostTool(server.url), input: { last: '{{steps.get.output[-1].n}}' } },
  ];
  const workflow = await deployWorkflow({ steps });
  expect((await workflow.runUntilEndOrPause()).status).toBe('succeeded');
  expect(JSON.parse(server.requests[1].body)).toEqual({ last: 99_999 });
  expect(Math.max(...workflow.events.map(({ bytes }) => bytes ?? 0))).toBeLessThan(4096);
});

test.each([
  'steps.first.output',
  'steps."first".output',
  'steps | first.output',
  'values(steps)[0].output',
  '(steps.*.output)[0]',
  '(*.first.output)[0]',
  'values(@)[?first].first.output | [0]',
  'input.items[?@ == $.steps.first.output] | [0]',
  'input.none ||\nsteps.*.output | [0]',
])('a condition reads an earlier step through %j', async (expression) => {
  const steps = [
    defineCalculatorStep('first', '7'),
    defineCalculatorStep('second', '1', { if: `(${expression}) == \`7\`` }),
  ];
  expect(listExecutedStepIds(await runWorkflow({ steps }, {}, { items: [7] }))).toEqual(['first', 'second']);
});

describe('forEach', () => {
  const defineLoopWorkflow = (url, overrides) => ({
    steps: [
      {
        forEach: '{{input.items}}',
        ...overrides,
        steps: [{ id: 'ticket', tool: definePostTool(url), input: { title: '{{item}}' } }],
      },
    ],
    result: '{{steps.ticket.output}}',
  });
  const echoTitle = ({ body }, response) =>
    body.includes('bad') ? response.writeHead(400).end('No.') : JSON.parse(body).title;

  test.each([
    [{}, ['a', 'b', 'c'], ['a', 'b', 'c']],
    [{}, [], []],
    [{ once: true }, ['a', 'b'], ['a']],
  ])('with %j over %j processes %j, in order', async (settings, items, expectedTitles) => {
    const server = await startHttpServer(echoTitle);
    expect(await runWorkflow(defineLoopWorkflow(server.url, settings), {}, { items })).toMatchObject({
      status: 'succeeded',
      output: expectedTitles,
    });
    expect(listRequestBodies(server).map(({ title }) => title)).toEqual(expectedTitles);
  });

  test('stops at the first error, and resumeRun processes only the remaining items', async () => {
    const serverState = { isFixed: false };
    const server = await startHttpServer((request, response) =>
      serverState.isFixed ? JSON.parse(request.body).title : echoTitle(request, response),
    );
    const workflow = await deployWorkflow(defineLoopWorkflow(server.url));
    const failedResult = await workflow.runUntilEndOrPause({ input: { items: ['a', 'bad', 'c'] } });
    expect(failedResult).toMatchObject({
      status: 'failed',
      error: { code: 'step_failed', message: expect.stringContaining('ticket.1') },
    });
    serverState.isFixed = true;
    await resumeRun(workflow.runtime, failedResult.runId, 'on-call');
    expect((await workflow.waitForEndOrPause(failedResult.runId)).output).toEqual(['a', 'bad', 'c']);
    expect(listRequestBodies(server).map(({ title }) => title)).toEqual(['a', 'bad', 'bad', 'c']);
  });

  test.each([
    [['a', 'b', 'c'], 'succeeded', ['a', 'bad', 'b', 'c']],
    [['b', 'a'], 'failed', ['a', 'bad']],
  ])(
    'resuming with the list changed to %j ends with status %s, and no item is skipped or repeated',
    async (forEach, status, expectedTitles) => {
      const server = await startHttpServer(echoTitle);
      const workflow = await deployWorkflow(defineLoopWorkflow(server.url, { forEach: ['a', 'bad'] }));
      const { runId } = await workflow.runUntilEndOrPause();
      writeFileSync(workflow.origin.file, JSON.stringify(defineLoopWorkflow(server.url, { forEach })));
      workflow.runtime.deployments.set(workflow.origin, compileFile(workflow.origin.file), () => undefined);
      await resumeRun(workflow.runtime, runId, 'on-call');
      expect((await workflow.waitForEndOrPause(runId)).status).toBe(status);
      expect(listRequestBodies(server).map(({ title }) => title)).toEqual(expectedTitles);
    },
  );

  test('concurrency limits the number of running agents', async () => {
    const concurrency = { activeCount: 0, maxCount: 0 };
    const createReply = async ({ prompt }) => {
      concurrency.maxCount = Math.max(concurrency.maxCount, ++concurrency.activeCount);
      await waitUntil(() => expect(concurrency.maxCount).toBeGreaterThanOrEqual(3));
      concurrency.activeCount--;
      return { text: /item-\d/.exec(prompt)[0] };
    };
    const items = Array.from({ length: 7 }, (_, index) => `item-${index}`);
    const steps = [
      { forEach: '{{input}}', concurrency: 3, steps: [{ id: 'each', agent: 'worker', input: '{{item}}' }] },
    ];
    const result = await runWorkflow(
      { steps, result: '{{steps.each.text}}' },
      { agents: { worker: { script: createReply } } },
      items,
    );
    expect([result.output, concurrency.maxCount, result.usage.modelCalls]).toEqual([items, 3, 7]);
  });

  test('a step in a nested loop reads the step outputs of the enclosing iteration', async () => {
    const innerLoop = {
      forEach: '{{item.parts}}',
      steps: [defineCalculatorStep('cell', '{{steps.row.output}} + {{item}}')],
    };
    const steps = [{ forEach: '{{input}}', steps: [defineCalculatorStep('row', '{{item.base}} * 10'), innerLoop] }];
    const input = [
      { base: 1, parts: [1, 2] },
      { base: 2, parts: [3] },
    ];
    expect((await runWorkflow({ steps, result: '{{steps.cell.output}}' }, {}, input)).output).toEqual([[11, 12], [23]]);
  });

  test('items that wait for approval are decided separately', async () => {
    const server = await startHttpServer(() => ({}));
    const steps = [
      {
        forEach: '{{input}}',
        concurrency: 2,
        steps: [{ id: 'act', tool: definePostTool(server.url, { approval: 'required' }), input: { n: '{{item}}' } }],
      },
    ];
    const workflow = await deployWorkflow({ steps });
    const { runId, pending } = await workflow.runUntilEndOrPause({ input: [0, 1, 2] });
    expect(pending.map(({ id }) => id).sort()).toEqual(['act.0', 'act.1']);
    for (const id of ['act.1', 'act.2', 'act.0']) {
      await decideCall(workflow.runtime, runId, id, { approved: true, by: 'on-call' });
      await workflow.waitForEndOrPause(runId);
    }
    expect((await workflow.waitForEndOrPause(runId)).status).toBe('succeeded');
    expect(listRequestBodies(server)).toEqual([{ n: 1 }, { n: 2 }, { n: 0 }]);
  });

  test('a value that is not a list fails the step', async () => {
    expect(
      (await runWorkflow(defineLoopWorkflow('http://127.0.0.1:9'), {}, { items: 'a, b' })).error.message,
    ).toContain('requires a list');
  });
});

describe('step error handling', () => {
  test('retry makes at most three attempts', async () => {
    const [recoveringServer, failingServer] = await Promise.all([
      startHttpServer(createFailingHandler(2)),
      startHttpServer(createFailingHandler(3)),
    ]);
    const results = await Promise.all(
      [recoveringServer, failingServer].map(({ url }) =>
        runWorkflow({ steps: [{ id: 'a', tool: definePostTool(url), retry: true }] }),
      ),
    );
    expect(results.map(({ status }) => status)).toEqual(['succeeded', 'failed']);
    expect([recoveringServer.requests.length, failingServer.requests.length]).toEqual([3, 3]);
  });

  test('a write whose outcome is unknown is not retried, and after a resume it requires an approval', async () => {
    const server = await startHttpServer((_request, response) => response.destroy());
    const workflow = await deployWorkflow({ steps: [{ id: 'a', tool: definePostTool(server.url), retry: true }] });
    const failedResult = await workflow.runUntilEndOrPause();
    expect(listToolCalls(failedResult).map(({ status }) => status)).toEqual(['unknown']);
    await resumeRun(workflow.runtime, failedResult.runId, 'on-call');
    expect((await workflow.waitForEndOrPause(failedResult.runId)).status).toBe('waiting');
    expect(server.requests).toHaveLength(1);
  });

  test("an agent's write whose outcome is unknown is listed once in the workflow result, regardless of the number of step attempts", async () => {
    const server = await startHttpServer((_request, response) => response.destroy());
    const script = {
      replies: [createToolCallReply('post', { id: 'i-1' }), { error: 'quota', times: 1, text: 'Done.' }],
    };
    const agents = {
      doer: { tools: { post: createHttpTool(server.url, { method: 'POST', approval: 'never' }) }, script },
    };
    const result = await runWorkflow({ steps: [{ id: 'a', agent: 'doer', retry: true }] }, { agents });
    expect(listToolCalls(result)).toMatchObject([
      { id: 'a', status: 'error' },
      { id: 'a~2', status: 'ok' },
      { id: 'a~2:c1', tool: 'post', input: { id: 'i-1' }, status: 'unknown' },
    ]);
  });

  test("a failed tool's error is passed to its onError steps, with the secret masked", async () => {
    const server = await startHttpServer(({ url, headers }, response) =>
      url === '/page' ? {} : response.writeHead(403).end(`Refused ${headers.authorization}`),
    );
    const pageStep = { id: 'page', tool: definePostTool(`${server.url}/page`), input: { reason: '{{steps.a.error}}' } };
    const tool = definePostTool(server.url, { auth: { bearer: { secret: 'key' } } });
    await runWorkflow(
      { steps: [{ id: 'a', tool, onError: { steps: [pageStep] } }] },
      { env: { KEY: 'hunter2-hunter2' } },
    );
    expect(JSON.parse(server.requests[1].body)).toEqual({
      reason: { code: 'error', message: expect.stringMatching(/403.*Refused/s) },
    });
    expect(server.requests[1].body).not.toContain('hunter2');
  });

  test("retrying an agent resumes its run, and does not repeat the agent's write", async () => {
    const server = await startHttpServer(() => ({}));
    const script = { replies: [createToolCallReply('post'), { error: 'quota', times: 1, text: 'Done.' }] };
    const agents = {
      doer: { tools: { post: createHttpTool(server.url, { method: 'POST', approval: 'never' }) }, script },
    };
    const result = await runWorkflow({ steps: [{ agent: 'doer', retry: true }] }, { agents });
    expect(result).toMatchObject({ status: 'succeeded', text: 'Done.', usage: { modelCalls: 2 } });
    expect(listToolCalls(result).map(({ status }) => status)).toEqual(['error', 'ok']);
    expect(server.requests).toHaveLength(1);
  });

  test.each([
    [false, null],
    [true, {}],
  ])(
    'onError: continue runs the next step, and with alwaysOutput %s the output is %j',
    async (alwaysOutput, output) => {
      const steps = [
        defineCalculatorStep('a', '1/0', { onError: 'continue', alwaysOutput }),
        defineCalculatorStep('b', '2'),
      ];
      const result = await runWorkflow({
        steps,
        result: ['{{steps.a.output}}', '{{steps.a.error.message}}', '{{steps.b.output}}'],
      });
      expect(result.output).toEqual([output, expect.stringMatching(/zero/i), 2]);
    },
  );

  test('an incomplete agent takes the error branch, instead of the steps that follow', async () => {
    const server = await startHttpServer(() => ({}));
    const pageStep = { id: 'page', tool: definePostTool(server.url), input: { reason: '{{steps.triage.error.code}}' } };
    const steps = [
      { id: 'triage', agent: 'judge', onError: { steps: [pageStep] } },
      defineCalculatorStep('archive', '1'),
    ];
    const agents = { judge: { script: createReplyScript({ text: 'It is ben', stop: 'truncated' }) } };
    const result = await runWorkflow({ steps, result: '{{steps.triage.output.verdict}}' }, { agents });
    expect([result.status, result.output, listExecutedStepIds(result)]).toEqual([
      'succeeded',
      null,
      ['triage', 'page'],
    ]);
    expect(listRequestBodies(server)).toEqual([{ reason: 'truncated' }]);
  });

  test('a missing value fails the step before anything is sent', async () => {
    const server = await startHttpServer(() => ({}));
    const result = await runWorkflow({
      steps: [{ id: 'a', tool: definePostTool(server.url), input: { to: '{{input.to}}' }, retry: true }],
    });
    expect([result.status, server.requests]).toEqual(['failed', []]);
    expect(result.error.message).toContain('input.to');
  });
});

describe('with an agent that waits', () => {
  async function startWaitingWorkflow() {
    const server = await startHttpServer(() => ({}));
    const workerAgent = {
      tools: { post: createHttpTool(server.url, { method: 'POST' }) },
      script: createReplyScript(createToolCallReply('post', { id: 'i-1' }), { text: 'Done.' }),
    };
    const workflow = await deployWorkflow(
      { steps: [{ id: 'respond', agent: 'doer' }, defineCalculatorStep('after', '1')] },
      { agents: { doer: workerAgent } },
    );
    return { ...workflow, server, result: await workflow.runUntilEndOrPause() };
  }

  test("the child's pending approval is listed on the parent run, and can be decided there", async () => {
    const { result, runtime, waitForEndOrPause, server } = await startWaitingWorkflow();
    expect(result).toMatchObject({
      status: 'waiting',
      pending: [{ id: 'respond:c1', tool: 'post', input: { id: 'i-1' } }],
    });
    await decideCall(runtime, result.runId, 'respond:c1', { approved: true, by: 'on-call' });
    expect(await waitForEndOrPause(result.runId)).toMatchObject({ status: 'succeeded', output: 1 });
    expect(server.requests).toHaveLength(1);
  });

  test('cancel and resume propagate to the child run', async () => {
    const { result, runtime, waitForEndOrPause } = await startWaitingWorkflow();
    await cancelRun(runtime, result.runId, 'on-call');
    expect((await waitForEndOrPause(listToolCalls(result)[0].runId)).status).toBe('cancelled');
    await resumeRun(runtime, result.runId, 'on-call');
    expect(await waitForEndOrPause(result.runId)).toMatchObject({
      status: 'waiting',
      pending: [{ tool: 'post' }],
      usage: { modelCalls: 1 },
    });
  });
});

test('an approved workflow executes no step until it reacquires a concurrency slot', async () => {
  const blockedRequest = { sendResponse: undefined };
  const server = await startHttpServer(async ({ body }) => {
    if (body.includes('first'))
      await new Promise((resolve) => Object.assign(blockedRequest, { sendResponse: resolve }));
    return {};
  });
  const sendStep = {
    id: 'send',
    tool: definePostTool(server.url, { approval: 'required' }),
    input: { n: '{{input}}' },
  };
  const workflow = await deployWorkflow({ limits: { maxConcurrentRuns: 1 }, steps: [sendStep] });
  const runs = [
    await workflow.runUntilEndOrPause({ input: 'first' }),
    await workflow.runUntilEndOrPause({ input: 'second' }),
  ];
  for (const { runId } of runs) await decideCall(workflow.runtime, runId, 'send', { approved: true, by: 'on-call' });
  // Simulates a timeout of its wait state.
  await workflow.runtime.executions.resumeExecution(await workflow.runtime.runs.read(runs[1].runId));
  await workflow.waitForRun(runs[1].runId, ({ isSuspended, status }) => isSuspended && status === 'queued');
  await waitUntil(() => expect(listRequestBodies(server)).toEqual([{ n: 'first' }]));
  blockedRequest.sendResponse();
  for (const { runId } of runs) expect((await workflow.waitForEndOrPause(runId)).status).toBe('succeeded');
});

test('an interactive agent can be a step, and the next step reads its output', async () => {
  const script = createReplyScript(
    { text: 'Which order?' },
    createToolCallReply('save_summary_and_end_chat', { summary: 'Order 7.' }),
    {
      json: { order: 7 },
    },
  );
  const agents = { chat: { interactive: true, output: { fields: { order: 'integer' } }, script } };
  const workflow = await deployWorkflow(
    { steps: [{ id: 'chat', agent: 'chat' }, defineCalculatorStep('next', '{{steps.chat.output.order}} + 1')] },
    { agents },
  );
  const { runId, pending } = await workflow.runUntilEndOrPause();
  expect(pending).toMatchObject([{ kind: 'message', input: { text: 'Which order?' } }]);
  await sendMessage(
    workflow.runtime,
    await findRunAwaitingMessage(workflow.runtime, await workflow.runtime.runs.read(runId)),
    {
      text: 'Seven.',
    },
  );
  expect(await workflow.waitForEndOrPause(runId)).toMatchObject({ status: 'succeeded', output: 8 });
});

test("a dry run executes none of a workflow's writes", async () => {
  const server = await startHttpServer(() => ({}));
  const workflow = await deployWorkflow({
    steps: [{ id: 'a', tool: definePostTool(server.url) }, defineCalculatorStep('b', '1')],
  });
  expect(await workflow.runUntilEndOrPause({ dryRun: true })).toMatchObject({
    status: 'succeeded',
    output: 1,
    dryRun: true,
  });
  expect(server.requests).toEqual([]);
});
