import { expect, test } from '@jest/globals';
import { buildSummaryKey } from '../../../lib/io/storage/keys.ts';
import { backfillRuns } from '../../../lib/runs/search/backfill.ts';
import { buildTriageAgent, serveFeedbackApi } from './support.ts';

test('a denial that an earlier release stored is included in prompts after the backfill', async () => {
  const { runAlert, listPromptFeedback, runtime } = await serveFeedbackApi({
    triage: buildTriageAgent({
      tools: { calculator: { approval: 'required' } },
      script: () => ({ calls: [{ tool: 'calculator', input: { expression: '1' } }] }),
    }),
  });
  const { runs, table } = runtime;
  const { runId, pending } = await runAlert();
  const denialRecord = {
    type: 'decided',
    callId: pending[0].id,
    decision: 'denied',
    by: 'a',
    comment: 'It is a bastion.',
  };
  await runs.append(await runs.read(runId), () => denialRecord);
  await table.put({ ...(await table.get(buildSummaryKey(runId))), version: 1 });
  await runAlert();
  expect(listPromptFeedback()).toEqual([]);

  await backfillRuns(runtime, {}, () => undefined, Infinity);
  await runAlert();
  expect(listPromptFeedback()).toEqual([{ deniedCalls: [{ tool: 'calculator', comment: 'It is a bastion.' }] }]);
});
