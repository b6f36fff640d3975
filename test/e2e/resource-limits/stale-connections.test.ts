import { beforeEach, expect, test } from '@jest/globals';
import { retrievePassages } from '../../../lib/tools/knowledge/knowledge-base.ts';
import { callTool } from '../../support/agent.ts';
import { generateReply } from '../../support/models.ts';
import { createHttpTool } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const CALL_COUNT = 3;
const usedSockets = new WeakSet();
const counts = {};
let responseBody = {};

/** Resets each reused connection before processing its request, as after Lambda resumes a frozen environment. */
const { url } = await startHttpServer((_request, response) => {
  if (usedSockets.has(response.socket)) {
    counts.reset++;
    return void response.socket.resetAndDestroy();
  }
  usedSockets.add(response.socket);
  counts.processed++;
  return responseBody;
});
Object.assign(process.env, {
  AWS_ENDPOINT_URL: url,
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
});
beforeEach(() => {
  Object.assign(counts, { reset: 0, processed: 0 });
  responseBody = {};
});

test.each([
  ['a lambda tool', { type: 'lambda', function: 'isolate' }],
  ['a POST', createHttpTool(url, { method: 'POST' })],
  ['a GET with effect: write', createHttpTool(url, { effect: 'write' })],
])('%s never reuses a connection', async (_, definition) => {
  for (let index = 0; index < CALL_COUNT; index++) expect((await callTool(definition, {})).status).toBe('ok');
  expect(counts).toEqual({ reset: 0, processed: CALL_COUNT });
});

test('an HTTP read is resent when its pooled connection is reset', async () => {
  for (let index = 0; index < CALL_COUNT; index++) expect((await callTool(createHttpTool(url), {})).status).toBe('ok');
  expect(counts.reset).toBeGreaterThan(0);
  expect(counts.processed).toBe(CALL_COUNT);
});

test.each([
  [
    'bedrock/us.anthropic.claude-sonnet-5',
    {
      output: { message: { role: 'assistant', content: [{ text: 'OK' }] } },
      stopReason: 'end_turn',
      usage: { inputTokens: 1, outputTokens: 1 },
    },
  ],
  [
    { id: 'compatible/model', baseUrl: url },
    { choices: [{ message: { role: 'assistant', content: 'OK' }, finish_reason: 'stop' }] },
  ],
])('a call to the model %j never reuses a connection', async (model, modelResponse) => {
  responseBody = modelResponse;
  for (let index = 0; index < CALL_COUNT; index++) expect((await generateReply(model)).stop).toBe('done');
  expect(counts).toEqual({ reset: 0, processed: CALL_COUNT });
});

test('a knowledge base search never reuses a connection', async () => {
  for (let index = 0; index < CALL_COUNT; index++)
    await retrievePassages({ knowledgeBase: 'ABCDE12345' }, 'query', 1, new AbortController().signal);
  expect(counts).toEqual({ reset: 0, processed: CALL_COUNT });
});
