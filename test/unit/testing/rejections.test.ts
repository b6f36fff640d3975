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

async function expectRejection(client, request, reason) {
  const { url } = await startTestModel(() => ({ text: 'Fine.' }));
  const errorMessage = await describeSdkFailure(client.sendRequest(url, request));
  expect(errorMessage).toMatch(client === bedrockClient ? '400 ValidationException' : '400 invalid_request_error');
  expect(errorMessage).toMatch(reason);
}

const createRequestWithHistory = (client, ...rest) =>
  client.buildRequest([client.createUserMessage('Hello'), ...rest.flat()]);
const createCallAndResult = (client, call) => [
  ...client.createCallMessages(call),
  ...client.createResultMessages([call.id, 'ok']),
];

describe.each(clients)('$name rejects', (client) => {
  const { createCallMessages, createResultMessages, createUserMessage } = client;
  test.each([
    ['no messages', client.buildRequest([]), /At least one/],
    ['a call in the last turn', createRequestWithHistory(client, createCallMessages({ id: 'a' })), /has no result/],
    [
      'a call without a result',
      createRequestWithHistory(client, createCallMessages({ id: 'a' }, { id: 'b' }), createResultMessages(['a', 'ok'])),
      /has no result/,
    ],
    ['an orphan result', client.buildRequest(createResultMessages(['a', 'ok'])), /has no tool call/],
    [
      'two results for one call',
      createRequestWithHistory(client, createCallMessages({ id: 'a' }), createResultMessages(['a', '1'], ['a', '2'])),
      /Duplicate/,
    ],
    [
      'two calls with one id',
      createRequestWithHistory(client, createCallMessages({ id: 'a' }, { id: 'a' }), createResultMessages(['a', '1'])),
      /Duplicate/,
    ],
    [
      'a blank id',
      createRequestWithHistory(client, createCallAndResult(client, { id: '' })),
      /call id .* does not match/,
    ],
    [
      'an invalid name in a call',
      createRequestWithHistory(client, createCallAndResult(client, { id: 'a', name: 'a b' })),
      /name .* does not match/,
    ],
    [
      'an invalid tool name',
      client.buildRequest([createUserMessage('Hello')], { tools: ['a.b'] }),
      /name .* does not match/,
    ],
    [
      'a forced tool that is not in tools',
      client.buildRequest([createUserMessage('Hello')], { forcedToolName: 'other' }),
      /not among the tools/,
    ],
    [
      'empty content',
      client.buildRequest([{ role: 'user', content: client === responsesClient ? null : [] }]),
      /is empty/,
    ],
  ])('%s', (_, request, reason) => expectRejection(client, request, reason));
});

describe.each([bedrockClient, anthropicClient])('$name rejects', (client) => {
  const { createCallMessages, createResultMessages, createUserMessage } = client;
  const [result] = createResultMessages(['a', 'ok']);
  const textBeforeResultMessage = { ...result, content: [...createUserMessage('Wait').content, ...result.content] };
  const thinking = { type: 'enabled', budget_tokens: 1024 };
  const forcedToolRequest = client.buildRequest([createUserMessage('Hello')], { forcedToolName: 'look' });
  test.each([
    ['blank text', client.buildRequest([createUserMessage(' \n')]), /blank/],
    ['an invalid id', createRequestWithHistory(client, createCallAndResult(client, { id: 'a|b' })), /does not match/],
    [
      'an id from an earlier turn',
      createRequestWithHistory(
        client,
        createCallAndResult(client, { id: 'a' }),
        createCallAndResult(client, { id: 'a' }),
      ),
      /Duplicate/,
    ],
    [
      'two tools with one name',
      client.buildRequest([createUserMessage('Hello')], { tools: ['a', 'a'] }),
      /Duplicate tool name/,
    ],
    [
      'input that is not an object',
      createRequestWithHistory(client, createCallAndResult(client, { id: 'a', input: '{' })),
      /must be a JSON object/,
    ],
    [
      'text before a result',
      createRequestWithHistory(client, createCallMessages({ id: 'a' }), textBeforeResultMessage),
      /before any text/,
    ],
    [
      'a forced tool with a thinking budget',
      { ...forcedToolRequest, thinking, additionalModelRequestFields: { thinking } },
      /Thinking/,
    ],
  ])('%s', (_, request, reason) => expectRejection(client, request, reason));

  test('a fifth cache point', async () => {
    const cachePoint = { cachePoint: { type: 'default' } };
    const cachedBlocks =
      client === bedrockClient ? [{ text: 'a' }, cachePoint] : [{ type: 'text', text: 'a', cache_control: {} }];
    const createMessagesWithCachePoints = (count) => [
      { role: 'user', content: Array(count).fill(cachedBlocks).flat() },
    ];
    expect(
      (
        await sendConversation(
          client,
          (
            await startTestModel([{ text: 'Fine.' }])
          ).url,
          createMessagesWithCachePoints(4),
        )
      ).text,
    ).toBe('Fine.');
    await expectRejection(client, client.buildRequest(createMessagesWithCachePoints(5)), /at most 4 cache points/);
  });
});

