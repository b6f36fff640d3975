import * as competitors from '../competitors.mjs';
import {
  collectInterleavedSamples,
  createComparisonRow,
  findLowestMetric,
  formatTable,
} from '../harness/statistics.mjs';
import { SCENARIOS } from '../workloads/scenarios.mjs';

const { STEPAGENT, LANGGRAPH, LANGGRAPH_DELTA } = competitors;
const COMPETITORS = [
  STEPAGENT,
  competitors.AI_SDK,
  competitors.STRANDS,
  LANGGRAPH,
  LANGGRAPH_DELTA,
  competitors.STEPAGENT_OPENAI,
  competitors.OPENAI_AGENTS,
];
const MEASURED_SCENARIOS = [SCENARIOS.short, SCENARIOS.long];

export async function measureGroup(harness) {
  async function takeSample(deployment) {
    const metrics = {};
    for (const scenario of MEASURED_SCENARIOS) {
      const cpuMsBefore = deployment.modelFunction.cpuMs;
      const { cpuMs } = await competitors.completeScenario(harness, deployment, scenario);
      metrics[scenario.stepCount] = cpuMs / scenario.stepCount;
      metrics[`modelFunction${scenario.stepCount}`] =
        (deployment.modelFunction.cpuMs - cpuMsBefore) / scenario.stepCount;
    }
    return metrics;
  }

  const metrics = await harness.compareCompetitors('cpu', COMPETITORS, async (deployments) => {
    for (const deployment of deployments) await competitors.completeScenario(harness, deployment, SCENARIOS.long);
    return collectInterleavedSamples(deployments, harness.roundCount, takeSample);
  });

  const stepagentMetrics = metrics[STEPAGENT.name];
  return {
    targets: MEASURED_SCENARIOS.map(({ stepCount }) => {
      const bestPeer = findLowestMetric([LANGGRAPH, LANGGRAPH_DELTA], (name) => metrics[name][stepCount]);
      return createComparisonRow(
        `CPU time per step at ${stepCount} steps, storage included, ms`,
        stepagentMetrics[stepCount],
        bestPeer,
        0.5,
      );
    }),
    details: [
      '## CPU time per step, ms',
      'CPU time covers all threads of all processes, after a 50-step warm-up run. Each tool call is one HTTP request. ' +
        'Only Stepagent and LangGraph persist state.',
      formatTable(
        ['', 'At 10 steps', 'At 50 steps'],
        [
          ...COMPETITORS.map(({ name }) => [name, metrics[name][10], metrics[name][50]]),
          ['Stepagent, Think alone', stepagentMetrics.modelFunction10, stepagentMetrics.modelFunction50],
        ],
      ),
    ],
  };
}
