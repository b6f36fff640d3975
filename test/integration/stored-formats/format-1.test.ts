import { cpSync, readFileSync } from 'node:fs';
import { afterEach, expect, test } from '@jest/globals';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { buildRunResult } from '../../../lib/runs/projections/result.ts';
import { createTempDirectory } from '../../support/files.ts';
import { listRuns } from '../../support/run-summaries.ts';
import { createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import * as definitions from './definitions.ts';
import { openStore } from './open-store.ts';

// format-1/ is a data directory that version 0.1.0 wrote, and format-1.json contains the results that it read back.
const {
  writtenAt,
  ended: endedResult,
  waiting: waitingResult,
} = JSON.parse(readFileSync(new URL('../../fixtures/format-1.json', import.meta.url), 'utf8'));

const openStores = [];
afterEach(() => openStores.pop().runtime.close());

async function openFormat1Store(script) {
  const dataDirectory = createTempDirectory();
  cpSync(new URL('../../fixtures/format-1', import.meta.url), dataDirectory, { recursive: true });
  openStores.push(await openStore(dataDirectory, writtenAt + 60_000, script, definitions));
  return openStores.at(-1);
}

test('format 1 runs are listed and read unchanged, including their full outputs', async () => {
  const { runs, table, now } = (await openFormat1Store({ replies: [] })).runtime;
  const summaries = [];
  for await (const { agent, status } of listRuns(table, {}, now())) summaries.push(`${agent} ${status}`);
  expect(summaries).toEqual(['keeper waiting', 'flow waiting', 'keeper succeeded']);
  for (const result of [endedResult, waitingResult])
    expect(JSON.parse(JSON.stringify(buildRunResult(await runs.read(result.runId))))).toMatchObject(result);
  expect(await runs.readFullOutput((await runs.read(endedResult.runId)).calls.get('c1').result)).toBe(
    'heron '.repeat(6000),
  );
});

test('a waiting format 1 workflow can be approved, and resumes with its signed reasoning', async () => {
  const { runtime, waitForEndOrPause } = await openFormat1Store(({ results }) => ({ text: `${results[0].value}` }));
  await decideCall(runtime, waitingResult.runId, waitingResult.pending[0].id, { approved: true, by: 'on-call' });
  expect(await waitForEndOrPause(waitingResult.runId)).toMatchObject({ status: 'succeeded', output: 42 });
});

test('a new run reads the format 1 session and long-term memory', async () => {
  const { runAgent, model } = await openFormat1Store(({ step }) =>
    step === 3 ? createToolCallReply('memory_tool', { action: 'recall', text: 'gateway' }) : { text: 'Yes.' },
  );
  const result = await runAgent('keeper', { input: { say: 'Again?' }, sessionId: 's' });
  expect(model.requests[0].prompt).toContain('The gateway is called heron.');
  expect(listToolCalls(result)).toMatchObject([{ status: 'ok' }]);
  expect(JSON.stringify(listToolCalls(result)[0].output)).toContain('heron');
});
