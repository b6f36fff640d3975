import { definePeer, defineStepagent, openConversations } from '../harness/conversation.mjs';
import { countRunTokens } from '../harness/model.mjs';
import {
  computeMeans,
  createComparisonRow,
  findLowestMetric,
  formatMetric,
  formatTable,
  sumValues,
} from '../harness/statistics.mjs';
import { computeModelCostUsd } from '../prices.mjs';
import { createTriage, createTriageAgent, readAlerts } from '../workloads/alerts.mjs';
import { BEDROCK_MODEL, OPENAI_MODEL } from '../workloads/tools.mjs';

const OPENAI_SETTINGS = { provider: 'openai', modelId: OPENAI_MODEL };
const FLEX_SETTINGS = { ...OPENAI_SETTINGS, serviceTier: 'flex' };

const STEPAGENT = defineStepagent('Stepagent');
const BEDROCK_PEERS = [
  definePeer('AI SDK', 'ai-sdk'),
  definePeer('AI SDK, cache points', 'ai-sdk', { isTuned: true }),
  definePeer('Strands, cache points', 'strands', { isTuned: true }),
];
const STEPAGENT_OPENAI = defineStepagent('Stepagent on OpenAI', OPENAI_SETTINGS);
const STEPAGENT_FLEX = defineStepagent('Stepagent on OpenAI, flex', FLEX_SETTINGS);
const OPENAI_PEER = definePeer('AI SDK on OpenAI', 'ai-sdk', OPENAI_SETTINGS);
const BEDROCK_PREFETCH_PEER = definePeer('AI SDK, hand-written prefetch', 'ai-sdk', { shouldPrefetch: true });
const PREFETCH_PEER = definePeer('AI SDK on OpenAI, hand-written prefetch and flex', 'ai-sdk', {
  ...FLEX_SETTINGS,
  shouldPrefetch: true,
});
const COMPETITORS = [
  STEPAGENT,
  ...BEDROCK_PEERS,
  BEDROCK_PREFETCH_PEER,
  STEPAGENT_OPENAI,
  STEPAGENT_FLEX,
  OPENAI_PEER,
  PREFETCH_PEER,
];

export async function measureGroup(harness) {
  const alerts = readAlerts(harness);
  const metrics = await harness.compareConcurrently('alerts', COMPETITORS, (competitor) =>
    measureAlerts(harness, competitor, alerts),
  );
  const getBillUsd = (name) => metrics[name].billUsd;
  const createBillRow = (label, { name }, peers, maxRatio) =>
    createComparisonRow(label, getBillUsd(name), findLowestMetric(peers, getBillUsd), maxRatio);
  const [bestPeerName] = findLowestMetric(BEDROCK_PEERS, getBillUsd);
  const columns = {
    'Model calls': 'modelCallCount',
    'Uncached input': 'uncached',
    'Cache writes': 'cacheWrite',
    'Cache reads': 'cacheRead',
    'Output tokens': 'output',
    '$ a thousand': 'billUsd',
  };
  return {
    targets: [
      createComparisonRow(
        'A new alert, model calls; best peer',
        metrics[STEPAGENT.name].modelCallCount,
        [bestPeerName, metrics[bestPeerName].modelCallCount],
        0.5,
      ),
      createBillRow('A new alert on Bedrock, $ a thousand; best peer', STEPAGENT, BEDROCK_PEERS, 0.6),
      createBillRow('The same on OpenAI', STEPAGENT_OPENAI, [OPENAI_PEER], 0.6),
      createBillRow('The same on the flex tier; that peer on the default tier', STEPAGENT_FLEX, [OPENAI_PEER], 0.3),
      createBillRow('The same; a peer with hand-written prefetch and flex', STEPAGENT_FLEX, [PREFETCH_PEER]),
    ],
    details: [
      '## New alerts: model calls and the bill',
      `Means of all ${alerts.length} public alerts, which have ` +
        `${formatMetric(sumValues(alerts.map(({ input }) => input.lookups.length)) / alerts.length)} look-ups each, on ` +
        `${BEDROCK_MODEL} and, since Claude has no flex tier, on ${OPENAI_MODEL}. Every side gets the same system prompt, ` +
        "task, tools and results. Stepagent prefetches the look-ups; a peer's scripted model asks for them in one " +
        'parallel round. The simulated cache stays warm from one alert to the next, and has a minimum prefix of 1,024 ' +
        'tokens, which the system prompt and the tools do not reach. The bill includes output tokens, but no reasoning.',
      'A peer can match or beat Stepagent: the saving comes from prefetching and from the flex tier, and a few lines ' +
        'of hand-written code give AI SDK both. The rows with hand-written prefetch measure that.',
      formatTable(
        ['', ...Object.keys(columns)],
        COMPETITORS.map(({ name }) => [name, ...Object.values(columns).map((key) => metrics[name][key])]),
      ),
    ],
  };
}

/** Returns the means of `alerts`, with `billUsd` for a thousand. Each run is priced by the tier that it requested. */
async function measureAlerts(harness, competitor, alerts) {
  const { provider, modelId } = competitor.settings;
  const { price, tierPrices } = harness.compileModel(`${provider}/${modelId}`);
  const cache = new harness.product.PromptCache();
  await using conversations = await openConversations(harness, competitor, createTriageAgent(harness));
  const runs = await Array.fromAsync(alerts, async (alert) => {
    const modelCalls = await conversations.run(createTriage(alert), [alert.task], alert.input);
    const tokens = countRunTokens(harness.product, modelCalls, cache);
    const isFlex = modelCalls.every(({ body }) => body.service_tier === 'flex');
    const billUsd = 1000 * computeModelCostUsd(tokens, isFlex ? tierPrices.flex : price);
    return { modelCallCount: modelCalls.length, billUsd, ...tokens };
  });
  return computeMeans(runs);
}
