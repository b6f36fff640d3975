import { describe, expect, test } from '@jest/globals';
import {
  anthropicClient,
  bedrockClient,
  chatCompletionsClient,
  clients,
  describeSdkFailure,
  responsesClient,
  sendConversation,
  startTestModel,
} from '../../support/clients.ts';

const STOP_REASONS = {
  bedrock: ['tool_use', 'end_turn', 'max_tokens', 'content_filtered'],
  anthropic: ['tool_use', 'end_turn', 'max_tokens', 'refusal'],
  responses: ['completed', 'completed', 'max_output_tokens', 'refusal'],
  chat: ['tool_calls', 'stop', 'length', 'refusal'],
};

describe.each(clients)('$name', (client) => {
  const [callsStop, doneStop, truncatedStop, refusedStop] = STOP_REASONS[client.name];

  describe.each(['sendRequest', 'streamRequest'])('%s', (method) => {
    const requestTurn = async (url, messages) =>
      client.parseResponse(await client[method](url, client.buildRequest(messages), () => {}));

    test('runs a tool loop with reasoning across two server instances', async () => {
      const calls = [{ tool: 'look', input: { for: 'a café' } }, { tool: 'look' }];
      const replies = [
        { reasoning: 'Look twice. ', text: 'On it.', calls },
        { text: '{{ results[0].n }} and {{ last }}' },
      ];
      const userMessage = client.createUserMessage('Hello');
      const firstReply = await requestTurn((await startTestModel(replies)).url, [userMessage]);
      expect(firstReply).toMatchObject({ reasoning: 'Look twice. ', text: 'On it.', stop: callsStop });
      expect(firstReply.calls).toMatchObject([{ name: 'look', input: { for: 'a café' } }, { name: 'look' }]);

      const secondModel = await startTestModel(replies);
      const results = client.createResultMessages(
        [firstReply.calls[1].id, 'plain'],
        [firstReply.calls[0].id, '{"n":7}'],
      );
      const secondReply = await requestTurn(secondModel.url, [userMessage, ...firstReply.historyMessages, ...results]);
      expect(secondReply).toMatchObject({ text: '7 and plain', calls: [], stop: doneStop });
      expect(secondModel.requests).toMatchObject([
        {
          protocol: client.name,
          model: expect.stringMatching(/^(arn:.*\/)?m$/),
          stream: method === 'streamRequest',
          step: 2,
          system: 'Be brief.',
          tools: [{ name: 'look', description: 'Looks.', parameters: { type: 'object' } }],
          messages: [{ role: 'user', text: 'Hello' }, { role: 'assistant', text: 'On it.', calls }, { role: 'user' }],
          results: [{ text: '{"n":7}', value: { n: 7 }, isError: false }, { value: 'plain' }],
          prompt: expect.stringMatching(/Looks\..*Be brief.*Hello.*a café.*plain/s),
          headers: { 'content-type': 'application/json' },
        },
      ]);
    });

    test.each([
      ['truncated', truncatedStop],
      ['refused', refusedStop],
    ])("maps stop: %s to the protocol's stop reason", async (stop, expected) => {
      const { url } = await startTestModel([{ text: 'Well', stop }]);
      expect((await requestTurn(url, [client.createUserMessage('Hello')])).stop).toBe(expected);
    });
  });

  test('streams word by word, with the usage of a non-streamed reply', async () => {
    const { url } = await startTestModel([{ text: ' One two\n\nthree 🙂' }]);
    const words = [];
    const streamedResponse = await client.streamRequest(
      url,
      client.buildRequest([client.createUserMessage('Hello')]),
      (word) => words.push(word),
    );
    expect(words).toEqual([' ', 'One ', 'two\n\n', 'three ', '🙂']);
    expect(client.parseResponse(streamedResponse).tokens).toEqual([13, 0, 0, 5]);
    expect((await sendConversation(client, url)).tokens).toEqual([13, 0, 0, 5]);
  });

  test('sends json as text, as native structured output or as forced tool input, according to the request', async () => {
    const schema = { type: 'object', properties: { items: { type: 'array' } }, required: ['items'] };
    const listModel = await startTestModel([{ json: [1] }]);
    const objectModel = await startTestModel([{ json: { items: [2] } }]);
    expect((await sendConversation(client, listModel.url)).text).toBe('[1]');
    expect((await sendConversation(client, listModel.url, undefined, { schema })).text).toBe('{"items":[1]}');
    expect((await sendConversation(client, objectModel.url, undefined, { schema })).text).toBe('{"items":[2]}');
    const forcedReply = await sendConversation(client, listModel.url, undefined, {
      schema,
      tools: ['answer', 'look'],
      forcedToolName: 'answer',
    });
    expect(forcedReply).toMatchObject({ text: undefined, calls: [{ name: 'answer', input: { items: [1] } }] });
  });
});

