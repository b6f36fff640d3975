import { definePeer, defineStepagent, openConversations } from '../harness/conversation.mjs';
import { startLocalModel } from '../harness/local-model.mjs';
import { computeMeans, createComparisonRow, formatTable, sampleBySize, sumValues } from '../harness/statistics.mjs';
import { createTriage, createTriageAgent, readAlerts, toAlert } from '../workloads/alerts.mjs';

const SAMPLE_INTERVAL = 9;
/** Starts the processes and caches the system prompt. It has one look-up. */
const WARM_UP_EVENT = { detail: {}, resources: ['warm-up'] };
const STEPAGENT = defineStepagent('Stepagent');
const PEER = definePeer('AI SDK', 'ai-sdk');
const COMPETITORS = [STEPAGENT, PEER];
const COLUMNS = {
  'Time to the verdict, ms': 'durationMs',
  'Prompt tokens processed': 'promptTokens',
  'Their time, ms': 'promptMs',
  'Tokens decoded': 'outputTokens',
  'Decoding time, ms': 'outputMs',
};

export async function measureGroup(harness) {
  const { product, shouldMeasureAll } = harness;
  const allAlerts = readAlerts(harness);
  const alerts = sampleBySize(allAlerts, shouldMeasureAll ? 1 : SAMPLE_INTERVAL);

  await using resources = new AsyncDisposableStack();
  const sessions = [];
  for (const competitor of COMPETITORS) {
    // Each competitor has its own server, so that neither reads a prompt that the other has cached.
    const localModel = resources.use(await startLocalModel());
    const conversations = resources.use(await openConversations(harness, competitor, createTriageAgent(harness)));
    sessions.push({ localModel, conversations, samples: [] });
  }
  for (const session of sessions) await measureAlert(session, toAlert(product, 'warm-up', WARM_UP_EVENT));
  for (const alert of alerts) for (const session of sessions) session.samples.push(await measureAlert(session, alert));

  const [stepagentMeans, peerMeans] = sessions.map(({ samples }) => computeMeans(samples));
  const createRow = ({ name }, means) => [name, ...Object.values(COLUMNS).map((key) => means[key])];
  return {
    targets: [
      createComparisonRow(
        'A new alert, ms to the verdict with the local model',
        stepagentMeans.durationMs,
        [PEER.name, peerMeans.durationMs],
        0.6,
      ),
    ],
    details: [
      '## New alerts: time to the verdict with a real local model',
      `Means of ${alerts.length} of ${allAlerts.length} alerts` +
        (shouldMeasureAll ? '. ' : `: one in ${SAMPLE_INTERVAL}, in order of size. --all measures all. `) +
        'The model is too small to choose the look-ups, so the script chooses each reply, and llama.cpp processes the ' +
        "real prompt and decodes exactly that reply under a grammar. Both sides get the same look-ups and verdict, and llama.cpp's " +
        'prompt cache. The processes and the cached system prompt are warm, and the sides alternate.',
      formatTable(['', ...Object.keys(COLUMNS)], [createRow(STEPAGENT, stepagentMeans), createRow(PEER, peerMeans)]),
    ],
  };
}

async function measureAlert({ localModel, conversations }, alert) {
  const triage = createTriage(alert);
  const timings = [];
  async function getReply(request) {
    const reply = triage.getReply(request);
    timings.push(await localModel.generateReply(request, reply));
    return reply;
  }
  const startedAt = performance.now();
  await conversations.run({ ...triage, getReply }, [alert.task], alert.input);
  const durationMs = performance.now() - startedAt;
  const totals = Object.keys(timings[0]).map((key) => [key, sumValues(timings.map((timing) => timing[key]))]);
  return { durationMs, ...Object.fromEntries(totals) };
}
