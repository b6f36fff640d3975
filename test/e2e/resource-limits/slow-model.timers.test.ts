import { expect, test } from '@jest/globals';
import { runAgent } from '../../support/agent.ts';
import { createReplyScript } from '../../support/scripts.ts';

// One minute is the default timeout of the local engine's tasks, and of many HTTP clients.
test('a Bedrock call that responds after 62 seconds does not time out and is not retried', async () => {
  const { result, requests } = await runAgent({}, { script: createReplyScript({ delayMs: 62_000, text: 'At last.' }) });
  expect(result).toMatchObject({ status: 'succeeded', text: 'At last.' });
  expect(requests).toHaveLength(1);
}, 120_000);
