import { expect, test } from '@jest/globals';
import {
  bedrockClient,
  chatCompletionsClient,
  clients,
  describeSdkFailure,
  sendConversation,
  startTestModel,
} from '../../support/clients.ts';

const createHistoryForStep = (step) => [
  chatCompletionsClient.createUserMessage('Hello'),
  ...Array.from({ length: step - 1 }, () => [
    { role: 'assistant', content: 'Hi' },
    chatCompletionsClient.createUserMessage('More'),
  ]).flat(),
];

test('selects the reply by the number of assistant turns, counting repeats', async () => {
  const { url } = await startTestModel([{ text: 'again {{ step }}', repeat: 2 }, { text: '{{ step }}' }]);
  const replies = await Promise.all(
    [3, 1, 2].map((step) => sendConversation(chatCompletionsClient, url, createHistoryForStep(step))),
  );
  expect(replies.map((reply) => reply.text)).toEqual(['3', 'again 1', 'again 2']);
  expect(await describeSdkFailure(sendConversation(chatCompletionsClient, url, createHistoryForStep(4)))).toMatch(
    /^400 .*no reply 4/,
  );
});

test('fails "times" requests per URL and step, then returns the reply', async () => {
  const model = await startTestModel([{ error: 'throttled', times: 2, text: 'Through.', repeat: 2 }]);
  const attemptRequest = (input, step = 1) =>
    describeSdkFailure(
      sendConversation(chatCompletionsClient, model.urlFor({ scope: { input } }), createHistoryForStep(step)),
    );
  const expectedThrottleError = expect.stringMatching(/^429/);
  expect([await attemptRequest('a'), await attemptRequest('a'), await attemptRequest('a')]).toEqual([
    expectedThrottleError,
    expectedThrottleError,
    'accepted',
  ]);
  expect([await attemptRequest('b'), await attemptRequest('a', 2)]).toEqual([
    expectedThrottleError,
    expectedThrottleError,
  ]);
});

test.each(clients)('renders templates with the scope passed to urlFor on $name', async (client) => {
  const model = await startTestModel([{ json: { n: '{{ input.n }}', by: 'by {{ context.user }}' } }]);
  const urls = [1, [2]].map((value) =>
    model.urlFor({ scope: { input: { n: value }, context: { user: '{{ step }}' } } }),
  );
  expect((await sendConversation(client, urls[0])).text).toBe('{"n":1,"by":"by {{ step }}"}');
  expect((await sendConversation(client, urls[1])).text).toBe('{"n":[2],"by":"by {{ step }}"}');
});

test('omits a call whose condition is false or null, without evaluating its references', async () => {
  const calls = ['no', 'absent', 'zero'].map((key) => ({
    tool: key,
    if: `input.${key}`,
    input: { v: `{{ input.${key} }}` },
  }));
  const model = await startTestModel([{ calls }]);
  const reply = await sendConversation(
    chatCompletionsClient,
    model.urlFor({ scope: { input: { no: false, zero: 0 } } }),
  );
  expect(reply.calls).toMatchObject([{ name: 'zero', input: { v: 0 } }]);
});

test("selects the reply to a tool's model call from script.tools", async () => {
  const model = await startTestModel({ replies: [], tools: { summarise: { text: 'About {{ input }}' } } });
  const requestAsTool = (tool) => sendConversation(bedrockClient, model.urlFor({ scope: { input: 'cats' }, tool }));
  expect((await requestAsTool('summarise')).text).toBe('About cats');
  expect(await describeSdkFailure(requestAsTool('constructor'))).toMatch(/^400 .*no reply for the tool "constructor"/);
  expect(model.requests.map((request) => request.tool)).toEqual(['summarise', 'constructor']);
});

test('returns status 400 with the path of a missing template value', async () => {
  const model = await startTestModel([{ text: '{{ input.ip }}' }]);
  expect(
    await describeSdkFailure(sendConversation(chatCompletionsClient, model.urlFor({ scope: { input: {} } }))),
  ).toMatch(/^400 .*input\.ip/);
});

test('fails to start with a reference that cannot resolve', async () => {
  await expect(startTestModel([{}, { text: '{{ reslts[0] }}' }])).rejects.toThrow(/replies\.1\.text.*reslts/);
  await expect(startTestModel([{ calls: [{ tool: 'a', if: '==' }] }])).rejects.toThrow(/replies\.0\.calls\.0\.if/);
});

test("does not render templates in a function's replies, and reports what it throws", async () => {
  const { url } = await startTestModel(async ({ step, messages }) => {
    if (step > 1) throw new Error('Unexpected step');
    return { text: `{{ step }} ${messages[0].text}` };
  });
  expect((await sendConversation(chatCompletionsClient, url)).text).toBe('{{ step }} Hello');
  expect(await describeSdkFailure(sendConversation(chatCompletionsClient, url, createHistoryForStep(2)))).toMatch(
    /^400 .*Unexpected step/,
  );
});

test('records no requests if record is false', async () => {
  const model = await startTestModel([{ text: 'Hi' }], { record: false });
  expect((await sendConversation(chatCompletionsClient, model.url)).text).toBe('Hi');
  expect(model.requests).toEqual([]);
});

test('delays a reply by delayMs, and aborts it on close', async () => {
  const model = await startTestModel([{ text: 'Late', delayMs: 3_600_000 }, { text: 'Soon' }]);
  const delayedFailurePromise = describeSdkFailure(sendConversation(chatCompletionsClient, model.url));
  while (model.requests.length === 0) await new Promise(setImmediate);
  expect((await sendConversation(chatCompletionsClient, model.url, createHistoryForStep(2))).text).toBe('Soon');
  await model.close();
  expect(await delayedFailurePromise).toMatch('Connection error');
});

test.each([
  ['/v1/embeddings', '{}', 404],
  ['/for/unknown/v1/responses', '{"input":"Hello"}', 400],
  ['/v1/responses', '{', 400],
  ['/v1/messages', 'null', 400],
])('serves the next request after an invalid request to %s with %s', async (path, body, status) => {
  const { url } = await startTestModel([{ text: 'Hi' }]);
  expect((await fetch(url + path, { method: 'POST', body })).status).toBe(status);
  expect((await sendConversation(chatCompletionsClient, url)).text).toBe('Hi');
});
