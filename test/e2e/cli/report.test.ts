import { expect, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';

test('`report` prints text, JSON and CSV, and escapes a bidi control character in a label and a CSV formula in a tenant', async () => {
  const { runCli } = createCliProject({
    'triage.yaml': JSON.stringify({ model: MODEL, task: 'Triage.', verdict: 'text', tenant: '{{input.tenant}}' }),
    'script.yaml': JSON.stringify({ replies: [{ text: 'constructor' }] }),
  });
  const input = JSON.stringify({ tenant: '=1+1' });
  const { runId } = (
    await runCli('run', 'triage.yaml', '--script', 'script.yaml', '--input', '-', '--json', { stdin: input })
  ).parseStdout();
  await runCli('runs', 'label', runId, '\u202ebenign');

  const { stdout, code } = await runCli('report', 'triage');
  expect(code).toBe(0);
  expect(stdout).toContain('Agreement        0% (0 of 1)');
  expect(stdout).toMatch(/VERDICT \\ LABEL {2}\\u202ebenign\nconstructor +1\n/);
  expect((await runCli('report', '--json')).parseStdout()).toMatchObject({ runCount: 1, verdicts: { constructor: 1 } });
  expect((await runCli('report', '--csv', '--group-by', 'tenant')).stdout).toMatch(
    /^tenant,runCount,.*\r\n'=1\+1,1,.*\r\n$/,
  );
  for (const command of [['report'], ['runs', 'list', '--agent']])
    expect((await runCli(...command, 'triag')).stderr).toContain(
      '"triag" has no recent run. Agents with recent runs: triage.',
    );
  expect(await runCli('report', '--group-by', 'colour')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('severity'),
  });
});
