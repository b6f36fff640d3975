import { completeScenario, STEPAGENT, STEPAGENT_EXPRESS, sumFunctionMetric } from '../competitors.mjs';
import { createComparisonRow, formatTable } from '../harness/statistics.mjs';
import { PRICES } from '../prices.mjs';
import { SCENARIOS } from '../workloads/scenarios.mjs';
import { TOOL_DESCRIPTIONS } from '../workloads/tools.mjs';

const { short: shortScenario, parallel: parallelScenario } = SCENARIOS;
const RUN_SECONDS = 30;
/** Billed Express memory is 50 MB plus the definition and payloads, rounded up to a multiple of 64 MB. */
const EXPRESS_GB = 64 / 1024;
const MILLION = 1e6;

/** Counts the transitions of guyernest/step-functions-agent: 4 plus 1 per tool for setup, 5 per round, 2 per call. */
function countPeerTransitions({ rounds }) {
  return [
    'step-functions-agent',
    4 + Object.keys(TOOL_DESCRIPTIONS).length + 5 * rounds.length + 2 * rounds.flat().length,
  ];
}

/** Counts the operations of AWS's durable functions sample: one per model call and one per tool call. */
const countDurableOperations = ({ stepCount, rounds }) => stepCount + rounds.flat().length;

export async function measureGroup(harness) {
  const metrics = await harness.compareCompetitors(
    'orchestration',
    [STEPAGENT, STEPAGENT_EXPRESS],
    async (deployments) => {
      const results = [];
      for (const deployment of deployments) {
        const { transitionCount } = await completeScenario(harness, deployment, shortScenario);
        const invocationCount = sumFunctionMetric(deployment, 'invocationCount');
        results.push({
          transitionCount,
          invocationCount,
          parallelTransitionCount: (await completeScenario(harness, deployment, parallelScenario)).transitionCount,
        });
      }
      return results;
    },
  );

  const [standardMetrics, expressMetrics] = [metrics[STEPAGENT.name], metrics[STEPAGENT_EXPRESS.name]];
  const computeUsdPerMillion = (usd, invocationCount) => (usd + invocationCount * PRICES.lambdaRequest) * MILLION;
  const standardUsd = computeUsdPerMillion(
    standardMetrics.transitionCount * PRICES.transition,
    standardMetrics.invocationCount,
  );
  const expressUsd = computeUsdPerMillion(
    PRICES.expressRun + RUN_SECONDS * EXPRESS_GB * PRICES.expressGbSecond,
    expressMetrics.invocationCount,
  );
  const durableBaseline = [
    'Durable functions',
    computeUsdPerMillion(countDurableOperations(shortScenario) * PRICES.durableOperation, 1),
  ];
  return {
    targets: [
      createComparisonRow(
        'State transitions, 10 steps with 8 tools defined',
        standardMetrics.transitionCount,
        countPeerTransitions(shortScenario),
        0.5,
      ),
      createComparisonRow(
        'The same, with 3 calls per step',
        standardMetrics.parallelTransitionCount,
        countPeerTransitions(parallelScenario),
      ),
      createComparisonRow(
        'Orchestration of a million 30 s, 10-step runs with `mode: express`, $',
        expressUsd,
        durableBaseline,
        0.5,
      ),
      createComparisonRow('The same in the default mode, $', standardUsd, durableBaseline),
    ],
    details: [
      '## Orchestration',
      "Stepagent's counts come from executions of its state machine, and the peers' counts from their definitions, which were not run. " +
        'Costs are list prices, with Lambda requests but not Lambda time.',
      formatTable(
        ['10 steps', 'Transitions or operations', 'Lambda invocations'],
        [
          [STEPAGENT.name, standardMetrics.transitionCount, standardMetrics.invocationCount],
          [STEPAGENT_EXPRESS.name, expressMetrics.transitionCount, expressMetrics.invocationCount],
          [...countPeerTransitions(shortScenario), undefined],
          [durableBaseline[0], countDurableOperations(shortScenario), 1],
        ],
      ),
    ],
  };
}
