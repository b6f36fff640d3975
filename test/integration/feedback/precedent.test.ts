import { expect, jest, test } from '@jest/globals';
import { labelRun as appendLabel } from '../../../lib/engine/lifecycle/label-run.ts';
import { prepareReconciliation } from '../../../lib/engine/lifecycle/reconcile.ts';
import { CORRECTED_ANSWER } from '../../../lib/runs/feedback/run-review.ts';
import { buildTriageAgent, serveFeedbackApi } from './support.ts';

const SEARCH_CALLS = [
  { tool: 'runs', input: { keywords: 'Portscan' } },
  { tool: 'memory_tool', input: { action: 'recall', text: 'Portscan' } },
];

async function serveAgentWithMemory() {
  const api = await serveFeedbackApi({
    triage: buildTriageAgent({
      task: '{{input.detail.type}}',
      tools: { runs: null },
      retention: '1d',
      memory: { longTerm: { acrossCallers: true, retention: '30d' } },
      script: ({ step, messages }) =>
        step === 1 && messages[0].text === 'Search' ? { calls: SEARCH_CALLS } : { json: { verdict: 'benign' } },
    }),
    flow: { retention: '1d', steps: [{ agent: 'triage' }] },
  });
  /** Returns the first result of each tool. A dry run saves no memory of its own. */
  const searchRunsAndMemories = async (request) => {
    const { steps } = await api.runAlert({ type: 'Search' }, { alert: undefined, dryRun: true, ...request });
    const [runsCall, memoryCall] = steps[0].toolCalls;
    return { match: runsCall.output.matches[0], memory: memoryCall.output.memories[0] };
  };
  return { ...api, searchRunsAndMemories };
}

test.each(['triage', 'flow'])('the current label on a run of %s overrides its verdict in both tools', async (name) => {
  const { runAlert, labelRun, searchRunsAndMemories } = await serveAgentWithMemory();
  const result = await runAlert({}, { name });
  await labelRun(result, 'Not our scanner.');
  const expectedCorrection = {
    answer: CORRECTED_ANSWER,
    analystFeedback: { label: 'malicious', comment: 'Not our scanner.' },
  };
  expect(await searchRunsAndMemories()).toMatchObject({ match: expectedCorrection, memory: expectedCorrection });

  await labelRun(result, undefined, 'benign');
  const { match, memory } = await searchRunsAndMemories();
  expect([match.answer, memory.answer]).toEqual([{ verdict: 'benign' }, '{"verdict":"benign"}']);
  expect([match.analystFeedback, memory.analystFeedback]).toEqual([{ label: 'benign' }, { label: 'benign' }]);
});

test('a memory omits a corrected answer even where the feedback is hidden or has expired', async () => {
  const { runAlert, labelRun, searchRunsAndMemories, clock } = await serveAgentWithMemory();
  await labelRun(await runAlert({}, { name: 'flow' }), 'Not our scanner.');
  const otherCallerResult = await searchRunsAndMemories({ caller: 'other', readsSharedFeedback: undefined });
  clock.offsetMs = 2 * 86_400_000;
  for (const { memory } of [otherCallerResult, await searchRunsAndMemories()]) {
    expect(memory.answer).toBe(CORRECTED_ANSWER);
    expect(memory).not.toHaveProperty('analystFeedback');
  }
});

test('reconciliation flags the memory of an ended run if the update failed during its label request', async () => {
  const { runAlert, searchRunsAndMemories, clock, runtime } = await serveAgentWithMemory();
  const { runId } = await runAlert();
  jest.spyOn(runtime.table, 'update').mockRejectedValueOnce(new Error('down'));
  const run = await runtime.runs.read(runId);
  await expect(appendLabel(runtime, run, undefined, { label: 'malicious', by: 'a' })).rejects.toThrow('down');
  clock.offsetMs = 3 * 60_000;
  await prepareReconciliation(runtime);
  clock.offsetMs = 2 * 86_400_000;
  expect((await searchRunsAndMemories()).memory.answer).toBe(CORRECTED_ANSWER);
});
