import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { createCliProject, REPOSITORY_ROOT } from '../../support/cli.ts';
import { getCorpusPath } from '../../support/corpus.ts';

const findings = readdirSync(getCorpusPath('alerts'), { recursive: true }).filter((name) => name.includes('guardduty'));
const agentPathStem = join(REPOSITORY_ROOT, 'agents/guardduty-triage');

test('the corpus contains at least 6 GuardDuty findings', () => {
  expect(findings.length).toBeGreaterThanOrEqual(6);
});

test.each(findings)('the example agent triages %s', async (name) => {
  const input = getCorpusPath('alerts', name);
  const commandResult = await createCliProject().runCli(
    'run',
    `${agentPathStem}.yaml`,
    '--script',
    `${agentPathStem}.script.yaml`,
    '--input',
    input,
    '--json',
  );
  expect(commandResult.parseStdout()).toMatchObject({ status: 'succeeded', output: { verdict: 'needs_review' } });
  expect(commandResult.parseStdout().toolsUsed).toContain('lookup_asset');
});