describe('service-specific validation rejects', () => {
  const createResultRequest = (client, block) =>
    createRequestWithHistory(client, client.createCallMessages({ id: 'a' }), { role: 'user', content: [block] });
  const reasoning = { type: 'reasoning', id: 'rs_1', summary: [] };
  const assistantMessage = { role: 'assistant', content: 'Hi' };
  test.each([
    [
      'two consecutive user turns',
      bedrockClient,
      createRequestWithHistory(bedrockClient, bedrockClient.createUserMessage('Again')),
      /alternate/,
    ],
    [
      'calls without tools',
      bedrockClient,
      {
        ...createRequestWithHistory(bedrockClient, createCallAndResult(bedrockClient, { id: 'a' })),
        toolConfig: undefined,
      },
      /toolConfig/,
    ],
    [
      'an empty tool list',
      bedrockClient,
      bedrockClient.buildRequest([bedrockClient.createUserMessage('Hello')], { tools: [] }),
      /at least one tool/,
    ],
    [
      'a blank result',
      bedrockClient,
      createRequestWithHistory(
        bedrockClient,
        bedrockClient.createCallMessages({ id: 'a' }),
        bedrockClient.createResultMessages(['a', ' ']),
      ),
      /blank/,
    ],
    [
      'an array as the json of a result',
      bedrockClient,
      createResultRequest(bedrockClient, { toolResult: { toolUseId: 'a', content: [{ json: [] }] } }),
      /object/,
    ],
    [
      'an error result with no content',
      anthropicClient,
      createResultRequest(anthropicClient, { type: 'tool_result', tool_use_id: 'a', is_error: true }),
      /blank/,
    ],
    [
      'no output limit',
      anthropicClient,
      { ...createRequestWithHistory(anthropicClient), max_tokens: undefined },
      /max_tokens/,
    ],
    [
      'an id of 41 characters',
      chatCompletionsClient,
      createRequestWithHistory(
        chatCompletionsClient,
        createCallAndResult(chatCompletionsClient, { id: 'a'.repeat(41) }),
      ),
      /does not match/,
    ],
    [
      'an empty list of calls',
      chatCompletionsClient,
      createRequestWithHistory(chatCompletionsClient, chatCompletionsClient.createCallMessages()),
      /empty array/,
    ],
    [
      'a reasoning id without encrypted_content',
      responsesClient,
      createRequestWithHistory(responsesClient, reasoning, assistantMessage),
      /encrypted_content/,
    ],
    [
      'stored reasoning without its following item',
      responsesClient,
      { ...createRequestWithHistory(responsesClient, reasoning, assistantMessage), store: true },
      /following item/,
    ],
    [
      'a duplicate item id',
      responsesClient,
      createRequestWithHistory(
        responsesClient,
        { ...assistantMessage, id: 'msg_1' },
        { ...assistantMessage, id: 'msg_1' },
      ),
      /Duplicate item/,
    ],
  ])('%s', (_, client, request, reason) => expectRejection(client, request, reason));
});

test.each([anthropicClient, responsesClient, chatCompletionsClient])(
  '$name merges two user messages into one turn',
  async (client) => {
    const { url } = await startTestModel([{ text: 'Fine.' }]);
    expect(
      (await sendConversation(client, url, [client.createUserMessage('One'), client.createUserMessage('Two')])).text,
    ).toBe('Fine.');
  },
);

