import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { countTokens } from 'gpt-tokenizer';
import { runAgent } from '../../support/agent.ts';
import { startCloudTrail } from '../../support/cloudtrail.ts';
import { getCorpusPath } from '../../support/corpus.ts';

test('summarizes 2,900 real records in a twentieth of their tokens, within the rate limit', async () => {
  const jsonLines = gunzipSync(readFileSync(getCorpusPath('cloudtrail', 'events.jsonl.gz')))
    .toString()
    .trim();
  const records = jsonLines.split('\n').map((line) => JSON.parse(line));
  const { env, lookups } = await startCloudTrail(records, { isRateLimited: true });
  const replies = [
    { calls: [{ tool: 'trail', input: { since: '2023-07-10', until: '2023-07-10' } }] },
    { calls: [{ tool: 'analyse_tool_result', input: { id: 'c1', query: 'length(records)' } }] },
    { text: 'Done.' },
  ];
  const { result } = await runAgent(
    { tools: { trail: { type: 'cloudtrail', timeout: '3m' } } },
    { env, script: ({ step }) => replies[step - 1] },
  );
  const [summary, recordCount] = result.steps.flatMap(({ toolCalls }) => toolCalls.map(({ output }) => output));

  expect(recordCount).toEqual({ result: 2900 });
  expect(lookups.map(({ error }) => error)).toEqual(Array(58).fill(undefined));
  expect(countTokens(summary)).toBeLessThanOrEqual(countTokens(jsonLines) / 20);
  const expectedRecords = records.filter(({ eventName }) =>
    /^(StopLogging|DeleteTrail|CreateAccessKey)$/.test(eventName),
  );
  expect(expectedRecords).toHaveLength(8);
  for (const record of expectedRecords)
    expect(summary).toMatch(
      new RegExp(`:${record.eventName} by .*(\n .*)*\n #${records.indexOf(record)} ${record.eventTime}`),
    );
}, 240_000);
