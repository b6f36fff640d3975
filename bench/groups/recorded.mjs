import { basename } from 'node:path';
import { getCorpusPath } from '../../test/support/corpus.ts';
import { definePeer, defineStepagent, openConversations } from '../harness/conversation.mjs';
import { countColdAndWarmTokens } from '../harness/model.mjs';
import { createComparisonRow, findLowestMetric, formatTable, sampleBySize, sumValues } from '../harness/statistics.mjs';
import { computeModelCostUsd } from '../prices.mjs';
import { createReplay, READ_BACK_RULE } from '../workloads/replay.mjs';
import { BEDROCK_MODEL } from '../workloads/tools.mjs';
import { readTrajectories } from '../workloads/trajectories.mjs';

const SAMPLE_INTERVAL = 4;
/** The maximum ratios to the best default peer and to the best tuned peer, by the first segment of the runs' ids. */
const SUITES = {
  excytin: { title: 'ExCyTIn', maxRatios: [0.3, 0.9] },
  tau2: { title: 'tau2', maxRatios: [0.3, 0.95] },
};

const STEPAGENT = defineStepagent('Stepagent');
const DEFAULT_PEERS = [definePeer('AI SDK', 'ai-sdk'), definePeer('Strands', 'strands')];
const TUNED_PEERS = [
  definePeer('AI SDK, cache points', 'ai-sdk', { isTuned: true }),
  definePeer('Strands, cache points and context manager', 'strands', {
    isTuned: true,
    hasContextManager: true,
    shouldWrapLines: true,
  }),
  definePeer('LangGraph, cache points and deepagents files', 'langgraph', { shouldWrapLines: true }),
];
const COMPETITORS = [STEPAGENT, ...DEFAULT_PEERS, ...TUNED_PEERS];

export async function measureGroup(harness) {
  const { trajectoryFiles, shouldMeasureAll } = harness;
  const files = trajectoryFiles ?? Object.keys(SUITES).map((name) => getCorpusPath('trajectories', `${name}.jsonl.gz`));
  const reports = [];
  for (const file of files) reports.push(await measureFile(harness, file));
  return {
    targets: reports.flatMap(({ targets }) => targets),
    details: [
      '## Recorded runs: the bill',
      `Real models' replies and tool results, replayed on ${BEDROCK_MODEL} with simulated caching. The bill includes ` +
        'output tokens. Every peer gets minified JSON, and those that search by line get long results wrapped into lines. ' +
        `${READ_BACK_RULE} An unseen value is one that the prompt lacked even so, and is not charged. The targets use a ` +
        "cache that is empty at the start of each run; the warm cache is shared by a file's runs.",
      shouldMeasureAll
        ? 'Every run was replayed.'
        : `This is a sample: the runs are sorted by size, and one in ${SAMPLE_INTERVAL} is replayed. --all replays all.`,
      ...reports.flatMap(({ details }) => details),
    ],
  };
}

async function measureFile(harness, file) {
  const allTrajectories = readTrajectories(file);
  const trajectories = sampleBySize(allTrajectories, harness.shouldMeasureAll ? 1 : SAMPLE_INTERVAL);
  const { title = basename(file), maxRatios = [] } = SUITES[trajectories[0].id.split('/')[0]] ?? {};
  const outcomes = await harness.compareConcurrently(
    `recorded-${basename(file)}-${trajectories.length}`,
    COMPETITORS,
    (competitor) => replayTrajectories(harness, competitor, trajectories),
  );

  const failures = COMPETITORS.flatMap(({ name }) =>
    outcomes[name].filter(({ failureReason }) => failureReason).map((outcome) => ({ name, ...outcome })),
  );
  if (failures.some(({ name }) => name === STEPAGENT.name)) process.exitCode = 1;
  const comparedCount = trajectories.length - new Set(failures.map(({ id }) => id)).size;
  if (comparedCount === 0) throw new Error(`No run was replayed. ${failures[0].name}: ${failures[0].failureReason}`);
  const computeMean = (name, getValue) =>
    sumValues(outcomes[name].filter(({ id }) => !failures.some((failure) => failure.id === id)).map(getValue)) /
    comparedCount;
  const { price } = harness.compileModel(`bedrock/${BEDROCK_MODEL}`);
  const computeBillUsd = (name, cacheState = 'cold') =>
    1000 * computeMean(name, (outcome) => computeModelCostUsd(outcome[cacheState], price));
  const createTargetRow = (label, peers, maxRatio) =>
    createComparisonRow(label, computeBillUsd(STEPAGENT.name), findLowestMetric(peers, computeBillUsd), maxRatio);
  const columns = {
    'Model calls': ({ modelCallCount }) => modelCallCount,
    'Read-backs': ({ readBacks }) => readBacks,
    'Unseen values': ({ unseenValues }) => unseenValues,
    'Input tokens': ({ cold }) => cold.input,
    'Billed input': ({ cold }) => cold.billed,
    'Output tokens': ({ cold }) => cold.output,
  };
  return {
    targets: [
      createTargetRow(`Recorded ${title} runs, $ a thousand; best default`, DEFAULT_PEERS, maxRatios[0]),
      createTargetRow('The same; best tuned peer', TUNED_PEERS, maxRatios[1]),
    ],
    details: [
      formatTable(
        [
          `${title}, mean of ${comparedCount} of ${allTrajectories.length} runs`,
          ...Object.keys(columns),
          '$ a thousand',
          'With a warm cache',
        ],
        COMPETITORS.map(({ name }) => [
          name,
          ...Object.values(columns).map((getValue) => computeMean(name, getValue)),
          computeBillUsd(name),
          computeBillUsd(name, 'warm'),
        ]),
      ),
      failures
        .map(({ name, id, failureReason }) => `- ${id} is excluded, since ${name} failed: ${failureReason}`)
        .join('\n'),
    ],
  };
}

/** Returns one outcome for each trajectory. */
async function replayTrajectories(harness, competitor, trajectories) {
  const warmCache = new harness.product.PromptCache();
  const outcomes = [];
  for (const agentTrajectories of Map.groupBy(trajectories, ({ agent }) => JSON.stringify(agent)).values()) {
    await using conversations = await openConversations(harness, competitor, agentTrajectories[0].agent);
    for (const { id, userTexts, ...recording } of agentTrajectories) {
      const replay = createReplay(recording);
      try {
        const modelCalls = await conversations.run(replay, userTexts);
        const tokens = countColdAndWarmTokens(harness.product, modelCalls, warmCache);
        outcomes.push({ id, modelCallCount: modelCalls.length, ...replay.counts, ...tokens });
      } catch ({ message }) {
        outcomes.push({ id, failureReason: message.split('\n')[0].slice(0, 300) });
      }
    }
  }
  return outcomes;
}
