import { join } from 'node:path';
import { completeScenario, LANGGRAPH, LANGGRAPH_DELTA, STEPAGENT, stopFunctions } from '../competitors.mjs';
import { deployStack } from '../harness/stack.mjs';
import { createComparisonRow, formatTable, sumValues } from '../harness/statistics.mjs';
import { SCENARIOS } from '../workloads/scenarios.mjs';
import { createTriageScript, TRIAGE_AGENT } from '../workloads/triage.mjs';

const COMPETITORS = [STEPAGENT, LANGGRAPH, LANGGRAPH_DELTA];
const MEASURED_SCENARIOS = [SCENARIOS.short, SCENARIOS.long];
/** The maximum ratio that counts as constant. It allows for rounding to whole capacity units. */
const MAX_CONSTANT_RATIO = 1.1;
/** The write units of one run at commit 4a00256, which had no counters to fold. */
const BASELINE_WRITE_UNITS = { tenSteps: 38, alert: 31 };
/** A stack under load folds its counters after 64 runs on average. Fewer runs keep the benchmark short, and overstate the cost. */
const MEASURED_RUNS_PER_FOLD = 16;

const sumField = (entries, key) => sumValues(entries.map((entry) => entry[key]));

export async function measureGroup(harness) {
  const metrics = await harness.compareCompetitors('storage', COMPETITORS, async (deployments) => {
    const results = deployments.map(() => ({}));
    for (const [index, deployment] of deployments.entries()) {
      for (const scenario of MEASURED_SCENARIOS) {
        const { usage } = await harness.cloud.measureUsage(() => completeScenario(harness, deployment, scenario));
        results[index][scenario.stepCount] = computeStepMetrics(usage, scenario.stepCount);
      }
    }
    return results;
  });

  const runWrites = await measureRunWrites(harness);
  const stepagentMetrics = metrics[STEPAGENT.name];
  const getDeltaBaseline = (stepCount) => [LANGGRAPH_DELTA.name, metrics[LANGGRAPH_DELTA.name][stepCount].writeUnits];
  const createConstantTarget = (label, key) =>
    createComparisonRow(
      `${label} per step, warm, at 50 steps`,
      stepagentMetrics[50][key],
      ['Stepagent at 10 steps', stepagentMetrics[10][key]],
      MAX_CONSTANT_RATIO,
    );
  return {
    targets: [
      ...MEASURED_SCENARIOS.map(({ stepCount }) =>
        createComparisonRow(
          `DynamoDB write units per step, at ${stepCount} steps`,
          stepagentMetrics[stepCount].writeUnits,
          getDeltaBaseline(stepCount),
          0.5,
        ),
      ),
      ...runWrites.map(({ title, runUnits, sharedFoldUnits, baselineUnits }) =>
        createComparisonRow(
          `Write units against 4a00256, with counter folds: ${title}`,
          runUnits + sharedFoldUnits,
          ['Commit 4a00256', baselineUnits],
          1,
        ),
      ),
      createConstantTarget('Read units', 'readUnits'),
      createConstantTarget('Bytes read', 'readBytes'),
    ],
    details: [
      '## Storage per step',
      "Write units include indexes and rejected writes, by DynamoDB's rules. LangGraph keeps a run in one process, so it makes few reads.",
      formatTable(
        ['', 'Steps', 'Write units', 'Read units', 'Bytes read', 'S3 requests'],
        COMPETITORS.flatMap(({ name }) =>
          Object.entries(metrics[name]).map(([stepCount, { writeUnits, readUnits, readBytes, objectRequestCount }]) => [
            name,
            stepCount,
            writeUnits,
            readUnits,
            readBytes,
            objectRequestCount,
          ]),
        ),
      ),
      formatTable(
        ['Stepagent writes in 10 steps', 'Count', 'Mean bytes', 'Units', 'Of which in indexes'],
        stepagentMetrics[10].items,
      ),
      'A fold adds ended runs to the report counters. Runs share its cost, unless they are more than 5 minutes apart. Each alert has its own id, instance and title, so it shares none of those counters.',
      formatTable(
        [
          'Write units per run',
          'Run',
          `Fold of ${MEASURED_RUNS_PER_FOLD} runs, per run`,
          'Fold of one run',
          'Commit 4a00256',
        ],
        runWrites.map(({ title, runUnits, sharedFoldUnits, singleFoldUnits, baselineUnits }) => [
          title,
          runUnits,
          sharedFoldUnits,
          singleFoldUnits,
          baselineUnits,
        ]),
      ),
    ],
  };
}