test('sends malformed arguments verbatim', async () => {
  const { url } = await startTestModel([{ calls: [{ tool: 'no such tool', input: '{"a": ' }] }]);
  const sendGreeting = (client) => client.sendRequest(url, client.buildRequest([client.createUserMessage('Hello')]));
  const call = { name: 'no such tool', arguments: '{"a": ' };
  expect((await sendGreeting(responsesClient)).output).toMatchObject([call]);
  expect((await sendGreeting(chatCompletionsClient)).choices[0].message.tool_calls).toMatchObject([{ function: call }]);
});

test.each([
  ['throttled', '429 ThrottlingException', '429 rate_limit_error', '429 rate_limit_exceeded'],
  ['unavailable', '503 ServiceUnavailableException', '529 overloaded_error', '503 server_error'],
  ['auth', '403 UnrecognizedClientException', '401 authentication_error', '401 invalid_api_key'],
  ['access', '403 AccessDeniedException', '403 permission_error', '403 model_not_found'],
  ['quota', '400 ServiceQuotaExceededException', /^400 .*credit balance/, '429 insufficient_quota'],
  ['context_full', /^400 Validation.*too long/, /^400 .*prompt is too long/, '400 context_length_exceeded'],
])(
  "returns each service's status and error type for the error %s",
  async (error, bedrockError, anthropicError, openAiError) => {
    const { url } = await startTestModel([{ error }]);
    expect(await describeSdkFailure(sendConversation(bedrockClient, url))).toMatch(bedrockError);
    expect(await describeSdkFailure(sendConversation(anthropicClient, url))).toMatch(anthropicError);
    expect(await describeSdkFailure(sendConversation(responsesClient, url))).toMatch(openAiError);
    expect(await describeSdkFailure(sendConversation(chatCompletionsClient, url))).toMatch(openAiError);
  },
);

describe('prompt caching', () => {
  const longText = 'word'.repeat(2000);
  const cacheMarkers = {
    bedrock: (text) => ({ role: 'user', content: [{ text }, { cachePoint: { type: 'default' } }] }),
    anthropic: (text) => ({ role: 'user', content: [{ type: 'text', text, cache_control: { type: 'ephemeral' } }] }),
  };

  describe.each(clients)('$name', (client) => {
    const createCachedMessage = cacheMarkers[client.name] ?? client.createUserMessage;

    test('reads the earlier prefix after the cache point moves, and accepts its signatures', async () => {
      const { url } = await startTestModel([{ reasoning: 'Hmm.', text: 'Yes.', repeat: 2 }]);
      const firstReply = await sendConversation(client, url, [createCachedMessage(longText)]);
      expect(firstReply.tokens).toEqual([0, 0, 2011, 2]);
      const secondReply = await sendConversation(client, url, [
        client.createUserMessage(longText),
        ...firstReply.historyMessages,
        createCachedMessage('More'),
      ]);
      expect(secondReply.tokens).toEqual([0, 2011, client === chatCompletionsClient ? 2 : 3, 2]);
      expect(
        (await sendConversation(client, url, [createCachedMessage(longText)], { system: 'Be fuller.' })).tokens,
      ).toEqual([0, 0, 2011, 2]);
    });

    test('does not cache short prompts', async () => {
      const { url } = await startTestModel([{ text: 'Yes.' }]);
      await sendConversation(client, url, [createCachedMessage('Hello')]);
      expect((await sendConversation(client, url, [createCachedMessage('Hello')])).tokens).toEqual([13, 0, 0, 1]);
    });
  });

  test.each([bedrockClient, anthropicClient])(
    'reads no cached tokens on $name if the request has no cache point',
    async (client) => {
      const { url } = await startTestModel([{ text: 'Yes.' }]);
      await sendConversation(client, url, [cacheMarkers[client.name](longText)]);
      expect((await sendConversation(client, url, [client.createUserMessage(longText)])).tokens).toEqual([
        2011, 0, 0, 1,
      ]);
    },
  );
});
