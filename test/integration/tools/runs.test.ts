import { expect, test } from '@jest/globals';
import { deployAgent } from '../../support/agent.ts';

/** Deploys an agent and completes a run for each of `requests`. `searchRuns` searches them from a new run. */
async function deployAgentWithHistory(requests, toolOptions = {}) {
  const createReply = ({ step, prompt }) => {
    const [, keywords] = /search:(.*);/.exec(prompt) ?? [];
    if (keywords === undefined) return { text: prompt.includes('scanner') ? 'A false positive.' : 'Malicious.' };
    return step === 1 ? { calls: [{ tool: 'runs', input: { keywords } }] } : { text: 'Done.' };
  };
  const agent = await deployAgent(
    { task: '{{input.note}}', tools: { runs: { type: 'runs', ...toolOptions } } },
    { script: createReply },
  );
  const runIds = [];
  for (const request of requests) runIds.push((await agent.runUntilEndOrPause(request)).runId);
  const searchRuns = async (keywords) =>
    (await agent.runUntilEndOrPause({ input: { note: `search:${keywords};` } })).steps[0].toolCalls[0].output;
  return { runIds, searchRuns };
}

const createAlertRequest = (note, extraFields = {}) => ({ input: { note, ...extraFields } });

test("finds this caller's runs whose input or answer contains every keyword, newest first", async () => {
  const { runIds, searchRuns } = await deployAgentWithHistory([
    createAlertRequest('scanner at 10.0.0.1'),
    createAlertRequest('scanner at 10.0.0.15'),
    createAlertRequest('miner at 10.0.0.1'),
    { ...createAlertRequest('scanner at 10.0.0.1'), caller: 'someone-else' },
    createAlertRequest('Scanner or scanner, 10.0.0.1 again'),
  ]);
  const searchResult = await searchRuns('10.0.0.1 "FALSE positive"');
  expect(searchResult).toMatchObject({ searched: 4, total: 2, since: searchResult.matches[1].createdAt });
  expect(searchResult.matches.map(({ runId }) => runId)).toEqual([runIds[4], runIds[0]]);
  expect(searchResult.matches[1]).toMatchObject({
    input: { note: 'scanner at 10.0.0.1' },
    answer: 'A false positive.',
  });
});

test('limits the runs searched and the output size, and reports that older runs exist', async () => {
  const padding = 'x'.repeat(20_000);
  const { searchRuns } = await deployAgentWithHistory(
    Array(10).fill(createAlertRequest('miner', { padding, host: 'web-7' })),
    { maxRuns: 9 },
  );
  const searchResult = await searchRuns('web-7');
  expect(searchResult).toMatchObject({ searched: 9, total: 9, note: 'Older runs were not searched.' });
  expect(searchResult.matches).toHaveLength(5);
  expect(searchResult.matches[0].input).toContain('"host":"web-7"');
  expect(JSON.stringify(searchResult).length).toBeLessThan(6000);
});

test('reports zero searched runs if there is no history', async () => {
  const { searchRuns } = await deployAgentWithHistory([]);
  expect(await searchRuns('miner')).toEqual({ searched: 0, since: null, total: 0, matches: [] });
});
