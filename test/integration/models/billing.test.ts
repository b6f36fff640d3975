import { describe, expect, test } from '@jest/globals';
import { findProvider } from '@pydantic/genai-prices';
import { computeCallCostUsd, estimatePromptCostUsd } from '../../../lib/models/billing.ts';
import { NO_TOKENS } from '../../../lib/models/cost.ts';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { runAgent } from '../../support/agent.ts';
import { captureRejection, compileModelConfig, encodeServerSentEvents, generateReply } from '../../support/models.ts';
import { startHttpServer } from '../../support/server.ts';

const LUNA = 'openai/gpt-6-luna';
const GEMINI = 'gemini/gemini-4-neon';
const NOVA = 'bedrock/us.amazon.nova-2-lite-v1:0';
const CLAUDE = 'anthropic/claude-sonnet-5';
const BEDROCK_CLAUDE = 'bedrock/us.anthropic.claude-sonnet-5';
const LONG_SYSTEM_PROMPT = 'Be brief. '.repeat(1000);

/** Returns the reply or the error of one call, with the tier of each request that the scripted model received. */
async function callScriptedModel(model, reply, options) {
  const server = await startScriptedModel({ replies: [{ text: 'Done.', ...reply }] });
  const result = await generateReply(model, { scriptedUrl: server.url, ...options }).catch((error) => ({ error }));
  await server.close();
  return { ...result, requestedTiers: server.requests.map(({ serviceTier }) => serviceTier) };
}

function computeCostRatio({ usage }, id) {
  return usage.costUsd / computeCallCostUsd(compileModelConfig(id), usage);
}

test.each([
  [{ id: BEDROCK_CLAUDE, serviceTier: 'flex' }, 'has no flex tier'],
  [{ id: LUNA, fallback: [{ id: CLAUDE, serviceTier: 'flex' }] }, 'has no flex tier'],
  [{ id: 'ollama/a', serviceTier: 'priority' }, 'has no priority tier'],
  [{ id: 'openai/gpt-4.1', serviceTier: 'flex' }, 'The price list has no flex tier'],
  [{ id: NOVA, cacheTtl: '1h' }, 'has no TTL setting'],
  [{ id: 'bedrock/us.anthropic.claude-sonnet-4-20250514-v1:0', cacheTtl: '1h' }, 'has no TTL setting'],
  [{ id: CLAUDE, cacheTtl: '12h' }, 'Use 1h or less'],
])('rejects %j', (model, expectedMessage) => {
  expect(() => compileModelConfig(model)).toThrow(expectedMessage);
});

describe.each([
  ['a JSON response', undefined],
  ['a stream', () => {}],
])('in %s', (_name, onDelta) => {
  test.each([
    [LUNA, 'flex', undefined, 0.5],
    [LUNA, 'priority', 'default', 1],
    [LUNA, undefined, 'priority', 2],
    ['openai/gpt-5.5', 'priority', undefined, 2.5],
    [GEMINI, 'priority', undefined, 1.8],
    [NOVA, 'flex', undefined, 0.5],
    [NOVA, undefined, 'reserved', 1],
    [CLAUDE, 'priority', undefined, 1],
  ])(
    '%s, requested on %s and reported on %s, costs %d times the default',
    async (id, serviceTier, reportedTier, ratio) => {
      const reply = await callScriptedModel({ id, serviceTier }, { serviceTier: reportedTier }, { onDelta });
      expect(reply).toMatchObject({ requestedTiers: [serviceTier], serviceTier: reportedTier ?? serviceTier });
      expect(computeCostRatio(reply, id)).toBeCloseTo(ratio);
    },
  );

  test.each([
    [CLAUDE, '1h', 2],
    [CLAUDE, '5m', 1.25],
    [BEDROCK_CLAUDE, '1h', 2],
    [LUNA, '1h', 2.5],
    ['openai/gpt-6.2-sol', '12h', 2],
  ])('%s with a cacheTtl of %s writes at %d times the input rate', async (id, cacheTtl, inputFactor) => {
    const { usage } = await callScriptedModel({ id, cacheTtl }, {}, { onDelta, system: LONG_SYSTEM_PROMPT });
    const { input, output } = compileModelConfig(id).price;
    const otherCost = (usage.inputTokens - usage.cacheWriteTokens) * input + usage.outputTokens * output;
    expect((usage.costUsd * 1e6 - otherCost) / usage.cacheWriteTokens / input).toBeCloseTo(inputFactor);
  });
});

