import assert from 'node:assert/strict';
import { once } from 'node:events';
import { join } from 'node:path';
import { PDFDocument } from 'pdf-lib';
import { createDefinition } from '../competitors.mjs';
import { postRun, readApiUrl, TOKEN } from '../harness/dev.mjs';
import { createProject } from '../harness/project.mjs';
import { collectInterleavedSamples, createComparisonRow, formatTable } from '../harness/statistics.mjs';
import { bundleLocalLoad } from '../harness/workspace.mjs';
import { getPage } from '../workloads/pages.mjs';
import { SCENARIOS } from '../workloads/scenarios.mjs';
import { LARGE_RESULT_TOOL_NAME } from '../workloads/tools.mjs';

const RUN_ARGS = ['run', 'agent.json', '--script', 'agent.script.json', '--input', 'data/input.json', '--json'];
const TEN_STEP_REPLIES = [...SCENARIOS.short.rounds.map((calls) => ({ calls })), { text: 'Done.' }];
/** The maximum ratio of peak memory that counts as constant, for ten times the runs. */
const MAX_MEMORY_RATIO = 1.3;

/** Each job returns `targets` and `rows`. A row has a metric at the base size, then at ten or more times that. */
export const JOBS = [
  { name: 'commands', measureJob: measureCommands },
  { name: 'manyRuns', measureJob: measureConcurrentRuns },
  { name: 'listing', measureJob: measureListing },
  { name: 'largeResult', measureJob: measureLargeResult },
  { name: 'longPdf', measureJob: measureLongPdf },
  { name: 'synth', measureJob: measureSynth },
  { name: 'api', measureJob: measureApi },
];

export async function measureGroup(harness, selectedNames) {
  const reports = [];
  for (const job of JOBS.filter(({ name }) => selectedNames?.includes(name) ?? true)) {
    const reportFailure = (error) => {
      process.exitCode = 1;
      return { rows: [[job.name, '', `failed: ${error.message.replace(/\s+/g, ' ').slice(-300)}`, '', '']] };
    };
    console.error(`  ${job.name}`);
    reports.push(await job.measureJob(harness).catch(reportFailure));
  }
  return {
    targets: reports.flatMap(({ targets = [] }) => targets),
    details: [
      '## Through each interface',
      'End-to-end commands, with a scripted model. The larger jobs are timed once.',
      formatTable(
        ['', 'Size', 'Value', 'Larger size', 'Value'],
        reports.flatMap(({ rows = [] }) => rows),
      ),
    ],
  };
}

function createAgentProject({ directory, cloud }, replies, files) {
  const agent = createDefinition(cloud.url);
  return createProject(directory, {
    'agent.json': agent,
    'agent.script.json': { replies },
    'data/input.json': { task: 'Go.' },
    ...files,
  });
}

async function measureRowBySize(label, sizes, measureAtSize) {
  const cells = [];
  for (const size of sizes) cells.push(size, await measureAtSize(size));
  return [label, ...cells];
}

async function measureCommands(harness) {
  const project = createProject(harness.directory, { 'empty.mjs': Buffer.alloc(0) });
  const getExamplePath = (suffix) => join(harness.directory, `agents/guardduty-triage${suffix}`);
  const subjects = [
    () => project.runNode(['empty.mjs']),
    () => project.runCli('--help'),
    () =>
      project.runCli(
        'run',
        getExamplePath('.yaml'),
        '--script',
        getExamplePath('.script.yaml'),
        '--input',
        getExamplePath('/finding.json'),
      ),
  ];
  const [emptyNodeMetrics, helpMetrics, runMetrics] = await collectInterleavedSamples(
    subjects,
    harness.roundCount,
    async (operation) => ({
      durationMs: (await operation()).durationMs,
    }),
  );
  const baseline = ['Empty Node', emptyNodeMetrics.durationMs];
  return {
    targets: [
      createComparisonRow('`stepagent --help`, ms', helpMetrics.durationMs, baseline, 2),
      createComparisonRow('A scripted `run` of the example, ms', runMetrics.durationMs, baseline, 8),
    ],
  };
}

async function runLocalLoad({ directory }, { cwd, runNode }, job) {
  const paths = {
    dataDirectory: join(cwd, '.stepagent'),
    file: join(cwd, 'agent.json'),
    script: join(cwd, 'agent.script.json'),
  };
  const metrics = JSON.parse(
    (await runNode([await bundleLocalLoad(directory), JSON.stringify({ ...paths, ...job })])).stdout,
  );
  assert.equal(
    metrics.succeededCount,
    job.runCount,
    `Only ${metrics.succeededCount} of ${job.runCount} runs succeeded.`,
  );
  return metrics;
}

