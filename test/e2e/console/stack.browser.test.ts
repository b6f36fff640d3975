import { expect, test } from '@jest/globals';
import { NO_USAGE } from '../../../lib/core/messages/usage.ts';
import { startHttpServer } from '../../support/server.ts';
import { getOutcomeCard, openConsole, waitForText } from './browser.ts';
import { openStack } from './stack-fixture.ts';

const EXECUTION_ARN = 'arn:aws:states:eu-west-1:111122223333:execution:triage:r1-1';
const RUN_RESULT = {
  ...{ runId: 'r1', agent: 'triage', kind: 'agent', status: 'running', stopReason: null, text: '', output: null },
  ...{ steps: [], pending: [], usage: NO_USAGE, createdAt: '2027-01-01T00:00:00.000Z', endedAt: null },
  ...{ lastEventId: 1, executionArn: EXECUTION_ARN },
};

test("a stack's run streams through signed requests, and links to its execution", async () => {
  let resolveStream: (sendEvent: unknown) => void;
  const streamPromise = new Promise((resolve) => {
    resolveStream = resolve;
  });
  const stack = await openStack(({ url }, response) => {
    if (!url.endsWith('/events')) return RUN_RESULT;
    response.setHeader('content-type', 'text/event-stream');
    return resolveStream((event, data) => response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`));
  });
  const page = await openConsole(stack, 'runs/r1');
  const sendEvent = await streamPromise;
  sendEvent('text', { runId: 'r1', step: 1, text: 'A false start' });
  await waitForText(page, 'A false start');
  sendEvent('reset', { runId: 'r1', step: 1 });
  for (const text of ['Word ', 'by word']) sendEvent('text', { runId: 'r1', step: 1, text });
  await waitForText(page, /^Word by word$/);
  sendEvent('done', {
    ...RUN_RESULT,
    status: 'succeeded',
    text: 'Whole.',
    endedAt: RUN_RESULT.createdAt,
    lastEventId: 3,
  });
  await waitForText(getOutcomeCard(page), 'Whole.');

  await waitForText(page, 'Stack: Agents');
  expect(await page.getByRole('link', { name: 'AWS execution' }).getAttribute('href')).toBe(
    `https://console.aws.amazon.com/states/home?region=eu-west-1#/v2/executions/details/${EXECUTION_ARN}`,
  );
  expect(stack.api.requests.map(({ url }) => url)).toContain('/v1/as/operate/runs/r1/events');
  for (const { headers } of stack.api.requests)
    expect(headers.authorization).toMatch(/^AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE\/\d+\/eu-west-1\/execute-api/);
});

test('forwards no request that has an invalid token, a foreign origin or a path outside the API', async () => {
  const { api, sendGet } = await openStack(() => RUN_RESULT);
  expect((await sendGet('/runs/r1', { authorization: 'Bearer wrong' })).status).toBe(401);
  expect((await sendGet('/runs/r1', { origin: 'https://other.test' })).status).toBe(403);
  expect((await sendGet('/elsewhere')).status).toBe(404);
  expect(api.requests).toEqual([]);
});

test('replaces the body of a 403 from API Gateway, which may contain the credentials', async () => {
  const { sendGet } = await openStack(({ headers }, response) => response.writeHead(403).end(headers.authorization));
  const response = await sendGet('/runs/r1');
  const { detail } = await response.json();
  expect([response.status, detail]).toEqual([403, expect.stringContaining('Agents rejected your credentials')]);
  expect(detail).not.toContain('AKIDEXAMPLE');
});

test('the dev server sends a large file to its upload URL', async () => {
  const bucket = await startHttpServer(() => ({}));
  const { client } = await openStack((_, response) =>
    response.writeHead(201).end(JSON.stringify({ file: 'f1', uploadUrl: bucket.url })),
  );
  expect(await client.uploadFile({ name: 'big.txt', bytes: Buffer.alloc(5e6, 'a') })).toEqual({ file: 'f1' });
  expect(bucket.requests.map(({ method, body }) => [method, body.length])).toEqual([['PUT', 5e6]]);
});