/** Measures the write units of whole runs, and of the folds that count them. */
async function measureRunWrites(harness) {
  const { cloud, model, product, directory } = harness;
  const deployment = { ...STEPAGENT, ...(await STEPAGENT.deploy(harness)) };
  const triageStack = deployStack(harness, TRIAGE_AGENT);
  const sampleFinding = product.readDataFile(join(directory, 'agents/guardduty-triage/finding.json'));

  async function runAlert(index) {
    const replaceSuffix = (id) => id.slice(0, -4) + String(index).padStart(4, '0');
    const { id, detail } = sampleFinding;
    const body = [id, detail.id, detail.resource.instanceDetails.instanceId].reduce(
      (json, identifier) => json.replaceAll(identifier, replaceSuffix(identifier)),
      JSON.stringify(sampleFinding),
    );
    model.setScript(createTriageScript(JSON.parse(body)));
    await triageStack.getHandler('trigger').invoke({ Records: [{ messageId: '1', body }] });
    const execution = cloud.executions.pop();
    if (!execution) throw new Error('The finding started no run.');
    await triageStack.runStateMachine(JSON.parse(execution.input), execution.name);
  }
  const foldCounters = () => triageStack.getHandler('reconcile').invoke({ source: 'aws.events' });

  /** One in 64 runs folds by itself, so the writes of a fold are recognized by their items. */
  async function measureRunsAndFold(startRun, firstIndex, runCount) {
    const { usage } = await cloud.measureUsage(async () => {
      for (let index = firstIndex; index < firstIndex + runCount; index++) await startRun(index);
      await foldCounters();
    });
    const counterWrites = usage.writes.filter(({ label }) => ['statistics', 'ledger', 'counters'].includes(label));
    // Each run writes its own pending item.
    const foldUnits = sumField(counterWrites, 'units') / runCount - 1;
    return { runUnits: sumField(usage.writes, 'units') / runCount - foldUnits, foldUnits };
  }

  const workloads = [
    ['10 steps', () => completeScenario(harness, deployment, SCENARIOS.short), BASELINE_WRITE_UNITS.tenSteps],
    ['an alert with two model calls', runAlert, BASELINE_WRITE_UNITS.alert],
  ];
  try {
    // This counts the runs of earlier measurements.
    await foldCounters();
    const results = [];
    for (const [title, startRun, baselineUnits] of workloads) {
      const { foldUnits: singleFoldUnits } = await measureRunsAndFold(startRun, 0, 1);
      const { runUnits, foldUnits: sharedFoldUnits } = await measureRunsAndFold(startRun, 1, MEASURED_RUNS_PER_FOLD);
      results.push({ title, runUnits, sharedFoldUnits, singleFoldUnits, baselineUnits });
    }
    return results;
  } finally {
    await Promise.all([deployment, triageStack].map(stopFunctions));
  }
}

function computeStepMetrics({ writes, reads, objectPutCount, objectGetCount }, stepCount) {
  const items = [...new Set(writes.map(({ label }) => label))].map((label) => {
    const labelledWrites = writes.filter((write) => write.label === label);
    return [
      label,
      labelledWrites.length,
      sumField(labelledWrites, 'bytes') / labelledWrites.length,
      sumField(labelledWrites, 'units'),
      sumField(labelledWrites, 'indexUnits'),
    ];
  });
  return {
    writeUnits: sumField(writes, 'units') / stepCount,
    readUnits: sumField(reads, 'units') / stepCount,
    readBytes: sumField(reads, 'bytes') / stepCount,
    objectRequestCount: (objectPutCount + objectGetCount) / stepCount,
    items,
  };
}
