import { expect, test } from '@jest/globals';
import { compileAgent } from '../../../lib/compiler/index.ts';
import { computeToolFingerprint } from '../../../lib/engine/policy/tool-fingerprint.ts';
import { createToolTrials } from '../../../lib/runtime/local/tool-trial.ts';
import { MODEL, runAgent } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const createWriteTool = (url, overrides) => ({ type: 'http', method: 'POST', url, allowPrivate: true, ...overrides });

test('a dry run records a write with its arguments, and executes a tool with dryRun: false', async () => {
  const { url, requests } = await startHttpServer(() => ({}));
  const tools = {
    isolate: createWriteTool(`${url}/isolate`, { fixed: { group: 'quarantine' } }),
    report: createWriteTool(`${url}/report`, { dryRun: false, approval: 'never' }),
  };
  const calls = Object.keys(tools).map((tool) => ({ tool, input: {} }));
  const script = createReplyScript({ calls }, { text: 'Done.' });
  const { result, runtime } = await runAgent({ tools }, { dryRun: true, script });
  expect(listToolCalls(result)).toMatchObject([
    { tool: 'isolate', status: 'cancelled', input: { group: 'quarantine' } },
    { tool: 'report', status: 'ok' },
  ]);
  expect(requests.map((request) => request.url)).toEqual(['/report']);
  const run = await runtime.runs.read(result.runId);
  expect([...run.calls.values()].map(({ claim }) => claim !== undefined)).toEqual([false, true]);
});

test('a workflow step with dryRun: false runs, unless it or its branch reads the result of a recorded write', async () => {
  const { url, requests } = await startHttpServer(() => ({ key: 'SEC-1' }));
  const createStep = (id, overrides, input = {}) => ({ id, tool: createWriteTool(`${url}/${id}`, overrides), input });
  const workflow = await deployWorkflow({
    steps: [
      createStep('ticket'),
      createStep('link', { dryRun: false }, { key: '{{steps.ticket.output.key}}' }),
      {
        switch: '{{steps.ticket.output.key}}',
        cases: { 'SEC-1': [] },
        default: [createStep('page', { dryRun: false })],
      },
      createStep('report', { dryRun: false }),
    ],
  });
  const result = await workflow.runUntilEndOrPause({ dryRun: true });
  expect(result.status).toBe('succeeded');
  expect(requests.map((request) => request.url)).toEqual(['/report']);
});

test('an agent that has a tool with dryRun: false runs, unless its input or branch reads a recorded write', async () => {
  const { url, requests } = await startHttpServer(() => ({}));
  const tools = { page: createWriteTool(`${url}/page`, { dryRun: false, approval: 'never' }) };
  const agents = {
    pager: { tools, script: createReplyScript(createToolCallReply('page'), { text: 'Done.' }) },
    reader: { script: createReplyScript({ text: 'Done.' }) },
  };
  const keyTemplate = '{{steps.ticket.output.key}}';
  const defaultSteps = [
    { id: 'branch', agent: 'pager' },
    { id: 'read', agent: 'reader' },
  ];
  const steps = [
    { id: 'ticket', tool: createWriteTool(`${url}/ticket`) },
    { switch: keyTemplate, cases: { 'SEC-1': [] }, default: defaultSteps },
    { id: 'link', agent: 'pager', input: { key: keyTemplate } },
    { id: 'report', agent: 'pager' },
  ];
  const workflow = await deployWorkflow({ steps }, { agents });
  expect(await workflow.runUntilEndOrPause({ dryRun: true })).toMatchObject({ status: 'succeeded' });
  expect([requests.length, workflow.models.reader.requests.length]).toEqual([1, 1]);
});

test('dryRun: false changes the fingerprint, so a write that a dry run authorized without approval cannot run', () => {
  const computeFingerprint = (overrides) => {
    const tools = { post: createWriteTool('https://example.com', overrides) };
    const { manifest } = compileAgent({ model: MODEL, task: 'Go.', tools }, { directory: '.', name: 'agent' });
    return computeToolFingerprint(manifest.tools[0]);
  };
  expect(computeFingerprint({ dryRun: false })).not.toBe(computeFingerprint());
  expect(() => computeFingerprint({ dryRun: true })).toThrow('"dryRun" must be false');
});

test("a tool trial inherits its stage's dryRun", () => {
  const directory = createTempDirectory({ 'stepagent.yaml': { stages: { shadow: { dryRun: true } } } });
  const definition = { model: MODEL, task: 'Go.', tools: { post: createWriteTool('https://example.com') } };
  const compiledAgent = compileAgent(definition, { directory, name: 'agent', stage: 'shadow' });
  expect(createToolTrials(compiledAgent)).toMatchObject([{ manifest: { dryRun: true } }]);
});
