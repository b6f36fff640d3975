import { afterAll, describe, expect, test } from '@jest/globals';
import { createUserMessage } from '../../../lib/core/messages/messages.ts';
import { parseJson } from '../../../lib/core/util/json.ts';
import { getModelCapabilities } from '../../../lib/models/capabilities.ts';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { compileModelConfig, generateReply, lookupTool } from '../../support/models.ts';

const SONNET = 'bedrock/us.anthropic.claude-sonnet-5-6';
const SONNET_5 = 'bedrock/us.anthropic.claude-sonnet-5';
const BEDROCK_GPT = 'bedrock/us.openai.gpt-6-luna';
const NOVA = 'bedrock/us.amazon.nova-2-lite-v1:0';
const LARGE_ID = 7615917337495251231n;

const server = await startScriptedModel(() => ({ json: { id: LARGE_ID } }));
afterAll(() => server.close());

async function captureRequest(model, request = {}) {
  await generateReply(model, { scriptedUrl: server.url, ...request });
  return server.requests.at(-1);
}

const createHistory = (input = {}, text = 'Found.') => [
  createUserMessage('Go.'),
  { role: 'assistant', model: '', parts: [{ type: 'call', id: 'call00001', name: 'lookup', input }] },
  { role: 'tool', results: [{ text, isError: false }] },
];

const createOptionalSchema = (propertyCount) => ({
  type: 'object',
  properties: Object.fromEntries(
    Array.from({ length: propertyCount }, (_, index) => [`p${index}`, { type: 'string' }]),
  ),
});

describe('settings', () => {
  test.each([
    [{ id: 'bedrock/us.amazon.ergo-1.0', temperature: 0.2 }, /temperature/],
    [{ id: 'anthropic/claude-haiku-4-5', temperature: 0 }, 'does not support temperature'],
    [{ id: 'anthropic/claude-sonnet-4-6', temperature: 0.5 }, 'does not support temperature'],
    [{ id: 'openai/gpt-5.5', temperature: 0 }, 'while reasoning is enabled'],
    [{ id: 'openai/gpt-5.4-pro', temperature: 0 }, 'does not support temperature'],
    [{ id: BEDROCK_GPT, reasoning: 'none', temperature: 0 }, 'does not support temperature'],
    [{ id: 'bedrock/us.xai.grok-4.7', temperature: 0 }, 'does not support temperature'],
    [{ id: 'openai/gpt-6-luna', reasoning: 'minimal' }, 'the effort minimal'],
    [{ id: 'openai/gpt-5.2', reasoning: 'minimal' }, 'the effort minimal'],
    [{ id: 'openai/gpt-6.1-terra', reasoning: 'none' }, 'the effort none'],
    [{ id: 'anthropic/claude-opus-5-5', reasoning: 'none' }, 'the effort none'],
    [{ id: 'bedrock/deepseek.v3.2', reasoning: 'low' }, 'Use one of none, high'],
    [{ id: SONNET, fallbackOnRefusal: true }, 'has no fallback'],
    [{ id: SONNET, idleTimeout: '1h' }, 'Use 15m or less'],
  ])('rejects %j', (model, message) => {
    expect(() => compileModelConfig(model)).toThrow(message);
  });

  test.each(['openai/gpt-5.2', 'openai/gpt-5.4-mini', 'bedrock/us.anthropic.claude-sonnet-4-6'])(
    '%s accepts a temperature, since it does not reason by default',
    (id) => {
      expect(compileModelConfig({ id, temperature: 0.2 }).temperature).toBe(0.2);
    },
  );

  test.each([
    [SONNET, undefined, 16_384],
    [SONNET, 'xhigh', 64_000],
    ['openai/gpt-6.2-sol', 'max', 64_000],
    ['bedrock/qwen.qwen3-32b-v1:0', 'low', 8000],
    ['bedrock/deepseek.v3.2', 'high', 16_000],
  ])('%s at effort %s has an output limit of %d', (id, reasoning, expected) => {
    expect(compileModelConfig({ id, ...(reasoning && { reasoning }) }).maxOutputTokens).toBe(expected);
  });

  test.each([
    [BEDROCK_GPT, ['image']],
    ['openai/o4-mini', ['image', 'pdf']],
    ['openai/o3-mini', []],
    ['bedrock/openai.gpt-oss-120b-1:0', []],
  ])('%s accepts %j', (id, expected) => {
    expect(getModelCapabilities(compileModelConfig(id)).accepts).toEqual(expected);
  });
});

