import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as competitors from '../competitors.mjs';
import { HostedFunction } from '../harness/function.mjs';
import {
  collectInterleavedSamples,
  createComparisonRow,
  findLowestMetric,
  formatTable,
} from '../harness/statistics.mjs';
import { SCENARIOS } from '../workloads/scenarios.mjs';

const { STEPAGENT, AI_SDK, LANGGRAPH, LANGGRAPH_DELTA } = competitors;
const COMPETITORS = [
  STEPAGENT,
  AI_SDK,
  competitors.STRANDS,
  LANGGRAPH,
  LANGGRAPH_DELTA,
  competitors.STEPAGENT_OPENAI,
  competitors.OPENAI_AGENTS,
];

export async function measureGroup(harness) {
  const file = join(harness.directory, 'empty.mjs');
  writeFileSync(file, 'export const handler = () => {};');
  const emptyFunction = new HostedFunction({ file });

  async function takeSample(deployment) {
    if (deployment === emptyFunction) {
      await emptyFunction.invoke({});
      const metrics = { durationMs: performance.now() - emptyFunction.startedAt, cpuMs: emptyFunction.cpuMs };
      await emptyFunction.stop();
      return metrics;
    }
    const { modelFunction } = deployment;
    const { modelCalls } = await competitors.completeScenario(harness, deployment, SCENARIOS.single);
    const metrics = { durationMs: modelCalls[0].receivedAt - modelFunction.startedAt, cpuMs: modelFunction.cpuMs };
    await modelFunction.stop();
    return metrics;
  }

  const metrics = await harness.compareCompetitors('cold', COMPETITORS, async (deployments) => {
    const [baseline, ...medians] = await collectInterleavedSamples(
      [emptyFunction, ...deployments],
      harness.roundCount,
      takeSample,
    );
    return medians.map(({ durationMs, cpuMs }) => ({
      durationMs: durationMs - baseline.durationMs,
      cpuMs: cpuMs - baseline.cpuMs,
    }));
  });

  const getDurationMs = (name) => metrics[name].durationMs;
  const createTargetRow = (label, peers, maxRatio) =>
    createComparisonRow(label, getDurationMs(STEPAGENT.name), findLowestMetric(peers, getDurationMs), maxRatio);
  return {
    targets: [
      createTargetRow('Cold start of Think to its first model reply, ms', [LANGGRAPH, LANGGRAPH_DELTA], 0.5),
      createTargetRow('Cold start, compared with a peer that has no storage, ms', [AI_SDK], 0.75),
    ],
    details: [
      '## Cold start, minus that of an empty Node process',
      'Times start when the process is spawned. Stepagent is measured for Think only: Start, Tool and Format each have a cold start too. ' +
        'Loopback has no TLS, and over plain HTTP the AWS SDK loads code that it would not on AWS.',
      formatTable(
        ['', 'To the first model reply, ms', 'CPU to the end of that invocation, ms'],
        COMPETITORS.map(({ name }) => [name, metrics[name].durationMs, metrics[name].cpuMs]),
      ),
    ],
  };
}
