import { describe, expect, test } from '@jest/globals';
import { getModelCapabilities } from '../../../lib/models/capabilities.ts';
import { computeCostUsd } from '../../../lib/models/cost.ts';
import { compileModelConfig } from '../../support/models.ts';

const CLAUDE = 'bedrock/us.anthropic.claude-sonnet-5';
const HAIKU = 'anthropic/claude-haiku-4-5';
const ARN = 'arn:aws:bedrock:us-east-1:111122223333';
const guardrail = { id: 'g1', version: 1 };

describe('diagnostics', () => {
  test.each([
    ['gpt-4o', 'openai/gpt-4o'],
    ['us.anthropic.claude-sonnet-5', CLAUDE],
    [`${ARN}:provisioned-model/abc`, `bedrock/${ARN}:provisioned-model/abc`],
    ['opnai/gpt-4o', 'openai/gpt-4o'],
    ['google/gemini-3.5-flash', 'gemini/gemini-3.5-flash'],
    ['groq/llama', 'compatible/'],
    ['openai/', 'not the name of a model'],
    ['bedrock/*', 'not the name of a model'],
    ['bedrock/anthropic.claude-sonnet-5', CLAUDE],
    ['compatible/llama', 'baseUrl'],
    [{ id: 'ollama/a', baseUrl: 'localhost:11434' }, 'http or https'],
    [{ id: CLAUDE, apiKey: { secret: 'a' } }, 'AWS credentials'],
    [{ id: CLAUDE, temperature: 0 }, 'does not support temperature'],
    [{ id: 'bedrock/us.amazon.nova-2-lite-v1:0', temperature: 0, reasoning: 'high' }, 'with reasoning: high'],
    [{ id: 'bedrock/us.anthropic.claude-sonnet-4-6', temperature: 1.5 }, '0 to 1'],
    [{ id: 'bedrock/us.anthropic.claude-sonnet-4-6', temperature: 0, reasoning: 'low' }, 'while reasoning is enabled'],
    [{ id: 'openai/gpt-5.6-sol', temperature: 0 }, 'reasoning: none'],
    [{ id: 'openai/gpt-6.3-astra', reasoning: 'none' }, 'the effort none'],
    [{ id: 'anthropic/claude-opus-5-5', reasoning: 'none' }, 'the effort none'],
    [{ id: 'openai/gpt-4o', reasoning: 'low' }, 'no reasoning'],
    [{ id: CLAUDE, reasoning: 2000 }, 'thinking budget'],
    [{ id: HAIKU, reasoning: 100 }, 'at least 1024'],
    [{ id: HAIKU, reasoning: 4000, maxOutputTokens: 4000 }, 'must be less than maxOutputTokens'],
    [{ id: 'ollama/a', maxOutputTokens: 4096, contextWindow: 4096 }, 'must be less than contextWindow'],
    [{ id: HAIKU, guardrail }, 'guardrail cannot be applied'],
    [{ id: CLAUDE, guardrail, fallback: [HAIKU] }, 'guardrail cannot be applied'],
  ])('rejects %j', (model, expectedMessage) => {
    expect(() => compileModelConfig(model)).toThrow(expectedMessage);
  });

  const key = 'sk-proj-0123456789abcdefghijklmn';
  test.each([key, { secret: key }])('rejects a literal API key without quoting it', (apiKey) => {
    expect(() => compileModelConfig({ id: 'openai/gpt-4o', apiKey })).toThrow('must name a secret');
    expect(() => compileModelConfig({ id: 'openai/gpt-4o', apiKey })).not.toThrow(key);
  });
});

test.each([
  ['ollama/a', 'http://box:11434/', 'http://box:11434/v1'],
  ['compatible/a', 'https://a.test/v1/chat/completions', 'https://a.test/v1'],
  [HAIKU, 'https://a.test/v1/', 'https://a.test'],
])('%s normalizes the baseUrl %s', (id, baseUrl, expected) => {
  expect(compileModelConfig({ id, baseUrl }).baseUrl).toBe(expected);
});

test.each([
  [CLAUDE, 16_384],
  [HAIKU, 8192],
  [{ id: HAIKU, reasoning: 60_000 }, 68_192],
  ['bedrock/new.one', 4096],
  [{ id: 'ollama/a', contextWindow: 4096 }, 1024],
])('%j has an output limit of %d', (model, limit) => {
  expect(compileModelConfig(model).maxOutputTokens).toBe(limit);
});