describe('prices', () => {
  test.each([
    ['anthropic/claude-sonnet-5-6', 2, 10, 1_000_000],
    ['anthropic/claude-opus-5-6', 4, 20, 1_000_000],
    ['anthropic/claude-fable-5-2', 8, 40, 1_000_000],
    ['bedrock/global.anthropic.claude-sonnet-5-6', 2, 10, 1_000_000],
    [SONNET, 2.2, 11, 1_000_000],
    ['bedrock/eu.anthropic.claude-opus-5-6-v1:0', 4.4, 22, 1_000_000],
    ['bedrock/us.openai.gpt-6.1-terra', 1.1, 5.5, 1_050_000],
    ['openai/gpt-6.2-sol', 2, 10, 1_050_000],
    ['openai/gpt-6.2-astra-2026-11-17', 8, 40, 1_050_000],
    ['openai/gpt-6.3-astra', 8, 40, 1_050_000],
    ['bedrock/us.openai.gpt-6.3-astra', 8.8, 44, 1_050_000],
    ['openai/gpt-6.2-cyber', 40, 200, 1_050_000],
    ['openai/gpt-5.6-sol', 5, 30, 1_050_000],
    ['openai/gpt-5.6', 5, 30, 1_050_000],
    ['bedrock/us.openai.gpt-5.6-sol', 5.5, 33, 1_000_000],
    ['bedrock/global.amazon.ergo-1.0', 1, 3, 1_048_568],
    ['bedrock/us.amazon.ergo-1.0', 1.1, 3.3, 1_048_568],
    ['bedrock/us.xai.grok-4.7', 2.2, 6.6, 524_288],
    ['bedrock/us.zai.glm-5.3', 1.848, 5.808, 1_000_000],
    ['gemini/gemini-4-neon', 3, 15, 1_048_576],
    ['bedrock/us.cohere.embed-v4:0', 0.12, 0, 128_000],
  ])('%s has input price %d, output price %d and contextWindow %d', (id, input, output, contextWindow) => {
    expect(compileModelConfig(id)).toMatchObject({ price: { input, output }, contextWindow });
  });

  test('openai/gpt-6.2-sol has long-context rates', () => {
    const { longContext } = compileModelConfig('openai/gpt-6.2-sol').price;
    expect(longContext).toEqual({ above: 272_000, input: 4, output: 15, cacheRead: 0.2, cacheWrite: 5 });
  });

  test.each([
    'anthropic/claude-sonnet-5-7',
    'openai/gpt-6.2-sol-pro',
    { id: 'compatible/zai.glm-5.4', baseUrl: 'https://api.groq.com/openai/v1' },
    { id: 'compatible/gpt-6.2-sol', baseUrl: 'http://127.0.0.1:1/v1' },
  ])('%j has a null price, not the price of another model or host', (model) => {
    expect(compileModelConfig(model).price).toBeNull();
  });
});

describe('Converse', () => {
  test.each([
    [BEDROCK_GPT, 'none', { reasoning: { effort: 'none' } }],
    ['bedrock/us.xai.grok-4.7', 'xhigh', { reasoning: { effort: 'xhigh' } }],
    ['bedrock/qwen.qwen3-32b-v1:0', 'low', { reasoning_config: 'low' }],
    ['bedrock/deepseek.v3.2', 'high', { reasoning_effort: 'high' }],
    ['bedrock/zai.glm-5', 'high', { reasoning_effort: 'high' }],
    ['bedrock/zai.glm-5.3', 'max', { reasoning_effort: 'max' }],
    ['bedrock/openai.gpt-oss-120b-1:0', 'low', { reasoning_effort: 'low' }],
    ['bedrock/us.anthropic.claude-sonnet-5-5', 'none', { thinking: { type: 'between_tools' } }],
  ])('%s is sent the effort %s as %j', async (id, reasoning, expected) => {
    const { body } = await captureRequest({ id, reasoning });
    expect([body.additionalModelRequestFields, body.outputConfig]).toEqual([expected, undefined]);
  });

  test('GPT is sent no cache points', async () => {
    const { body } = await captureRequest(BEDROCK_GPT, { messages: createHistory() });
    expect(JSON.stringify(body)).not.toContain('cachePoint');
  });

  test.each([
    [SONNET, { tool_choice: { type: 'none' } }],
    [NOVA, undefined],
  ])('a final-answer request to %s has additionalModelRequestFields %j', async (model, expected) => {
    const { body } = await captureRequest(model, { messages: createHistory(), answer: {} });
    expect([body.additionalModelRequestFields, body.toolConfig.toolChoice]).toEqual([expected, undefined]);
  });

  test('a forced tool disables thinking on Sonnet 5', async () => {
    const { body } = await captureRequest(SONNET_5, { answer: { schema: { type: 'object' } } });
    expect(body.toolConfig.toolChoice).toEqual({ tool: { name: 'final_answer' } });
    expect(body.additionalModelRequestFields).toEqual({ thinking: { type: 'disabled' } });
  });

  test.each([
    [10, true],
    [11, false],
  ])('for %d optional properties, the use of a native schema is %s', async (propertyCount, expected) => {
    const requestCount = server.requests.length;
    const { body } = await captureRequest(SONNET, { answer: { schema: createOptionalSchema(propertyCount) } });
    expect([Boolean(body.outputConfig?.textFormat), server.requests.length - requestCount]).toEqual([expected, 1]);
  });

  test('a document that follows tool results is sent in a separate turn', async () => {
    const file = { type: 'file', name: 'a.pdf', mediaType: 'application/pdf', blob: 'a', tokens: 1 };
    const messages = [...createHistory(), createUserMessage('Read this.', [file])];
    const request = await captureRequest(SONNET, { messages, readFile: async () => Buffer.from('%PDF-1.4\n') });
    expect(request.messages.map(({ results }) => results.length)).toEqual([0, 0, 1, 0, 0]);
    expect(request.files).toHaveLength(1);
  });
});

