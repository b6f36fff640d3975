import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { TABLE_NAME } from '../harness/cloud.mjs';
import { postRun, readApiUrl, TOKEN } from '../harness/dev.mjs';
import { createProject } from '../harness/project.mjs';
import { deploySimulatedStack } from '../harness/simulated-stack.mjs';
import { STATE_MACHINE_ARN_PREFIX } from '../harness/stack.mjs';
import { formatTable, sumValues } from '../harness/statistics.mjs';
import { ISOLATED_ENV, REPOSITORY_ROOT } from '../harness/workspace.mjs';
import { createCsv, createPdfBomb } from '../workloads/documents.mjs';
import { createItems } from '../workloads/pages.mjs';
import { BEDROCK_MODEL } from '../workloads/tools.mjs';
import { measureReadAfterCrash, measureRecovery, measureSuspendedDev } from './growth-recovery.mjs';

const BASE_AGENT_DEFINITION = { model: `bedrock/${BEDROCK_MODEL}`, task: 'Go.' };
/** The memory size on AWS of the Start function, which reads attachments. */
const MEMORY_CAP_MB = 1024;
const METRIC_LABELS = {
  durationMs: 'Time, ms',
  peakMb: 'Peak memory, MB',
  readMb: 'Read, MB',
  diskMb: 'Disk, MB',
  eventCount: 'History events in all',
  maxEventCount: 'History events in the largest execution',
  executionCount: 'Executions',
  errorSeconds: 'Seconds to the documented error',
  recoverySeconds: 'Seconds until all have succeeded',
  changedEntryCount: 'Database entries changed',
  describeCount: 'DescribeExecution calls',
};

/** `measureAtSize` returns the metrics for a size. It is called with `size` and with `10 * size`. */
export const JOBS = [
  {
    name: 'loopOverResult',
    label: "`forEach` over a tool's result, items of 10 KB",
    size: 50,
    measureAtSize: measureResultLoop,
  },
  {
    name: 'coldLoop',
    label: 'The same, with a cold start every 100 invocations',
    size: 50,
    measureAtSize: (harness, size) => measureResultLoop(harness, size, { coldStartInterval: 100 }),
  },
  {
    name: 'loopOverInput',
    label: '`forEach` over the input, items of 400 bytes',
    size: 50,
    measureAtSize: measureInputLoop,
  },
  {
    name: 'loopOverAgent',
    label: "`forEach` over an agent's output, items of 1 KB",
    size: 50,
    measureAtSize: measureAgentLoop,
  },
  { name: 'history', label: '`forEach` with six steps, items', size: 50, measureAtSize: measureHistory },
  { name: 'devRuns', label: 'Runs through `dev`', size: 200, measureAtSize: measureDevRuns },
  {
    name: 'suspendedDev',
    label: '`runs list` while `dev` is suspended, runs',
    size: 2,
    measureAtSize: measureSuspendedDev,
  },
  { name: 'recovery', label: 'Restarting a killed `dev`, runs', size: 2, measureAtSize: measureRecovery },
  {
    name: 'readAfterCrash',
    label: 'Reading the runs of a killed `dev`, runs',
    size: 2,
    measureAtSize: measureReadAfterCrash,
  },
  { name: 'pdfBomb', label: 'Rejecting a PDF with two filters, MB expanded', size: 200, measureAtSize: measurePdfBomb },
  { name: 'largeCsv', label: 'Counting the rows of an attached CSV', size: 120_000, measureAtSize: measureCsv },
  {
    name: 'statusEvent',
    label: "Reconciling one execution's event, waiting runs",
    size: 300,
    measureAtSize: (harness, size) => measureReconciliation(harness, size, 'aws.states'),
  },
  {
    name: 'scheduledReconciliation',
    label: 'One scheduled reconciliation, waiting runs',
    size: 300,
    measureAtSize: (harness, size) => measureReconciliation(harness, size, 'aws.events'),
  },
];

export async function measureGroup(harness, selectedNames) {
  const rows = [];
  for (const { name, label, size, measureAtSize } of JOBS.filter(({ name }) => selectedNames?.includes(name) ?? true)) {
    console.error(`  ${name}`);
    const title = `${label}: ${size.toLocaleString('en')}`;
    try {
      const [baseMetrics, scaledMetrics] = [
        await measureAtSize(harness, size),
        await measureAtSize(harness, 10 * size),
      ];
      for (const [index, key] of Object.keys(baseMetrics).entries()) {
        const ratio = baseMetrics[key] > 0 ? scaledMetrics[key] / baseMetrics[key] : undefined;
        rows.push([index === 0 ? title : '', METRIC_LABELS[key], baseMetrics[key], scaledMetrics[key], ratio]);
      }
    } catch (error) {
      process.exitCode = 1;
      rows.push([title, `failed: ${error.message.replace(/\s+/g, ' ').slice(-300)}`, '', '', '']);
    }
  }
  return {
    details: [
      '## Growth',
      'Each job is measured once, from new processes. A ratio of 10 is linear, 1 is flat and 100 is quadratic.',
      formatTable(['Job and base size', 'Metric', 'Base size', 'Ten times', 'Ratio'], rows),
    ],
  };
}

