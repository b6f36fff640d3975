import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { getCorpusPath } from '../../support/corpus.ts';
import { callToolsAfterFetch } from '../../support/fetched-result.ts';

const log = readFileSync(getCorpusPath('alerts/large/waf-log.jsonl'), 'utf8');

test.each([
  ['the WAF log', 1],
  ['the WAF log repeated to 20 MB', 65],
])('countBy returns exact request counts by URI for %s in one call', async (name, copyCount) => {
  // The expected counts come from the raw text, with neither a JSON parser nor JMESPath.
  const expected = {};
  for (const [, uri] of log.matchAll(/"uri":"([^"]*)"/g)) expected[uri] = (expected[uri] ?? 0) + copyCount;

  const [{ output, durationMs }] = await callToolsAfterFetch(log.repeat(copyCount), 'analyse_tool_result', [
    { id: 'c1', countBy: 'httpRequest.uri' },
  ]);
  console.info(`countBy over ${name}: ${output.rows} rows, ${output.distinct} URIs, ${durationMs} ms`);
  expect(output.rows).toBe(228 * copyCount);
  expect(Object.fromEntries(output.counts)).toEqual(expected);
  expect(output.more).toBeUndefined();
});
