import { expect, test } from '@jest/globals';
import { serveApi } from '../../support/api.ts';

async function runWithVerdict(overrides) {
  const output = { fields: { decision: 'string', owner: 'string' } };
  const createReply = () => ({ json: { decision: 'Benign', owner: 'account-owner-7' } });
  const { admin } = await serveApi({
    triage: { task: 'Triage {{input}}.', output, script: createReply, ...overrides },
  });
  return { admin, result: await admin.runAgent('triage', { input: { owner: 'account-owner-7' } }, { wait: 30 }) };
}

test('the result of a verdict query is the verdict in the result and in the index', async () => {
  const { admin, result } = await runWithVerdict({ verdict: 'lower(output.decision)' });
  expect(result.verdict).toBe('benign');
  await admin.sendFeedback(result.runId, { label: 'benign' });
  expect((await admin.listRuns({ verdict: 'benign' })).runs).toMatchObject([{ runId: result.runId }]);
});

test('a verdict query cannot reveal a masked value', async () => {
  const { result } = await runWithVerdict({ verdict: 'upper(output.owner)', redact: ['owner'] });
  expect(result.verdict).toBe('[REDACTED]');
});