function createHttpTool({ cloud }, path, overrides) {
  return { type: 'http', url: `${cloud.url}/${path}`, allowPrivate: true, ...overrides };
}

/** Creates a workflow that runs `precedingSteps`, posts each `forEach` item's id, and returns the request count. */
function createLoopWorkflow(harness, forEach, { precedingSteps = [], extraLoopSteps = [] } = {}) {
  const postStep = {
    id: 'post',
    tool: createHttpTool(harness, 'tools/post', { method: 'POST' }),
    input: { id: '{{item.id}}' },
  };
  return {
    steps: [...precedingSteps, { forEach, steps: [postStep, ...extraLoopSteps] }],
    result: '{{length(steps.post.output)}}',
  };
}

async function measureLoop(harness, size, files, { input = {}, ...options } = {}) {
  await using stack = deploySimulatedStack(harness, files, options);
  return await stack.measureOperation(async () =>
    assert.equal(await stack.runMainExecution(input), size, `Expected ${size} posted items.`),
  );
}

function measureResultLoop(harness, size, options) {
  const precedingSteps = [{ id: 'list', tool: createHttpTool(harness, `items/${size}?bytes=10000`), input: {} }];
  return measureLoop(
    harness,
    size,
    { 'main.json': createLoopWorkflow(harness, '{{steps.list.output}}', { precedingSteps }) },
    options,
  );
}

/** The items are small because an execution's input is limited to 256 KB. */
function measureInputLoop(harness, size) {
  return measureLoop(
    harness,
    size,
    { 'main.json': createLoopWorkflow(harness, '{{input}}') },
    { input: createItems(size, 400) },
  );
}

function measureAgentLoop(harness, size) {
  harness.model.setScript(() => ({ text: JSON.stringify({ items: createItems(size, 1000) }) }));
  const precedingSteps = [{ id: 'list', agent: 'lister' }];
  const model = { id: BASE_AGENT_DEFINITION.model, contextWindow: 1_000_000, maxOutputTokens: 500_000 };
  return measureLoop(harness, size, {
    'main.json': createLoopWorkflow(harness, '{{steps.list.output.items}}', { precedingSteps }),
    'lister.json': {
      ...BASE_AGENT_DEFINITION,
      model,
      output: { schema: { type: 'object', properties: { items: { type: 'array' } } } },
    },
  });
}

/** Uses skipped steps, which produce the same history events as executed ones in less time. */
async function measureHistory(harness, size) {
  const extraLoopSteps = Array(5).fill({ if: '`false`', tool: { type: 'calculator' }, input: { expression: '1' } });
  await using stack = deploySimulatedStack(harness, {
    'main.json': createLoopWorkflow(harness, '{{input}}', { extraLoopSteps }),
  });
  assert.equal(await stack.runMainExecution(createItems(size, 0)), size, `Expected ${size} posted items.`);
  const eventCounts = stack.executions.map(({ eventCount }) => eventCount);
  return {
    eventCount: sumValues(eventCounts),
    maxEventCount: Math.max(...eventCounts),
    executionCount: eventCounts.length,
  };
}

async function measureReconciliation(harness, size, source) {
  const { cloud } = harness;
  const step = { tool: createHttpTool(harness, 'tools/post', { method: 'POST', approval: 'required' }), input: {} };
  await using stack = deploySimulatedStack(harness, { 'main.json': { steps: [step] } });
  const sendRequest = async (operation, input) =>
    (await cloud.dynamo.handleRequest(operation, { TableName: TABLE_NAME, ...input })).body;
  const findWaitingSummary = async () =>
    (await sendRequest('Scan', { IndexName: 'openRuns' })).Items.find(
      ({ summary }) => summary.M.status.S === 'waiting',
    );
  stack.startMainExecution({});
  await stack.waitUntil(findWaitingSummary);
  const { pk, summary } = await findWaitingSummary();
  const query = { KeyConditionExpression: 'pk = :pk', ExpressionAttributeValues: { ':pk': pk } };
  const originalItemsJson = JSON.stringify((await sendRequest('Query', query)).Items);
  const runId = summary.M.runId.S;
  const runIds = [runId, ...Array.from({ length: size - 1 }, () => randomBytes(12).toString('hex'))];
  const itemsByRun = runIds.map((id) => JSON.parse(originalItemsJson.replaceAll(runId, id)));
  const writeBatch = (requests) => sendRequest('BatchWriteItem', { RequestItems: { [TABLE_NAME]: requests } });

  for (const items of itemsByRun) await writeBatch(items.map((Item) => ({ PutRequest: { Item } })));
  let describeCount = 0;
  cloud.operations.DescribeExecution = () => ({ status: ++describeCount && 'RUNNING' });
  const reconcileFunction = stack.getHandler('reconcile');
  const detail = { stateMachineArn: `${STATE_MACHINE_ARN_PREFIX}main`, name: `${runId}-1` };
  const metrics = await stack.measureOperation(() => reconcileFunction.invoke({ source, detail }));
  // The summaries are deleted, so that later jobs do not find these runs.
  for (const id of runIds) await sendRequest('DeleteItem', { Key: { pk: { S: `run#${id}` }, sk: { S: 'summary' } } });
  assert.ok(describeCount > 0, 'Expected at least one DescribeExecution call.');
  return { ...metrics, peakMb: reconcileFunction.peakMb, describeCount };
}

