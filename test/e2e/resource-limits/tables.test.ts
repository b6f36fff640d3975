import { expect, test } from '@jest/globals';
import { createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { runAgentWithMemoryLimit } from './memory-limit.ts';

const FINAL_REPLY = { text: 'Done.' };

function runAgentOnCsv(text, replies) {
  return runAgentWithMemoryLimit({}, { replies, files: { 'a.csv': text }, args: ['--attach', 'a.csv'] });
}

test('a CSV of 24 MB and 1.2 million rows is stored and counted within the memory limit', async () => {
  const lines = Array.from(
    { length: 1_200_000 },
    (_, index) => `${index},${index % 3 ? 'open' : 'closed'},${index % 9000}.25`,
  );
  const countReply = createToolCallReply('analyse_tool_result', { id: 'a1', countBy: 'status' });
  const { stdout } = await runAgentOnCsv(`id,status,amount\n${lines.join('\n')}`, [countReply, FINAL_REPLY]);
  expect(listToolCalls(JSON.parse(stdout))[0].output.counts).toEqual([
    ['open', 800_000],
    ['closed', 400_000],
  ]);
});

test('a CSV of 12 million rows is rejected within the memory limit', async () => {
  const { stdout } = await runAgentOnCsv(`n\n${'1\n'.repeat(12_000_000)}`, [FINAL_REPLY]);
  expect(JSON.parse(stdout).error).toEqual({
    code: 'invalid_input',
    message: 'Cannot read a.csv: it has more than 2 million rows. Split it.',
  });
});
