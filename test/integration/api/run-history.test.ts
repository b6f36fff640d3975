import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { describeFailedCall } from '../../../lib/api/contract/describe-history.ts';
import { compilePath } from '../../../lib/compiler/index.ts';
import { createRefundAgent, serveApi } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';

const calculator = { tool: { type: 'calculator' }, input: { expression: '1' } };
const failingCalculator = { ...calculator, input: { expression: '1 +' } };
const omitTimes = (timeline) => timeline.map(({ at: _at, ...entry }) => entry);

test('timeline has each branch of a loop once, and no branch adds a record', async () => {
  const itemSteps = [
    { id: 'rank', switch: '{{item}}', cases: { high: [{ id: 'isolate', ...failingCalculator, onError: 'continue' }] } },
    { id: 'page', if: "item == 'never'", ...calculator },
  ];
  const { admin, runtime } = await serveApi({
    flow: {
      steps: [
        { id: 'prepare', if: 'input.isFirst', ...calculator },
        { id: 'each', forEach: '{{input.items}}', steps: itemSteps },
        { id: 'report', ...failingCalculator, onError: { steps: [{ id: 'retry', if: '`false`', ...calculator }] } },
      ],
    },
  });
  const { runId, timeline } = await admin.runWorkflow('flow', { input: { items: ['high', 'low'] } }, { wait: 30 });
  const skippedPage = { type: 'skip', condition: "item == 'never'", afterStep: 1 };
  expect(omitTimes(timeline)).toEqual([
    { type: 'skip', stepId: 'prepare', condition: 'input.isFirst', afterStep: 0 },
    { type: 'loop', stepId: 'each', itemCount: 2, afterStep: 0 },
    { type: 'switch', stepId: 'rank.0', expression: '{{item}}', value: 'high', case: 'high', afterStep: 0 },
    { type: 'onError', stepId: 'isolate.0', handler: 'continue', afterStep: 1 },
    { ...skippedPage, stepId: 'page.0' },
    { type: 'switch', stepId: 'rank.1', expression: '{{item}}', value: 'low', case: null, afterStep: 1 },
    { ...skippedPage, stepId: 'page.1' },
    { type: 'onError', stepId: 'report', handler: 'steps', afterStep: 2 },
    { type: 'skip', stepId: 'retry', condition: '`false`', afterStep: 2 },
  ]);
  expect((await runtime.runs.read(runId)).records.map(({ type }) => type).join(' ')).toBe(
    'created outlined listed planned finished advanced advanced planned finished closed',
  );
});

test('a resume repeats no branch, a redacted switch value is masked, and details need permission', async () => {
  const server = await startHttpServer((_, response) => response.writeHead(403).end('private-error'));
  const tool = { type: 'http', method: 'POST', url: server.url, allowPrivate: true, approval: 'never' };
  const { admin, createClient, runtime } = await serveApi({
    flow: {
      redact: ['pin'],
      steps: [
        { id: 'rank', switch: '{{input.pin}}', cases: { none: [{ id: 'note', ...calculator }] } },
        { id: 'page', if: 'input.isPrivateCondition', ...calculator },
        { id: 'write', tool },
      ],
    },
  });
  const caller = createClient('caller run');
  const { runId } = await caller.runWorkflow('flow', { input: { pin: 'x7q' } }, { wait: 30 });
  const { timeline, failedCalls } = await admin.resume(runId, { comment: 'private-comment', wait: 30 });

  expect(timeline).toMatchObject([
    { type: 'switch', value: '[redacted]', case: null },
    { type: 'skip' },
    { type: 'end', status: 'failed', error: { code: 'step_failed' } },
    { type: 'resume', by: 'admin', comment: 'private-comment' },
    { type: 'end', status: 'failed', afterStep: 2 },
  ]);
  expect(failedCalls).toEqual([
    { id: 'write~2', tool: 'write', status: 'error', message: expect.stringContaining('private-error') },
  ]);
  expect(JSON.stringify((await runtime.runs.read(runId)).records)).not.toContain('"x7q"');
  const restrictedResult = await caller.getRun(runId);
  expect([restrictedResult.timeline.length, restrictedResult.failedCalls.length]).toEqual([5, 1]);
  expect(JSON.stringify(restrictedResult)).not.toMatch(/private|admin|input\.pin/i);
});

test('timeline has each retried model error, and a dry run marks its recorded write', async () => {
  const { agent } = await createRefundAgent();
  Object.assign(agent.script.replies[1], { error: 'throttled', times: 2 });
  const { admin } = await serveApi({ agent });
  const { status, steps, timeline, failedCalls } = await admin.runAgent('agent', { dryRun: true }, { wait: 30 });
  const modelError = { type: 'modelError', afterStep: 1, error: { code: 'model_throttled' } };
  expect([status, steps[0].toolCalls[0].dryRun, failedCalls]).toEqual(['succeeded', 'recorded', undefined]);
  expect(timeline).toMatchObject([modelError, modelError]);
});

test('failedCalls has an approved workflow write that did not run because its tool was changed', async () => {
  const server = await startHttpServer(() => ({}));
  const tool = { type: 'http', method: 'POST', url: `${server.url}/old`, allowPrivate: true, approval: 'required' };
  const { admin, runtime, catalog } = await serveApi({ flow: { steps: [{ id: 'block', tool, onError: 'continue' }] } });
  const { runId } = await admin.runWorkflow('flow', {}, { wait: 30 });
  const { file } = catalog.get('flow').origin;
  writeFileSync(file, readFileSync(file, 'utf8').replace('/old', '/new'));
  runtime.deployments.set({ file }, compilePath(file)[0], () => undefined);
  await admin.decide(runId, 'block', { approved: true });

  const { status, failedCalls } = await admin.getRun(runId, { wait: 30 });
  expect([status, server.requests]).toEqual(['succeeded', []]);
  expect(failedCalls).toEqual([
    { id: 'block', tool: 'block', status: 'error', message: expect.stringContaining('was changed') },
  ]);
  expect(failedCalls.map(describeFailedCall)).toEqual([expect.stringMatching(/^block failed: /)]);
});
