import { expect, test } from '@jest/globals';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { deployAgent, MODEL } from '../../support/agent.ts';
import { listToolCalls } from '../../support/scripts.ts';
import { waitUntil } from '../../support/wait-until.ts';

const DAY_MS = 86_400_000;
const FREE_MODEL = { id: MODEL, price: { input: 0, output: 0 } };
/** Costs 1 USD per output token. */
const EXPENSIVE_MODEL = { id: MODEL, price: { input: 0, output: 1e6 } };
const COST_LIMIT_RESULT = { status: 'incomplete', stopReason: 'budget' };

function deployLlmToolAgent(limits, { callCount = 1, approval } = {}) {
  const calls = Array.from({ length: callCount }, (_, index) => ({ tool: 'ask', input: { prompt: `Q${index}` } }));
  const createReply = ({ tool, step }) => (step === 1 && !tool ? { calls } : { text: 'Done.' });
  return deployAgent(
    { model: FREE_MODEL, limits, tools: { ask: { type: 'llm', model: EXPENSIVE_MODEL, approval } } },
    { script: createReply },
  );
}

test.each(['dailyCostUsd', 'tenantDailyCostUsd'])(
  '%s counts the cost of a tool call after an approval',
  async (limit) => {
    const agent = await deployLlmToolAgent({ [limit]: 0.5 }, { approval: 'required' });
    const { runId } = await agent.runUntilEndOrPause();
    // The reservation is finalized just before the run event is published.
    await waitUntil(() => expect(agent.publishedEvents).toHaveLength(1));
    await decideCall(agent.runtime, runId, 'c1', { approved: true, by: 'on-call' });
    expect(await agent.waitForRun(runId, (run) => run.closed)).toMatchObject(COST_LIMIT_RESULT);
    expect(await agent.runUntilEndOrPause()).toMatchObject({ ...COST_LIMIT_RESULT, usage: { modelCalls: 0 } });
  },
);

test('dailyCostUsd counts a reply that arrives after midnight', async () => {
  const createReply = () => {
    agent.clock.offsetMs = DAY_MS;
    return { text: 'Done.' };
  };
  const agent = await deployAgent({ model: EXPENSIVE_MODEL, limits: { dailyCostUsd: 0.5 } }, { script: createReply });
  await agent.runUntilEndOrPause();
  await waitUntil(() => expect(agent.publishedEvents).toHaveLength(1));
  expect(await agent.runUntilEndOrPause()).toMatchObject(COST_LIMIT_RESULT);
});

test("a step's remaining llm calls do not run once maxCostUsd is reached", async () => {
  const agent = await deployLlmToolAgent({ maxCostUsd: 0.5 }, { callCount: 12 });
  const result = await agent.runUntilEndOrPause();
  expect(result).toMatchObject(COST_LIMIT_RESULT);
  // Five calls run concurrently.
  expect(listToolCalls(result).filter(({ status }) => status === 'ok').length).toBeLessThanOrEqual(5);
  expect(agent.requests.filter(({ tool }) => tool).length).toBeLessThanOrEqual(5);
});