test.each([
  ['openai/gpt-6.2-sol', undefined, 'developer'],
  ['openai/gpt-6.3-astra', undefined, 'developer'],
  ['openai/gpt-6-luna', 'Be brief.', 'user'],
])('%s has the instructions %s, and a first item of role %s', async (model, instructions, role) => {
  const { body, system } = await captureRequest(model);
  expect([body.instructions, body.input[0].role, system]).toEqual([instructions, role, 'Be brief.']);
});

describe('references in tool schemas', () => {
  const address = { type: 'object', properties: { city: { type: 'string' } } };
  const captureParameters = async (model, parameters) =>
    (await captureRequest(model, { tools: [{ ...lookupTool, parameters }] })).tools[0].parameters;
  const schemaWithReferences = {
    type: 'object',
    properties: { from: { $ref: '#/$defs/address' }, to: { $ref: '#/$defs/address', description: 'Target.' } },
    $defs: { address },
  };

  test.each([NOVA, 'bedrock/openai.gpt-oss-120b-1:0', 'bedrock/minimax.minimax-m2', 'ollama/gpt-oss:20b'])(
    'are inlined for %s',
    async (model) => {
      const properties = { from: address, to: { ...address, description: 'Target.' } };
      expect(await captureParameters(model, schemaWithReferences)).toEqual({ type: 'object', properties });
    },
  );

  test.each([SONNET, 'openai/gpt-6-luna'])('are kept for %s', async (model) => {
    expect(await captureParameters(model, schemaWithReferences)).toEqual(schemaWithReferences);
  });

  test('a recursive definition is inlined once and retained in $defs', async () => {
    const node = { type: 'object', properties: { next: { $ref: '#/$defs/node' } } };
    const parameters = { type: 'object', properties: { head: { $ref: '#/$defs/node' } }, $defs: { node } };
    expect(await captureParameters(NOVA, parameters)).toEqual({ ...parameters, properties: { head: node } });
  });

  test('limits the inlined size of definitions that expand exponentially', async () => {
    const createLevel = (index) => {
      const child = { $ref: `#/$defs/d${index + 1}` };
      return { type: 'object', properties: { left: child, right: child } };
    };
    const $defs = Object.fromEntries(
      Array.from({ length: 30 }, (_, index) => [`d${index + 1}`, createLevel(index + 1)]),
    );
    const parameters = await captureParameters(NOVA, { ...createLevel(0), $defs: { ...$defs, d31: address } });
    expect(JSON.stringify(parameters).length).toBeLessThan(200_000);
  });
});

describe.each([false, true])('an integer beyond 2^53, with streaming %s', (isStreamed) => {
  test.each([
    SONNET,
    'bedrock/mistral.mistral-large-3-675b-instruct',
    'anthropic/claude-sonnet-5-6',
    'openai/gpt-6.2-sol',
    'ollama/qwen3',
  ])('is serialized exactly in a call, a result and both schemas sent to %s', async (model) => {
    const schema = { type: 'object', properties: { id: { type: 'integer', enum: [LARGE_ID] } }, required: ['id'] };
    const { message } = await generateReply(model, {
      scriptedUrl: server.url,
      onDelta: isStreamed ? () => {} : undefined,
      messages: createHistory({ id: LARGE_ID }, `{"id":${LARGE_ID}}`),
      tools: [{ ...lookupTool, parameters: schema }],
      answer: { schema },
    });
    const { messages, results, tools, body } = server.requests.at(-1);
    const converseSchema = body.outputConfig?.textFormat.structure.jsonSchema.schema;
    const format = body.output_config?.format ?? body.text?.format ?? body.response_format?.json_schema;
    expect(messages[1].calls[0].input).toEqual({ id: LARGE_ID });
    expect(results[0].value).toEqual({ id: LARGE_ID });
    expect(tools[0].parameters.properties.id.enum).toEqual([LARGE_ID]);
    expect((format?.schema ?? parseJson(converseSchema)).properties.id.enum).toEqual([LARGE_ID]);
    expect(message.parts).toMatchObject([{ text: `{"id":${LARGE_ID}}` }]);
  });
});
