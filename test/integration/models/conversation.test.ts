import { afterEach, describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { createUserMessage, getMessageCalls, getMessageText } from '../../../lib/core/messages/messages.ts';
import { getModelCapabilities } from '../../../lib/models/capabilities.ts';
import { normalizeHistory } from '../../../lib/models/history.ts';
import { type ScriptedModel, startScriptedModel } from '../../../lib/testing/index.ts';
import { captureRejection, compileModelConfig, generateReply, toHistoryMessages } from '../../support/models.ts';

const CLAUDE = 'bedrock/us.anthropic.claude-sonnet-5';
const PROTOCOL_MODELS = [
  CLAUDE,
  'anthropic/claude-sonnet-5',
  'openai/gpt-6-luna',
  'gemini/gemini-3.5-flash',
  'ollama/qwen3',
];
const OTHER_MODELS = [
  'bedrock/us.amazon.nova-2-lite-v1:0',
  'bedrock/mistral.mistral-large-3-675b-instruct',
  'bedrock/new.one',
];
const CALLS = [
  { tool: 'lookup', input: { ip: 'a' } },
  { tool: 'lookup', input: { ip: 'b' } },
];

let scriptedModel: ScriptedModel;
afterEach(() => scriptedModel?.close());

async function startModel(script) {
  scriptedModel = await startScriptedModel(script);
  return (model, request) => generateReply(model, { scriptedUrl: scriptedModel.url, ...request });
}
const getLastBody = () => scriptedModel.requests.at(-1).body;

describe.each(
  PROTOCOL_MODELS.flatMap((model) => [
    [model, false],
    [model, true],
  ]),
)('%s, streamed: %s', (model, isStreamed) => {
  const streamOptions = isStreamed ? { onDelta: () => {} } : {};

  test('runs a tool loop with reasoning', async () => {
    const callModel = await startModel({
      replies: [{ reasoning: 'Hmm.', text: 'Looking.', calls: CALLS }, { text: 'Benign.' }],
    });
    const firstReply = await callModel(model, streamOptions);
    expect(firstReply.stop).toBe('tools');
    expect(getMessageCalls(firstReply.message).map(({ input }) => input)).toEqual([{ ip: 'a' }, { ip: 'b' }]);

    const deltas = [];
    const onDelta = isStreamed ? (text) => deltas.push(text) : undefined;
    const secondReply = await callModel(model, {
      messages: [createUserMessage('Go.'), ...toHistoryMessages(firstReply)],
      onDelta,
    });
    expect([secondReply.stop, getMessageText(secondReply.message), deltas.join('')]).toEqual([
      'done',
      'Benign.',
      isStreamed ? 'Benign.' : '',
    ]);
    expect(secondReply.usage.inputTokens).toBeGreaterThan(firstReply.usage.inputTokens);
    expect(scriptedModel.requests[1]).toMatchObject({
      stream: isStreamed,
      results: [{ text: 'result 0' }, { text: 'result 1' }],
    });
  });

  test.each(['truncated', 'refused'])('returns the stop reason %s', async (stop) => {
    const callModel = await startModel({ replies: [{ text: 'Well', stop }] });
    expect((await callModel(model, streamOptions)).stop).toBe(stop);
  });

  test.each(['throttled', 'unavailable', 'auth', 'access', 'quota', 'context_full'])(
    'fails with kind %s after one request',
    async (error) => {
      const callModel = await startModel({ replies: [{ error }] });
      expect(await captureRejection(callModel(model, streamOptions))).toMatchObject({
        name: 'ModelError',
        kind: error,
      });
      expect(scriptedModel.requests).toHaveLength(1);
    },
  );

  test('times out when the signal aborts', async () => {
    const abortController = new AbortController();
    const callModel = await startModel(() => {
      abortController.abort();
      return { text: 'Late.', delayMs: 500 };
    });
    expect(
      await captureRejection(callModel(model, { ...streamOptions, signal: abortController.signal })),
    ).toMatchObject({
      kind: 'timeout',
    });
  });
});

describe('history', () => {
  const text = fc.constantFrom('', ' \n', 'words', 'cut \ud83d');
  const partArbitrary = fc.oneof(
    fc.record({ type: fc.constant('text'), text }),
    fc.constant({ type: 'reasoning', replay: { text: 'foreign', signature: 'foreign' } }),
    fc.record({
      type: fc.constant('call'),
      id: fc.constantFrom('', 'call_0', 'functions.f:0', 'a b', 'x'.repeat(90)),
      name: fc.constantFrom('', 'lookup', 'look up!', 'n'.repeat(90)),
      input: fc.constantFrom({}, '{"cut', null, [1]),
    }),
  );
  const historyArbitrary = fc.array(
    fc.oneof(
      text.map(createUserMessage),
      fc.record({
        role: fc.constant('assistant'),
        model: fc.constant('another/model'),
        parts: fc.array(partArbitrary, { maxLength: 4 }),
      }),
      fc.record({
        role: fc.constant('tool'),
        results: fc.array(fc.record({ text, isError: fc.boolean() }), { maxLength: 3 }),
      }),
    ),
    { maxLength: 7 },
  );

  test.each([...PROTOCOL_MODELS, ...OTHER_MODELS])(
    'is normalized from arbitrary messages so that %s accepts it',
    async (model) => {
      const callModel = await startModel(() => ({ text: 'Fine.' }));
      const property = fc.asyncProperty(historyArbitrary, fc.boolean(), async (messages, hasTools) => {
        await callModel(model, { messages, ...(hasTools ? {} : { tools: [] }) });
        expect(JSON.stringify(getLastBody())).not.toMatch(/foreign|\\ud83d/);
      });
      await fc.assert(property, { seed: 1, numRuns: 25 });
    },
  );

  test('keeps earlier turns unchanged when messages are appended', () => {
    const capabilities = getModelCapabilities(compileModelConfig(CLAUDE));
    const property = fc.property(historyArbitrary, historyArbitrary, (earlierMessages, laterMessages) => {
      const expectedPrefix = normalizeHistory(earlierMessages, CLAUDE, capabilities).slice(0, -1);
      expect(
        normalizeHistory([...earlierMessages, ...laterMessages], CLAUDE, capabilities).slice(0, expectedPrefix.length),
      ).toEqual(expectedPrefix);
    });
    fc.assert(property, { seed: 2 });
  });

  test.each([
    [CLAUDE, ['user', 'assistant', 'user']],
    ['bedrock/us.meta.llama4-scout-17b-instruct-v1:0', ['user', 'assistant', 'user', 'assistant', 'user']],
  ])('orders the roles of tool results and user text according to the capabilities of %s', async (model, roles) => {
    const callModel = await startModel(() => ({ calls: CALLS }));
    await callModel(model, {
      messages: [
        createUserMessage('Go.'),
        ...toHistoryMessages(await callModel(model)),
        createUserMessage('Now answer.'),
      ],
    });
    expect(getLastBody().messages.map(({ role }) => role)).toEqual(roles);
    expect(scriptedModel.requests[1].messages.at(-1).text).toBe('Now answer.');
  });

  test("disables the thinking budget in another model's tool loop", async () => {
    const callModel = await startModel(() => ({ calls: CALLS }));
    const messages = [createUserMessage('Go.'), ...toHistoryMessages(await callModel('openai/gpt-4o'))];
    await callModel({ id: 'anthropic/claude-sonnet-4-5', reasoning: 2000 }, { messages });
    expect(getLastBody().thinking).toEqual({ type: 'disabled' });
  });
});

describe('structured output', () => {
  const schema = { type: 'array', items: { type: 'string' } };
  const getAnswerMethod = (body) => {
    if (/"json_schema"/.test(JSON.stringify(body))) return 'native';
    return /final_answer/.test(JSON.stringify(body.tool_choice ?? body.toolConfig?.toolChoice ?? ''))
      ? 'forced'
      : 'prompt';
  };

  test.each([
    [CLAUDE, 'native'],
    ['anthropic/claude-opus-5-5', 'native'],
    ['openai/gpt-6-luna', 'native'],
    ['ollama/qwen3', 'native'],
    [{ id: 'bedrock/us.anthropic.claude-sonnet-4-6', reasoning: 2000 }, 'forced'],
    [{ id: 'anthropic/claude-haiku-4-5', reasoning: 'low' }, 'forced'],
    ['bedrock/us.amazon.nova-2-lite-v1:0', 'forced'],
    ['gemini/gemini-3.5-flash', 'forced'],
    ['bedrock/us.anthropic.claude-fable-5-1', 'prompt'],
    ['bedrock/new.one', 'prompt'],
  ])('%j uses the %s method, and its answer matches the requested schema', async (model, method) => {
    const callModel = await startModel(({ step, body }) =>
      step === 1
        ? { reasoning: 'Hmm.', calls: CALLS }
        : { json: getAnswerMethod(body) === 'prompt' ? ['a'] : { answer: ['a'] } },
    );
    const messages = [
      createUserMessage('Go.'),
      ...toHistoryMessages(await callModel(model)),
      createUserMessage('Now answer.'),
    ];
    const deltas = [];
    const reply = await callModel(model, { messages, answer: { schema }, onDelta: (text) => deltas.push(text) });
    expect(getAnswerMethod(getLastBody())).toBe(method);
    expect([reply.stop, JSON.parse(getMessageText(reply.message))]).toEqual(['done', ['a']]);
    expect(deltas.join('')).toBe(getMessageText(reply.message));
    expect(scriptedModel.requests[1].tools[0].name).toBe('lookup');
  });

  test('a schema outside the native subset uses a forced tool, or only the prompt if the model rejects forced tools', async () => {
    const callModel = await startModel(() => ({ json: { a: 1 } }));
    const answer = { schema: { type: 'object', additionalProperties: { type: 'number' } } };
    await callModel(CLAUDE, { answer });
    await callModel('anthropic/claude-opus-5-5', { answer });
    expect(scriptedModel.requests.map(({ body }) => getAnswerMethod(body))).toEqual(['forced', 'prompt']);
    expect(getLastBody().tool_choice).toEqual({ type: 'none' });
  });
});

describe('settings', () => {
  const nova = 'bedrock/us.amazon.nova-2-lite-v1:0';
  const createExpectedFields = (additionalModelRequestFields) => ({ additionalModelRequestFields });

  test.each([
    [
      { id: CLAUDE, reasoning: 'high' },
      createExpectedFields({ thinking: { type: 'adaptive' }, output_config: { effort: 'high' } }),
    ],
    [
      { id: nova, reasoning: 'low' },
      createExpectedFields({ reasoningConfig: { type: 'enabled', maxReasoningEffort: 'low' } }),
    ],
    [{ id: 'bedrock/openai.gpt-oss-120b-1:0', reasoning: 'high' }, createExpectedFields({ reasoning_effort: 'high' })],
    [{ id: nova, temperature: 0, maxOutputTokens: 99 }, { inferenceConfig: { temperature: 0, maxTokens: 99 } }],
    [
      { id: nova, guardrail: { id: 'g1', version: 2 } },
      { guardrailConfig: { guardrailIdentifier: 'g1', guardrailVersion: '2' } },
    ],
    [{ id: 'anthropic/claude-haiku-4-5', reasoning: 2000 }, { thinking: { type: 'enabled', budget_tokens: 2000 } }],
    [
      { id: 'openai/gpt-6-luna', reasoning: 'low' },
      { reasoning: { effort: 'low' }, store: false, prompt_cache_key: 'agent' },
    ],
    [
      { id: 'ollama/qwen3', reasoning: 'none', maxOutputTokens: 99 },
      { reasoning_effort: 'none', max_tokens: 99 },
    ],
    [{ id: 'compatible/gpt-5', baseUrl: 'http://a.test', maxOutputTokens: 99 }, { max_completion_tokens: 99 }],
  ])('%j is sent in the request body', async (model, expected) => {
    await (await startModel(() => ({ text: 'Fine.' })))(model);
    expect(getLastBody()).toMatchObject(expected);
  });

  test.each([...PROTOCOL_MODELS, ...OTHER_MODELS])('%s is sent no setting that was not configured', async (model) => {
    await (await startModel(() => ({ text: 'Fine.' })))(model);
    expect(JSON.stringify(getLastBody())).not.toMatch(/temperature|thinking|effort/i);
  });

  test.each(PROTOCOL_MODELS.slice(0, 3))(
    '%s reads the prompt of the previous step from the prompt cache',
    async (model) => {
      const callModel = await startModel(() => ({ calls: CALLS }));
      const messages = [createUserMessage('A long alert. '.repeat(2000))];
      const usages = [];
      for (let step = 0; step < 5; step++) {
        const reply = await callModel(model, { messages });
        usages.push(reply.usage);
        messages.push(...toHistoryMessages(reply));
      }
      expect(usages[4].cacheReadTokens).toBeGreaterThan(0.95 * usages[3].inputTokens);
      expect(usages[4].costUsd).toBeLessThan(usages[0].costUsd / 4);
    },
  );
});

describe('fallback', () => {
  const model = { id: CLAUDE, fallback: ['openai/gpt-4o', 'ollama/qwen3'] };
  const startFailingModel = (errors) => startModel(({ protocol }) => ({ text: 'Fine.', error: errors[protocol] }));

  test('calls fallback models in order, and uses the price of the model that replied', async () => {
    const reply = await (await startFailingModel({ bedrock: 'throttled', responses: 'unavailable' }))(model);
    expect(reply).toMatchObject({ message: { model: 'ollama/qwen3' }, usage: { costUsd: 0 } });
  });

  test('calls no fallback model after a non-retryable error', async () => {
    expect((await captureRejection((await startFailingModel({ bedrock: 'access' }))(model))).kind).toBe('access');
    expect(scriptedModel.requests).toHaveLength(1);
  });

  test('throws a retryable error that includes the error of a misconfigured fallback model', async () => {
    const error = await captureRejection(
      (await startFailingModel({ bedrock: 'throttled', responses: 'auth', chat: 'access' }))(model),
    );
    expect(error).toMatchObject({ retryable: true, message: expect.stringContaining('openai-api-key') });
  });
});
