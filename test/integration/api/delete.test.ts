import { readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { deleteRun } from '../../../lib/engine/lifecycle/delete-run.ts';
import { decompressRecord } from '../../../lib/runs/log/record-compression.ts';
import { RunStore } from '../../../lib/runs/log/store.ts';
import { deployAgent, MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const PRIVATE_TEXT = 'private-words';
const DAY_MS = 24 * 3600_000;

/** Creates a run that has `PRIVATE_TEXT` in its input, a large result, a file and a memory. */
async function createRunWithData(definition) {
  const server = await startHttpServer(({ url }, response) =>
    url === '/file'
      ? response.setHeader('content-type', 'image/png').end(Buffer.from(`\0${PRIVATE_TEXT}`))
      : PRIVATE_TEXT.repeat(5000),
  );
  const calls = ['file', 'large'].map((id) => ({ tool: 'get', input: { id } }));
  const agent = await deployAgent(
    {
      task: '{{input}}',
      tools: { get: createHttpTool(`${server.url}/{id}`) },
      memory: { longTerm: true },
      ...definition,
    },
    { script: createReplyScript({ calls }, { text: 'Done.' }) },
  );
  const { runId } = await agent.runUntilEndOrPause({ input: PRIVATE_TEXT, key: 'k' });
  await agent.runtime.executions.drainRun(runId);
  const dataDirectory = join(agent.directory, '.stepagent');
  const countPrivateCopies = async () => {
    const { table } = agent.runtime;
    const blobs = readdirSync(join(dataDirectory, 'blobs'), { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    const items = [];
    for await (const key of table.scanExpiredKeys(Date.now() + 9999 * DAY_MS)) items.push(await table.get(key));
    return {
      blobs: blobs.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(PRIVATE_TEXT)).length,
      items: items.filter((item) =>
        `${item.packed ? decompressRecord(item.packed) : JSON.stringify(item)}`.includes(PRIVATE_TEXT),
      ).length,
    };
  };
  const catalog = new Map([['agent', await agent.runtime.deployments.get(agent.origin)]]);
  return { ...agent, runId, dataDirectory, countPrivateCopies, catalog };
}

test('deleting a run removes its records, blobs, files and memory, even for a store that has cached it', async () => {
  const { runtime, runId, countPrivateCopies, catalog, submitRun } = await createRunWithData();
  const cachedStore = new RunStore(runtime.table, runtime.blobs);
  await cachedStore.read(runId);
  expect(await countPrivateCopies()).toEqual({ blobs: 2, items: 4 });

  expect(await deleteRun(runtime, catalog, runId)).toBe(true);
  expect(await countPrivateCopies()).toEqual({ blobs: 0, items: 0 });
  expect(await cachedStore.find(runId)).toBeUndefined();
  await expect(submitRun({ input: PRIVATE_TEXT, key: 'k' })).rejects.toThrow('deleted');
});

test('the local runtime purges items and blobs after their retention period', async () => {
  const { runtime, countPrivateCopies, clock, dataDirectory } = await createRunWithData({ retention: '7d' });
  writeFileSync(join(dataDirectory, 'purged'), '');
  clock.offsetMs = 6 * DAY_MS;
  await runtime.purgeExpiredData();
  expect((await countPrivateCopies()).blobs).toBe(2);
  utimesSync(join(dataDirectory, 'purged'), 1, 1);
  clock.offsetMs = 8 * DAY_MS;
  await runtime.purgeExpiredData();
  expect(await countPrivateCopies()).toEqual({ blobs: 0, items: 0 });
});

test('"runs delete" rejects an open run, and deletes an ended run', async () => {
  const { runCli } = createCliProject({
    'a.json': { model: MODEL, task: 'Go.', tools: { calculator: { approval: 'required' } } },
    'a.script.json': { replies: [createToolCallReply('calculator', { expression: '1' })] },
  });
  const result = (await runCli('run', 'a.json', '--script', '.', '--json')).parseStdout();
  expect(listToolCalls(result)[0].status).toBe('waiting');
  expect(await runCli('runs', 'delete', result.runId)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Cancel it'),
  });
  await runCli('runs', 'cancel', result.runId);
  expect((await runCli('runs', 'delete', result.runId)).code).toBe(0);
  expect((await runCli('runs', 'list', '--json')).parseStdout()).toEqual([]);
});