test.each([
  ['sonnet-4-5-20250929-v1:0', 'withoutReasoning', 'claudeBudget', 'always'],
  ['sonnet-4-20250514-v1:0', 'withoutReasoning', 'claudeBudget', 'never'],
  ['opus-4-6-v1', 'withoutReasoning', 'claudeAdaptive', 'always'],
  ['opus-4-7', 'withoutReasoning', 'claudeAdaptive', 'never'],
  ['opus-4-8', 'always', 'claudeAdaptive', 'never'],
  ['sonnet-5', 'withoutReasoning', 'claudeAdaptive', 'always'],
  ['haiku-5-5', 'always', 'claudeAdaptive', 'always'],
  ['sonnet-5-5', 'never', 'claudeAdaptive', 'always'],
  ['fable-5-1', 'never', 'claudeAdaptive', 'never'],
  ['sonnet-9', 'never', 'claudeAdaptive', 'never'],
])(
  'getModelCapabilities returns forcedTool, thinking and nativeSchema for Claude %s',
  (name, forcedTool, thinking, nativeSchema) => {
    const capabilities = getModelCapabilities({ provider: 'bedrock', name: `us.anthropic.claude-${name}` });
    expect(capabilities).toMatchObject({ forcedTool, thinking, nativeSchema });
  },
);

describe('prices', () => {
  test.each([
    [CLAUDE, 2.2],
    ['bedrock/global.anthropic.claude-sonnet-5', 2],
    [`bedrock/${ARN}:inference-profile/us.anthropic.claude-sonnet-5`, 2.2],
    ['bedrock/us.amazon.nova-2-lite-v1:0', 0.33],
    ['anthropic/claude-sonnet-4-5-20250929', 3],
    ['openai/gpt-4o-2024-08-06', 2.5],
    ['gemini/gemini-2.5-flash', 0.3],
    ['ollama/qwen3', 0],
    [{ id: 'compatible/llama-3.3-70b-versatile', baseUrl: 'https://api.groq.com/openai/v1' }, 0.59],
    [{ id: 'openai/gpt-4o', price: { input: 7, output: 8 } }, 7],
  ])('%j has an input price of %d', (model, input) => {
    expect(compileModelConfig(model).price.input).toBe(input);
  });

  test.each([
    'anthropic/claude-sonnet-4-5-turbo',
    'bedrock/us.anthropic.claude-sonnet-5-9',
    `bedrock/${ARN}:custom-model/amazon.nova-lite-v1:0:300k/abc`,
    { id: 'compatible/gpt-4o', baseUrl: 'http://a.test/v1' },
  ])('%j has no price', (model) => {
    expect(compileModelConfig(model).price).toBeNull();
  });

  test('computeCostUsd applies the cache rates and the long-context rates', () => {
    const { price } = compileModelConfig('anthropic/claude-sonnet-4-5');
    const tokens = { outputTokens: 1000, cacheReadTokens: 50_000, cacheWriteTokens: 10_000 };
    expect(computeCostUsd({ ...tokens, inputTokens: 100_000 }, price)).toBeCloseTo(0.12 + 0.015 + 0.0375 + 0.015, 9);
    expect(computeCostUsd({ ...tokens, inputTokens: 300_000 }, price)).toBeCloseTo(1.44 + 0.03 + 0.075 + 0.0225, 9);
  });
});

describe('resource requirements', () => {
  const listResources = (model) =>
    compileModelConfig(model)
      .needs.flatMap((requirement) => requirement.resources ?? requirement.name)
      .map((resource) => resource.replace(/\$\{AWS::(\w+)\}/g, '$1').replace('arn:Partition:bedrock:', ''));

  test.each([
    [
      CLAUDE,
      [
        'Region:AccountId:inference-profile/us.anthropic.claude-sonnet-5',
        '*::foundation-model/anthropic.claude-sonnet-5',
      ],
    ],
    [
      'bedrock/global.a.b',
      ['Region:AccountId:inference-profile/global.a.b', '*::foundation-model/a.b', '::foundation-model/a.b'],
    ],
    [
      { id: 'bedrock/a.b', guardrail, fallback: ['bedrock/a.c'] },
      ['Region::foundation-model/a.b', 'Region:AccountId:guardrail/g1', 'Region::foundation-model/a.c'],
    ],
    [`bedrock/${ARN}:provisioned-model/abc`, [`${ARN}:provisioned-model/abc`]],
    [{ id: 'openai/a', fallback: ['openai/b', HAIKU, 'ollama/c'] }, ['openai-api-key', 'anthropic-api-key']],
  ])('lists the resources that %j requires', (model, resources) => {
    expect(listResources(model)).toEqual(resources);
  });

  test('a fallback inherits the guardrail', () => {
    const [fallback] = compileModelConfig({ id: CLAUDE, guardrail, fallback: ['bedrock/a.b'] }).fallback;
    expect(fallback.guardrail).toEqual({ id: 'g1', version: '1' });
  });
});

test.each(['bedrock/new.one', 'bedrock/us.openai.gpt-6.3-astra'])(
  '%s accepts only the efforts that Converse supports',
  (id) => {
    expect(() => compileModelConfig({ id, reasoning: 'minimal' })).toThrow('Use one of low, medium, high, xhigh, max');
  },
);
