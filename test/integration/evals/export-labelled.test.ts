import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { serveProject, VERDICT_OUTPUT } from './backtest-support.ts';
import { createHttpAgent, createIpCallReply, runCases, runTestFile, startService } from './support.ts';

jest.setTimeout(120_000);

test('labelled runs export as one test set that expects each label, with the recorded tool results', async () => {
  const { url, requestLines } = await startService(() => ({ reputation: 'malicious' }));
  const script = { replies: [createIpCallReply('lookup', 'x'), { json: { verdict: 'benign' } }] };
  const { storeRun, runCli, directory, replaceModel } = await serveProject({
    a: { ...createHttpAgent(url, { task: 'Judge.', output: VERDICT_OUTPUT }), script },
  });
  // Cases that exceed the inline size limit are written to a dataset file.
  const largeRun = await storeRun('a', { input: { log: 'x '.repeat(300_000) } }, 'malicious');
  const correctRun = await storeRun('a', {}, 'benign');
  await storeRun('a', {});
  requestLines.length = 0;

  const { code, stderr } = await runCli('runs export --labelled --agent a --out a.labelled.test.yaml'.split(' '));
  expect([code, stderr]).toEqual([0, expect.stringContaining('Wrote 2 cases')]);
  expect(existsSync(join(directory, 'a.labelled.files/cases.jsonl'))).toBe(true);
  const listResults = async (testOptions) =>
    (await runTestFile(join(directory, 'a.labelled.test.yaml'), testOptions)).map(({ name, passed }) => [name, passed]);
  const caseNames = [correctRun, largeRun].map(({ runId }) => `run ${runId}`);
  expect(await runTestFile(join(directory, 'a.labelled.test.yaml'))).toMatchObject([
    { name: caseNames[0], passed: true, notes: [] },
    { name: caseNames[1], passed: true, notes: ['Label mismatch: the label is malicious, and verdict is benign.'] },
  ]);

  await replaceModel('a', ({ results: [result] }) =>
    result ? { json: { verdict: result.value.reputation } } : createIpCallReply('lookup', 'x'),
  );
  expect(await listResults({ live: true })).toEqual([
    [caseNames[0], false],
    [caseNames[1], true],
  ]);
  expect(requestLines).toEqual([]);
});

test.each([
  ['', 'Pass either a run id, or --labelled'],
  ['abc --agent a', '--agent requires --labelled'],
  ['--labelled --out a.test.yaml', '--labelled requires --agent'],
  ['--labelled --agent a', '--labelled requires --out'],
  ['--labelled --agent a --out a.test.yaml', 'No ended run of a'],
])('runs export %s is a usage error', async (args, message) => {
  const { runCli, directory } = createCliProject();
  const { code, stderr } = await runCli('runs', 'export', ...args.split(' ').filter(Boolean));
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  expect(existsSync(join(directory, 'a.test.yaml'))).toBe(false);
});

test('a case may omit the title and entities of its alert, and may specify an incident', async () => {
  const script = { replies: [{ text: '{{alert.title}} {{alert.entities.instance}} {{alert.entities.ip}}' }] };
  const instanceId = 'i-0123456789abcdef0';
  const reports = await runCases({ model: MODEL, task: 'Judge {{incident.id}} {{incident.isNew}}.' }, [
    {
      name: 'no entities',
      alert: { id: 'a', type: 'Probe', resource: instanceId },
      incident: { id: 'incident-1' },
      script,
      expect: { text: [`Probe: ${instanceId}`, `["${instanceId}"]`], that: "incidentId == 'incident-1'" },
    },
    {
      name: 'one entity type',
      alert: { id: 'a', entities: { ip: ['198.51.100.7'] } },
      incident: {},
      script,
      expect: { text: '[] ["198.51.100.7"]' },
    },
  ]);
  expect(reports.map(({ failureText }) => failureText)).toEqual(['', '']);
});

test('stepagent test compiles the definition for --stage', async () => {
  const { runCli } = createCliProject({
    'stepagent.yaml': { vars: { queue: 'real' }, stages: { staging: { vars: { queue: 'sandbox' }, dryRun: true } } },
    'a.yaml': {
      steps: [
        {
          id: 'post',
          tool: { type: 'http', method: 'POST', url: 'https://example.com' },
          input: { queue: '{{vars.queue}}' },
        },
      ],
    },
    'a.test.yaml': {
      cases: [
        {
          name: 'c',
          tools: { post: { output: 1 } },
          expect: { called: [{ tool: 'post', args: { queue: 'sandbox' } }] },
        },
      ],
    },
  });
  expect([(await runCli('test', '--stage', 'staging')).code, (await runCli('test')).code]).toEqual([0, 1]);
});
