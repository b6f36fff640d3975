import { expect, test } from '@jest/globals';
import { DAY_MS } from '../../../lib/core/util/time.ts';
import { resumeRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { buildExecutionName, parseExecutionName } from '../../../lib/runs/execution-name.ts';
import { getExecutionName } from '../../../lib/runs/log/run.ts';
import { RunStore } from '../../../lib/runs/log/store.ts';
import { deployAgent } from '../../support/agent.ts';
import { listRuns } from '../../support/run-summaries.ts';
import { createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { deployWorkflow } from '../../support/workflow.ts';

test.each([
  ['none of its items', []],
  ['only its first record', ['log#000001']],
])('an idempotency key starts a new run once the old one has expired and TTL has deleted %s', async (_, sortKeys) => {
  const agent = await deployAgent({ retention: '1d', task: '{{input}}' }, { script: () => ({ text: 'Done.' }) });
  const { table, blobs, now } = agent.runtime;
  const { runId } = await agent.runUntilEndOrPause({ key: 'key', input: 'old' });
  await agent.runtime.executions.drainRun(runId);
  const warmStore = new RunStore(table, blobs, now);
  await warmStore.read(runId);

  agent.clock.offsetMs = 2 * DAY_MS;
  for (const sk of sortKeys) await table.delete({ pk: `run#${runId}`, sk });
  expect(await agent.runUntilEndOrPause({ key: 'key', input: 'new' })).toMatchObject({ runId, status: 'succeeded' });
  expect((await warmStore.read(runId)).created.input).toBe('new');
  expect(await Array.fromAsync(listRuns(table, {}, now()))).toMatchObject([{ runId }]);
});

test('a run with the id of an expired one reuses none of its execution names', async () => {
  const agent = await deployAgent({ retention: '1d' }, { script: () => ({ error: 'auth' }) });
  const executionNames = [];
  for (const dayCount of [0, 50]) {
    agent.clock.offsetMs = dayCount * DAY_MS;
    const { runId } = await agent.runUntilEndOrPause({ key: 'key' });
    executionNames.push(getExecutionName(await agent.runtime.runs.read(runId)));
    executionNames.push(getExecutionName(await resumeRun(agent.runtime, runId, 'operator')));
    await agent.waitForEndOrPause(runId);
    await agent.runtime.executions.drainRun(runId);
  }
  expect(new Set(executionNames).size).toBe(4);
  expect(new Set(executionNames.map(parseExecutionName))).toEqual(new Set([executionNames[0].slice(0, 24)]));
});

test('a run without an instanceId keeps the execution names of version 0.1', () => {
  const runId = 'a'.repeat(24);
  expect(buildExecutionName(runId, 2, undefined)).toBe(`${runId}-2`);
  expect(parseExecutionName(`${runId}-2`)).toBe(runId);
});

test('a run that reuses the id of an expired run does not overwrite its long-term memories', async () => {
  const definition = { retention: '1d', task: '{{input}}', memory: { longTerm: { retention: '365d' } } };
  let args = {};
  const createReply = ({ step }) => (step === 1 ? createToolCallReply('memory_tool', args) : { text: 'Done.' });
  const agent = await deployAgent(definition, { script: createReply });
  for (const [index, text] of ['alpha', 'beta'].entries()) {
    agent.clock.offsetMs = 2 * index * DAY_MS;
    args = { action: 'save', text };
    await agent.runtime.executions.drainRun((await agent.runUntilEndOrPause({ key: 'key', input: text })).runId);
  }
  args = { action: 'recall' };
  const [{ output }] = listToolCalls(await agent.runUntilEndOrPause({ input: 'recall' }));
  expect(output.memories.map(({ kind }) => kind).sort()).toEqual(['note', 'note', 'run', 'run']);
});

test("a workflow with the id of an expired one starts a new child, though the old child's retention is longer", async () => {
  const workflow = await deployWorkflow(
    { retention: '1d', steps: [{ id: 'respond', agent: 'responder' }] },
    { agents: { responder: { script: ({ prompt }) => ({ text: /web-\d/.exec(prompt)[0] }) } } },
  );
  for (const [index, host] of ['web-1', 'web-2'].entries()) {
    workflow.clock.offsetMs = 2 * index * DAY_MS;
    const { runId, text } = await workflow.runUntilEndOrPause({ key: 'key', input: { host } });
    expect(text).toBe(host);
    await workflow.runtime.executions.drainRun(runId);
  }
});