async function measureConcurrentRuns(harness) {
  const baseMetrics = await runLocalLoad(harness, createAgentProject(harness, TEN_STEP_REPLIES), { runCount: 20 });
  const scaledMetrics = await runLocalLoad(harness, createAgentProject(harness, TEN_STEP_REPLIES), { runCount: 200 });
  return {
    targets: [
      createComparisonRow(
        'Peak memory of 200 concurrent local runs, MB',
        scaledMetrics.peakMb,
        ['20 concurrent runs', baseMetrics.peakMb],
        MAX_MEMORY_RATIO,
      ),
    ],
    rows: [['Concurrent local 10-step runs, ms', 20, baseMetrics.durationMs, 200, scaledMetrics.durationMs]],
  };
}

async function measureListing(harness) {
  const rows = [['`runs list` among stored runs, ms'], ['The same, with a filter that no run matches, ms']];
  for (const size of [100, 10_000]) {
    const project = createAgentProject(harness, [{ text: 'Done.' }]);
    await runLocalLoad(harness, project, { runCount: 1, copyCount: size - 1 });
    const [unfilteredMetrics, filteredMetrics] = await collectInterleavedSamples(
      [[], ['--status', 'failed']],
      3,
      async (filter) => {
        const { durationMs, stdout } = await project.runCli('runs', 'list', '--json', ...filter);
        assert.equal(
          stdout.includes('runId'),
          filter.length === 0,
          `Unexpected output of runs list with the filter [${filter}].`,
        );
        return { durationMs };
      },
    );
    rows[0].push(size, unfilteredMetrics.durationMs);
    rows[1].push(size, filteredMetrics.durationMs);
  }
  return { rows };
}

async function measureLargeResult(harness) {
  const { question } = SCENARIOS.count;
  const row = await measureRowBySize('A run that counts rows in a result, by MB, ms', [2, 20], async (resultMb) => {
    const agent = createDefinition(harness.cloud.url);
    agent.tools[LARGE_RESULT_TOOL_NAME].fixed = { bytes: resultMb * 1e6 };
    const replies = [
      { calls: [{ tool: LARGE_RESULT_TOOL_NAME, input: { page: 1 } }] },
      { calls: [{ tool: 'analyse_tool_result', input: { id: 'c1', query: question.jmespath } }] },
      { text: '{{ last.result }}' },
    ];
    const expectedCount = question.computeAnswer(getPage(LARGE_RESULT_TOOL_NAME, 1, resultMb * 1e6).events);
    const { durationMs, stdout } = await createAgentProject(harness, replies, { 'agent.json': agent }).runCli(
      ...RUN_ARGS,
    );
    assert.equal(
      JSON.parse(stdout).text,
      String(expectedCount),
      `The run did not return the expected count ${expectedCount}.`,
    );
    return durationMs;
  });
  return { rows: [row] };
}

async function measureLongPdf(harness) {
  const row = await measureRowBySize('A run with a PDF attached, by pages, ms', [50, 500], async (pageCount) => {
    const pdf = await PDFDocument.create();
    for (let pageNumber = 1; pageNumber <= pageCount; pageNumber++) {
      const lines = getPage('pdf', pageNumber, 6000).events.map((event) => Object.values(event).join(' '));
      pdf.addPage().drawText(lines.join('\n'), { x: 40, y: 800, size: 9, lineHeight: 14 });
    }
    const project = createAgentProject(harness, [{ text: 'Done.' }], { 'report.pdf': await pdf.save() });
    return (await project.runCli(...RUN_ARGS, '--attach', 'report.pdf')).durationMs;
  });
  return { rows: [row] };
}

async function measureSynth({ directory, cloud }) {
  const row = await measureRowBySize('Synth, by agents, ms', [5, 50], async (agentCount) => {
    const agents = Array.from({ length: agentCount }, (_, index) => [
      `agents/agent-${index}.json`,
      createDefinition(cloud.url),
    ]);
    const { runNode } = createProject(directory, Object.fromEntries(agents));
    return (await runNode([join(directory, 'dist/app.js')], { CDK_OUTDIR: 'cdk.out' })).durationMs;
  });
  return { rows: [row] };
}

async function measureApi(harness) {
  const rows = [['A run through `dev` with `?wait`, by steps, ms'], ['The same, read as an event stream, ms']];
  for (const { stepCount, rounds } of [SCENARIOS.short, SCENARIOS.long]) {
    const replies = [...rounds.map((calls) => ({ calls })), { text: 'Done.' }];
    const args = ['dev', '.', '--port', '0', '--script', 'agent.script.json'];
    const server = createAgentProject(harness, replies).spawnCli(args, { STEPAGENT_TOKEN: TOKEN });
    const exitPromise = once(server, 'exit');
    try {
      const url = `${await readApiUrl(server)}/agents/agent/runs`;
      const requests = [() => postRun(`${url}?wait=25`), () => postRun(url, { stream: true })];
      const metrics = await collectInterleavedSamples(requests, harness.roundCount, async (operation) => {
        const startedAt = performance.now();
        assert.match(await operation(), /"status":\s*"succeeded"/, 'The run did not succeed.');
        return { durationMs: performance.now() - startedAt };
      });
      for (const [index, { durationMs }] of metrics.entries()) rows[index].push(stepCount, durationMs);
    } finally {
      server.kill();
      await exitPromise;
    }
  }
  return { rows };
}
