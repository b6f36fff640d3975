import { expect, test } from '@jest/globals';
import { fetchRecordedCase } from '../../../lib/evals/export.ts';
import { MODEL } from '../../support/agent.ts';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { runCases } from './support.ts';

const server = await startHttpServer(() => Array.from({ length: 3000 }, (_, index) => ({ id: `i-${index}` })));

const createAgent = (unless) => ({
  model: MODEL,
  task: 'Respond.',
  tools: {
    lookup: createHttpTool(server.url),
    act: createHttpTool(server.url, { method: 'POST', approval: { unless } }),
  },
});

test('a test case and a backtest case evaluate the current rule on the recorded results', async () => {
  const agent = createAgent('contains(results.lookup[].id, args.id)');
  const script = createReplyScript(createToolCallReply('lookup'), createToolCallReply('act', { id: 'i-1500' }), {
    text: 'Done.',
  });
  const { admin } = await serveApi({ a: { ...agent, script } });
  const { runId } = await admin.runAgent('a', {}, WAIT_OPTIONS);
  const { testCase } = await fetchRecordedCase(admin, runId);
  server.requests.length = 0;

  const listWriteDecisions = async (definition) => {
    const reports = await runCases(definition, [testCase, { ...testCase, name: 'backtest', backtest: true }]);
    return reports.map(({ result }) => {
      const [{ status, waivedBy, approval }] = result.steps[1].toolCalls;
      return waivedBy ? 'waived' : (approval.decision ?? status);
    });
  };
  expect(await listWriteDecisions(agent)).toEqual(['waived', 'waived']);
  const that = "length(calls[?tool == 'act' && ran && waivedBy]) == `1`";
  expect((await runCases(agent, [{ ...testCase, expect: { that } }]))[0].failures).toEqual([]);
  const narrowerAgent = createAgent("contains(results.lookup[] | [?id == 'i-1'].id, args.id)");
  expect(await listWriteDecisions(narrowerAgent)).toEqual(['waiting', 'approved']);
  expect(server.requests).toEqual([]);
});