/** Creates a project with the scripted `replies`, and an `env` in which its commands report their peak memory. */
function createMeasuredProject({ directory }, replies, files) {
  const agent = { ...BASE_AGENT_DEFINITION, model: { id: BASE_AGENT_DEFINITION.model, accepts: [] } };
  const project = createProject(directory, { 'agent.json': agent, 'agent.script.json': { replies }, ...files });
  const quotedPreloadPath = JSON.stringify(join(REPOSITORY_ROOT, 'bench/harness/peak-memory.cjs'));
  const env = {
    NODE_OPTIONS: `${ISOLATED_ENV.NODE_OPTIONS} --require ${quotedPreloadPath}`,
    PEAK_MEMORY_FILE: join(project.cwd, 'peak-memory.txt'),
  };
  const readPeakMb = () => Math.max(...readFileSync(env.PEAK_MEMORY_FILE, 'utf8').split('\n').map(Number));
  return { ...project, env, readPeakMb };
}

async function measureDevRuns(harness, size) {
  const { cwd, spawnCli, env, readPeakMb } = createMeasuredProject(harness, [{ text: 'Done.' }]);
  const server = spawnCli(['dev', '.', '--port', '0', '--script', 'agent.script.json'], {
    ...env,
    STEPAGENT_TOKEN: TOKEN,
  });
  const exitPromise = once(server, 'exit');
  const metrics = {};
  try {
    const url = `${await readApiUrl(server)}/agents/agent/runs?wait=25`;
    const startedAt = performance.now();
    const postRuns = async () => {
      for (let index = 0; index < size / 4; index++) assert.match(await postRun(url), /"status":\s*"succeeded"/);
    };
    await Promise.all(Array.from({ length: 4 }, postRuns));
    metrics.durationMs = performance.now() - startedAt;
    const paths = readdirSync(join(cwd, '.stepagent'), { recursive: true }).map((path) =>
      join(cwd, '.stepagent', path),
    );
    metrics.diskMb = sumValues(paths.map((path) => statSync(path, { throwIfNoEntry: false })?.size ?? 0)) / 2 ** 20;
  } finally {
    server.kill();
    await exitPromise;
  }
  return { ...metrics, peakMb: readPeakMb() };
}

/**
 * Runs the agent on one attachment, and fails if its resident memory exceeds `MEMORY_CAP_MB`, as Lambda would.
 * `ulimit -d` is unsuitable: it also counts the 560 MB that an idle Node process reserves and never uses.
 */
async function runAgentWithAttachment(harness, replies, name, content) {
  const { cliPath, getSpawnOptions, env, readPeakMb } = createMeasuredProject(harness, replies, { [name]: content });
  const command = [cliPath, 'run', 'agent.json', '--script', 'agent.script.json', '--attach', name, '--json'];
  const args = [`--max-old-space-size=${MEMORY_CAP_MB}`, ...command];
  const startedAt = performance.now();
  const { stdout, stderr, signal } = await promisify(execFile)(process.execPath, args, getSpawnOptions(env)).catch(
    (error) => error,
  );
  const durationMs = performance.now() - startedAt;
  assert.ok(!signal, `The command was terminated by signal ${signal}.`);
  const peakMb = readPeakMb();
  assert.ok(peakMb < MEMORY_CAP_MB, `Peak memory was ${peakMb} MB; expected less than ${MEMORY_CAP_MB} MB.`);
  return { stdout, stderr, metrics: { durationMs, peakMb } };
}

async function measurePdfBomb(harness, expandedMb) {
  const { stdout, stderr, metrics } = await runAgentWithAttachment(
    harness,
    [{ text: 'Done.' }],
    'bomb.pdf',
    await createPdfBomb(expandedMb),
  );
  assert.ok(/150 MB/.test(stdout + stderr), `The PDF was not rejected at the 150 MB limit: ${stderr}${stdout}`);
  return metrics;
}

async function measureCsv(harness, rowCount) {
  const replies = [
    { calls: [{ tool: 'analyse_tool_result', input: { id: 'a1', query: 'length(@)' } }] },
    { text: '{{ last.result }}' },
  ];
  const { stdout, stderr, metrics } = await runAgentWithAttachment(harness, replies, 'rows.csv', createCsv(rowCount));
  const { text, error } = JSON.parse(stdout || '{}');
  assert.equal(
    text,
    String(rowCount),
    `Expected the row count ${rowCount}, but got: ${text} ${error?.message ?? stderr}`,
  );
  return metrics;
}
