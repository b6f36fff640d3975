import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { REPOSITORY_ROOT } from '../../support/cli.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { createTempDirectory } from '../../support/files.ts';
import { runTestFile } from '../evals/support.ts';

test("the WAF example counts one client's requests in a real log, of which the model receives only a preview", async () => {
  const logPath = getCorpusPath('alerts/large/waf-log.jsonl');
  const text = readFileSync(logPath, 'utf8');
  const clientIp = '203.0.113.20';
  const requestCount = text
    .split('\n')
    .filter((line) => line && JSON.parse(line).httpRequest.clientIp === clientIp).length;
  const testCase = {
    name: 'a real log',
    input: { rule: 'SQLi_BODY', clientIp, uri: '/' },
    tools: { waf_log: { file: logPath } },
    expect: { output: { requests: requestCount } },
  };
  const directory = createTempDirectory({
    'waf.test.yaml': { agent: join(REPOSITORY_ROOT, 'agents/waf-false-positive.yaml'), cases: [testCase] },
  });
  const [{ failureText, result }] = await runTestFile(join(directory, 'waf.test.yaml'));
  expect([failureText, requestCount]).toEqual(['', 20]);
  // At four characters per token, the three model calls together read less than a tenth of the log.
  expect(result.usage.inputTokens * 4).toBeLessThan(text.length / 10);
});
