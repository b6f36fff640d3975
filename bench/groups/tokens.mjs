import * as competitors from '../competitors.mjs';
import { countRunTokens } from '../harness/model.mjs';
import { createComparisonRow, findLowestMetric, formatMetric, formatTable } from '../harness/statistics.mjs';
import { SCENARIOS } from '../workloads/scenarios.mjs';

const { STEPAGENT, STEPAGENT_QUERYABLE, STEPAGENT_OPENAI, OPENAI_AGENTS, STRANDS, STRANDS_TUNED, AI_SDK_CODE } =
  competitors;
const DEFAULT_PEERS = [competitors.AI_SDK, STRANDS, competitors.LANGGRAPH, competitors.LANGGRAPH_DELTA];
const RETRIEVAL_PEERS = [STRANDS_TUNED, competitors.LANGGRAPH_FILES];
const TUNED_PEERS = [competitors.AI_SDK_CACHED, AI_SDK_CODE, ...RETRIEVAL_PEERS];
const COMPETITORS = [STEPAGENT, STEPAGENT_QUERYABLE, ...DEFAULT_PEERS, ...TUNED_PEERS, STEPAGENT_OPENAI, OPENAI_AGENTS];
const SCENARIO_KEYS = ['large', 'count', 'lookup', 'long'];
/** The price of an output token, in input tokens. */
const OUTPUT_RATE = 5;

export async function measureGroup(harness) {
  const metrics = await harness.compareCompetitors('tokens', COMPETITORS, async (deployments) => {
    const results = deployments.map(() => ({}));
    for (const [index, deployment] of deployments.entries()) {
      for (const key of SCENARIO_KEYS) {
        const { modelCalls, failureReason, hasEnded } = await competitors.attemptScenario(
          harness,
          deployment,
          SCENARIOS[key],
        );
        results[index][key] = { failureReason, ...(hasEnded && countRunTokens(harness.product, modelCalls)) };
      }
      await competitors.stopFunctions(deployment);
    }
    return results;
  });

  function createTargetRow(key, label, peers, maxRatio, { name: subjectName } = STEPAGENT) {
    const getBilledTokens = (name) => metrics[name][key].failureReason ?? metrics[name][key].billed;
    return createComparisonRow(
      `Billed input tokens: ${label}`,
      getBilledTokens(subjectName),
      findLowestMetric(peers, getBilledTokens),
      maxRatio,
    );
  }
  /** Both competitors name the large tool in their configuration. Output is billed, because a query or program is output. */
  function createCodeModeRow(key) {
    const computeBill = (name) => {
      const { failureReason, billed, output } = metrics[name][key];
      return failureReason ?? billed + output * OUTPUT_RATE;
    };
    return createComparisonRow(
      `Billed input and output tokens: exact ${key} with queryable; code mode`,
      computeBill(STEPAGENT_QUERYABLE.name),
      findLowestMetric([AI_SDK_CODE], computeBill),
      1,
    );
  }
  const formatCell = ({ billed, input, failureReason }) =>
    [billed && `${formatMetric(billed)} of ${formatMetric(input)}`, failureReason].filter(Boolean);
  const { large: largeScenario, long: longScenario } = SCENARIOS;
  return {
    targets: [
      createTargetRow('large', `${largeScenario.title}; best default`, DEFAULT_PEERS, 0.05),
      createTargetRow('large', 'the same; tuned Strands', [STRANDS_TUNED], 1),
      createTargetRow(
        'large',
        'the same on OpenAI, which caches automatically',
        [OPENAI_AGENTS],
        0.05,
        STEPAGENT_OPENAI,
      ),
      ...['count', 'lookup'].flatMap((key) => [
        createTargetRow(key, `exact ${key}; best tuned peer that reads results back`, RETRIEVAL_PEERS, 0.5),
        createCodeModeRow(key),
      ]),
      createTargetRow('long', `${longScenario.title}; best default`, DEFAULT_PEERS, 0.2),
      createTargetRow('long', 'the same; best tuned peer', TUNED_PEERS),
    ],
    details: [
      '## Input tokens: billed, of all sent',
      'From a scripted model and simulated caching: o200k tokens, with a cache write at 1.25 and a read at 0.1. ' +
        'The model answers from its last prompt alone, and each answer is checked. Reading results back adds a step. ' +
        'In code mode and with queryable it is assumed to know in advance which results are large, and their shape.',
      formatTable(
        ['', ...SCENARIO_KEYS.map((key) => SCENARIOS[key].title)],
        COMPETITORS.map(({ name }) => [name, ...SCENARIO_KEYS.map((key) => formatCell(metrics[name][key]).join(', '))]),
      ),
    ],
  };
}