describe('flex', () => {
  test.each([LUNA, GEMINI, NOVA])('%s uses the default tier before a fallback model', async (id) => {
    const reply = await callScriptedModel({ id, serviceTier: 'flex', fallback: [CLAUDE] }, { error: 'no_capacity' });
    expect(reply).toMatchObject({ message: { model: id }, serviceTier: 'default', usage: { modelCalls: 1 } });
    expect(reply.requestedTiers).toHaveLength(2);
    expect(computeCostRatio(reply, id)).toBe(1);
  });

  test('a rate limit is retried later, and not on the default tier', async () => {
    const result = await callScriptedModel({ id: LUNA, serviceTier: 'flex' }, { error: 'throttled' });
    expect(result).toMatchObject({ requestedTiers: ['flex'], error: { kind: 'throttled', retryable: true } });
  });

  test('a request that stays queued is sent to the default tier', async () => {
    const server = await startHttpServer(({ body }) =>
      JSON.parse(body).service_tier === 'flex'
        ? undefined
        : { status: 'completed', output: [], service_tier: 'default' },
    );
    const reply = await generateReply({ id: LUNA, baseUrl: server.url, serviceTier: 'flex', idleTimeout: '1s' });
    expect(reply.serviceTier).toBe('default');
  });

  test('a request that fails after some output is not repeated', async () => {
    const events = [
      { type: 'response.output_text.delta', delta: 'Partial' },
      { type: 'error', code: 'flex_unavailable', message: 'No capacity.' },
    ];
    const server = await startHttpServer((_request, response) => response.end(encodeServerSentEvents(events)));
    const error = await captureRejection(generateReply({ id: LUNA, baseUrl: server.url, serviceTier: 'flex' }));
    expect(error).toMatchObject({ retryable: true, usage: { modelCalls: 1 } });
    expect(server.requests).toHaveLength(1);
  });
});

describe('prices', () => {
  const tokens = { ...NO_TOKENS, inputTokens: 1e6 };

  test('a tier has its own long-context rates, and scales a custom price', () => {
    expect(computeCallCostUsd(compileModelConfig(LUNA), tokens, { serviceTier: 'flex' })).toBe(0.1);
    const config = compileModelConfig({ id: 'openai/gpt-5.5', price: { input: 2, output: 4 } });
    expect(computeCallCostUsd(config, tokens, { serviceTier: 'fast' })).toBe(5);
  });

  test('the reported TTL overrides the requested one', () => {
    const config = compileModelConfig({ id: CLAUDE, cacheTtl: '1h', price: { input: 1, output: 1, cacheWrite: 1.25 } });
    const writtenTokens = { ...tokens, cacheWriteTokens: 1e6 };
    expect(computeCallCostUsd(config, writtenTokens, { longCacheWriteTokens: 0 })).toBe(1.25);
    expect(computeCallCostUsd(config, writtenTokens)).toBe(2);
  });

  test.each([
    [{ serviceTier: 'flex' }, 1],
    [{ serviceTier: 'priority' }, 2],
    [{ cacheTtl: '12h' }, 2.5],
  ])('a reservation for %j uses the highest rate that the request may have', (settings, expectedUsd) => {
    const config = compileModelConfig({ id: LUNA, price: { input: 1, output: 1 }, ...settings });
    expect(estimatePromptCostUsd(config, 0, 1e6)).toBe(expectedUsd);
  });

  test('each one-hour rate of the price list is twice the input rate', () => {
    const getBaseRate = (rate) => rate.base ?? rate;
    const factors = ['aws', 'anthropic']
      .flatMap((providerId) => findProvider({ providerId }).models)
      .filter(({ prices }) => prices.cache_write_1h_mtok)
      .map(({ prices }) => (getBaseRate(prices.cache_write_1h_mtok) / getBaseRate(prices.input_mtok)).toFixed(3));
    expect(new Set(factors)).toEqual(new Set(['2.000']));
  });
});

test('a run shows the tier of each step, and prices an llm tool by its own tier', async () => {
  const model = { id: LUNA, serviceTier: 'flex' };
  const script = {
    replies: [{ calls: [{ tool: 'ask', input: { prompt: 'Why?' } }] }, { text: 'Done.', error: 'no_capacity' }],
    tools: { ask: { text: 'Because.' } },
  };
  const { result } = await runAgent({ model, tools: { ask: { type: 'llm', model } } }, { script });
  expect(result.steps.map(({ serviceTier }) => serviceTier)).toEqual(['flex', 'default']);
  expect(computeCostRatio(result.steps[0].toolCalls[0], LUNA)).toBeCloseTo(0.5);
});
