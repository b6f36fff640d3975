// Starts concurrent runs on the local runtime, or fills its table with summaries, and prints the time and peak memory.

import { computeRunId, startRun } from '../../lib/engine/lifecycle/submit.ts';
import { followRun } from '../../lib/runs/log/follow.ts';
import { writeSummary } from '../../lib/runs/projections/summaries.ts';
import { openLocalRuntime } from '../../lib/runtime/local/runtime.ts';
import { readPeakRssMb } from '../../test/support/peak-rss.cjs';

const { dataDirectory, file, script, runCount, copyCount = 0 } = JSON.parse(process.argv[2]);
const runtime = openLocalRuntime({ dataDirectory, env: {}, log: () => {} });
const deployedDefinition = await runtime.deployments.get({ file, script });

async function executeRun() {
  const id = computeRunId('local', deployedDefinition.manifest.name);
  await startRun(runtime, deployedDefinition, { id, caller: 'local', input: { task: 'Read the pages.' }, context: {} });
  for await (const run of followRun(runtime.runs, id)) if (run.closed) return run;
}

const startedAt = performance.now();
const runs = await Promise.all(Array.from({ length: runCount }, executeRun));
const durationMs = performance.now() - startedAt;
const [firstRun] = runs;
for (let index = 1; index <= copyCount; index++) {
  const createdRecord = { ...firstRun.created, at: firstRun.created.at - index * 1000 };
  await writeSummary(runtime.table, {
    ...firstRun,
    id: computeRunId('local', createdRecord.agent),
    created: createdRecord,
  });
}
await runtime.close();
const succeededCount = runs.filter(({ status }) => status === 'succeeded').length;
console.log(JSON.stringify({ durationMs, succeededCount, peakMb: readPeakRssMb() }));