async function requestReasoningTurn(client) {
  const { url } = await startTestModel([{ reasoning: 'Hmm.', text: 'Hi' }]);
  return (await sendConversation(client, url)).historyMessages;
}

describe.each([bedrockClient, anthropicClient, responsesClient])('$name rejects reasoning', (client) => {
  test.each([
    ['system prompt', 'Hello', { system: 'Be long.' }],
    ['tools', 'Hello', { tools: ['look', 'more'] }],
    ['earlier message', 'Hullo', {}],
  ])('after a change of %s', async (_, userText, options) => {
    const messages = [
      client.createUserMessage(userText),
      ...(await requestReasoningTurn(client)),
      client.createUserMessage('More'),
    ];
    await expectRejection(client, client.buildRequest(messages, options), /different prefix/);
  });

  test('with an altered signature', async () => {
    const turn = JSON.stringify(await requestReasoningTurn(client)).replace(/"(signature|encrypted_content)":"/, '$&x');
    await expectRejection(
      client,
      createRequestWithHistory(client, JSON.parse(turn), client.createUserMessage('More')),
      /exactly as it was received/,
    );
  });
});

test.each([bedrockClient, anthropicClient])('$name rejects altered reasoning text', async (client) => {
  const turn = JSON.stringify(await requestReasoningTurn(client)).replace('Hmm.', 'Aha.');
  await expectRejection(
    client,
    createRequestWithHistory(client, JSON.parse(turn), client.createUserMessage('More')),
    /exactly as it was received/,
  );
});

test('responses rejects reasoning without its following item', async () => {
  const [reasoning] = await requestReasoningTurn(responsesClient);
  await expectRejection(
    responsesClient,
    createRequestWithHistory(responsesClient, reasoning, responsesClient.createUserMessage('More')),
    /following item/,
  );
});

describe('model-specific validation', () => {
  const claude = { modelId: 'us.anthropic.claude-sonnet-5-6', model: 'claude-sonnet-5-6' };
  const createRequest = (client, fields, options) => ({
    ...client.buildRequest([client.createUserMessage('Hello')], options),
    ...fields,
  });
  const properties = Object.fromEntries([...'abcdefghijklm'].map((name) => [name, { type: 'string' }]));
  const format = { type: 'json_schema', schema: { type: 'object', properties } };
  const createRequestWithExtraBlocks = (modelId, ...blocks) => {
    const request = createRequestWithHistory(bedrockClient, createCallAndResult(bedrockClient, { id: 'a' }));
    request.messages.at(-1).content.push(...blocks);
    return { ...request, modelId };
  };
  const document = { document: { format: 'txt', name: 'a', source: { bytes: Buffer.from('a') } } };
  const toolChoiceField = { additionalModelRequestFields: { tool_choice: { type: 'none' } } };

  test.each([
    ['a temperature', anthropicClient, createRequest(anthropicClient, { temperature: 0 }), /API version/],
    [
      'a forced tool',
      anthropicClient,
      createRequest(anthropicClient, claude, { forcedToolName: 'look' }),
      /forces tool use/,
    ],
    [
      '13 optional properties',
      anthropicClient,
      createRequest(anthropicClient, { ...claude, output_config: { format } }),
      /too complex/,
    ],
    [
      'two tool choices',
      bedrockClient,
      createRequest(bedrockClient, toolChoiceField, { forcedToolName: 'look' }),
      /conflicts/,
    ],
    [
      'a document in the same turn as a result',
      bedrockClient,
      createRequestWithExtraBlocks(claude.modelId, document, { text: 'a' }),
      /same turn/,
    ],
    [
      'a cache point after a result',
      bedrockClient,
      createRequestWithExtraBlocks('us.openai.gpt-6-luna', { cachePoint: { type: 'default' } }),
      /cannot follow/,
    ],
    [
      'the effort minimal',
      responsesClient,
      createRequest(responsesClient, { model: 'gpt-6-luna', reasoning: { effort: 'minimal' } }),
      /Unsupported/,
    ],
  ])('rejects %s', (_, client, request, reason) => expectRejection(client, request, reason));
});
