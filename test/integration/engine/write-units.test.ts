import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { expect, jest, test } from '@jest/globals';
import { compressRecord, decompressRecord } from '../../../lib/runs/log/record-compression.ts';
import { serveApi } from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';

test('a run that starts immediately needs no queue entry and two summaries, and is listed as running', async () => {
  const { promise: reply, resolve: resolveReply } = Promise.withResolvers();
  const { admin, runtime, models } = await serveApi({
    agent: { script: () => reply, limits: { maxConcurrentRuns: 1 } },
  });
  const putSpy = jest.spyOn(runtime.table, 'put');
  const listWrittenItems = () => putSpy.mock.calls.map(([item]) => item);
  const listRunIds = async (status) => (await admin.listRuns({ status })).runs.map(({ runId }) => runId);

  const { runId: firstRunId } = await admin.runAgent('agent', { input: {} });
  await waitUntil(() => expect(models.agent.requests).toHaveLength(1));
  const { runId: secondRunId } = await admin.runAgent('agent', { input: {} });
  expect(await listRunIds('running')).toEqual([firstRunId]);
  expect(await listRunIds('queued')).toEqual([secondRunId]);

  resolveReply({ text: 'Done.' });
  await waitUntil(async () => expect(await listRunIds('succeeded')).toHaveLength(2));
  const queueEntries = listWrittenItems().filter(({ pk }) => pk.startsWith('queue#'));
  expect(queueEntries).toMatchObject([{ runId: secondRunId }]);
  const summaries = listWrittenItems().filter(({ summary }) => summary?.runId === firstRunId);
  expect(summaries.map(({ summary }) => summary.status)).toEqual(['queued', 'succeeded']);
});

test('stored records stay readable, and a log of version 1 needs no dictionary', () => {
  const body = '{"type":"started","manifest":"a","tools":[{"name":"b","effect":"read"}],"at":1}';
  expect(String(decompressRecord(Buffer.from('w19MJCphCcokJXRv1IIK1RIlK8NaAA==', 'base64')))).toBe(body);
  expect(String(decompressRecord(deflateRawSync(body)))).toBe(body);
  expect(String(inflateRawSync(compressRecord(body, 1)))).toBe(body);
});
