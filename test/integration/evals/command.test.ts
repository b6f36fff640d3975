import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { registerTestCleanup } from './support.ts';

const classifierAgent = { model: MODEL, task: '{{input}}', output: { schema: { type: 'object' } } };

test('compares models on a labelled directory, and calls them only with --live or --model', async () => {
  const provider = registerTestCleanup(
    await startScriptedModel(({ model, prompt }) => ({
      json: { kind: model === 'gpt-5' && prompt.includes('prize') ? 'spam' : 'ham' },
    })),
  );
  const env = { OPENAI_BASE_URL: `${provider.url}/v1`, OPENAI_API_KEY: 'key' };
  const { runCli, directory } = createCliProject({
    'agents/a.yaml': { ...classifierAgent, model: 'openai/gpt-5' },
    'agents/a.script.yaml': { replies: [{ json: { kind: 'ham' } }] },
    'agents/a.test.yaml': { dataset: 'mail', compare: 'output.kind', minAccuracy: 0.6 },
    'agents/mail/spam/1.txt': 'You won a prize',
    'agents/mail/ham/1.txt': 'Lunch?',
    'agents/mail/ham/2.json': { subject: 'Minutes' },
  });
  const scriptedResult = await runCli('test', { env });
  expect(scriptedResult.stdout).toMatch(/scripted +3\/3 +66\.7% \(2\/3\)/);
  expect(scriptedResult.stdout).toMatch(/ham +spam\n +ham +2 +0\n +spam +1 +0\n/);
  expect([scriptedResult.code, scriptedResult.stderr, provider.requests.length]).toEqual([0, '', 0]);

  const comparisonFlags = [
    '--live',
    '--model',
    'openai/gpt-5-mini',
    '--grep',
    '1.txt',
    '--json',
    '--junit',
    'out/junit.xml',
  ];
  const comparisonResult = await runCli('test', ...comparisonFlags, { env });
  const { passed, scores } = comparisonResult.parseStdout();
  expect(scores.map(({ model, labelled }) => [model, labelled.accuracy])).toEqual([
    ['openai/gpt-5', 1],
    ['openai/gpt-5-mini', 0.5],
  ]);
  expect(scores[0].costUsd).toBeGreaterThan(scores[1].costUsd);
  expect([comparisonResult.code, passed, provider.requests.length]).toEqual([1, false, 4]);
  expect(readFileSync(join(directory, 'out/junit.xml'), 'utf8')).toContain('"The accuracy is 50%, below 60%."');
});

test('a failed case is printed, exits with code 1, and is escaped in the JUnit XML', async () => {
  const name = 'a <b> & "c" ]]> \u0001\uffff\ud800';
  const { runCli, directory } = createCliProject({
    'a.yaml': classifierAgent,
    'a.test.json': {
      cases: [{ name, script: { replies: [{ json: { kind: '<ham>' } }] }, expect: { output: { kind: 'x' } } }],
    },
  });
  const { code, stdout } = await runCli('test', 'a.yaml', '--junit', 'junit.xml');
  expect(code).toBe(1);
  expect(stdout).toMatch(/output\.kind\n +expected: "x"\n +actual: +"<ham>"/);
  const xml = readFileSync(join(directory, 'junit.xml'), 'utf8');
  expect(xml).toContain('name="a &#60;b&#62; &#38; &#34;c&#34; ]]&#62; \ufffd\ufffd\ufffd"');
  expect(xml).toContain('tests="1" failures="1"');
  expect(xml).not.toContain('<ham>');
});

test('exits with code 2 if there are no test cases', async () => {
  const { code, stderr } = await createCliProject({ 'a.yaml': classifierAgent }).runCli('test');
  expect([code, stderr]).toEqual([2, expect.stringContaining('There are no test cases')]);
});
