import { expect, test } from '@jest/globals';
import { RunStore } from '../../../lib/runs/log/store.ts';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const CONTEXT = { accessToken: 'tok-9f8Qz71xWm', sessionKey: 'sess-77aa88bb' };
const LEGACY_RUN_ID = 'a'.repeat(24);

test('the `context` credentials of a run from release 0.1.0 are masked when it is read', async () => {
  const server = await startHttpServer(({ body }) => ({ echo: body }));
  const fixed = { auth: 'Bearer {{context.accessToken}}', key: '{{context.sessionKey}}' };
  const parameters = { type: 'object', properties: { auth: {}, key: {} } };
  const tools = { post: { type: 'http', method: 'POST', url: server.url, allowPrivate: true, parameters, fixed } };
  const agent = {
    task: 'For {{context}}.',
    tools,
    script: createReplyScript(createToolCallReply('post'), { text: 'Done.' }),
  };
  const { admin, runtime } = await serveApi({
    plain: { ...agent, redact: false },
    listed: { ...agent, redact: ['sessionKey'] },
  });
  const { runId, pending } = await admin.runAgent('plain', { context: CONTEXT }, WAIT_OPTIONS);
  await admin.decide(runId, pending[0].id, { approved: true }, WAIT_OPTIONS);

  // Release 0.1.0 stored the same unmasked records, with neither `keys` nor `redact`.
  const { table, blobs } = runtime;
  const [{ keys: _keys, redact: _redact, ...created }, ...laterRecords] = (await runtime.runs.read(runId)).records;
  const { origin } = (
    await runtime.runs.read((await admin.runAgent('listed', { context: CONTEXT }, WAIT_OPTIONS)).runId)
  ).created;
  for (const [index, record] of [{ ...created, agent: 'listed', origin }, ...laterRecords].entries()) {
    const sk = `log#${String(index + 1).padStart(6, '0')}`;
    await table.put({ pk: `run#${LEGACY_RUN_ID}`, sk, body: JSON.stringify(record), expiresAt: 2 ** 32 });
  }

  const [result, call, runInput] = [
    await admin.getRun(LEGACY_RUN_ID),
    await admin.getCall(LEGACY_RUN_ID, 'c1'),
    await admin.getInput(LEGACY_RUN_ID),
  ];
  expect(call.input).toEqual({ auth: 'Bearer [redacted]', key: '[redacted]' });
  const { agentSnapshot } = await runtime.runs.read(LEGACY_RUN_ID);
  expect(JSON.stringify([result, call, runInput, agentSnapshot])).not.toMatch(/9f8Qz|77aa88/);
  const { views } = await new RunStore(table, blobs).read(LEGACY_RUN_ID);
  expect(views.unmasked.calls.get('c1').approval.args.auth).toBe(`Bearer ${CONTEXT.accessToken}`);
});
