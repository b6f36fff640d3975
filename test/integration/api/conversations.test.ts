import { describe, expect, test } from '@jest/globals';
import { createTextScript, serveApi, WAIT_OPTIONS } from '../../support/api.ts';

const script = createTextScript('One.', 'Two.', 'Three.');

test("conversations are the caller's own, are listed once each, and include turns beyond memory.session.turns", async () => {
  const { createClient, admin } = await serveApi({ chat: { memory: { session: { turns: 1 } }, script } });
  const user = createClient('user run');
  const sendTurn = async (client, message, request) =>
    (await client.runAgent('chat', { input: { message }, sessionId: 's', ...request }, WAIT_OPTIONS)).runId;
  const firstRunId = await sendTurn(user, 'first');
  await sendTurn(user, 'other tenant', { context: { tenant: 'bookshop' } });
  await sendTurn(admin, 'other caller');
  const secondRunId = await sendTurn(user, 'second');
  const lastRunId = await sendTurn(user, 'third');

  const conversations = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await user.listConversations('chat', { cursor: cursor || undefined, limit: 1 });
    conversations.push(...page.conversations);
    cursor = page.cursor;
  }
  expect(conversations).toMatchObject([
    { runId: lastRunId, title: 'first', runCount: 3 },
    { title: 'other tenant', runCount: 1, tenant: 'bookshop' },
  ]);
  expect((await admin.listConversations('chat')).conversations).toMatchObject([{ title: 'other caller' }]);
  await expect(admin.getConversation(firstRunId)).rejects.toMatchObject({ status: 404 });

  const listMessages = async () => (await user.getConversation(firstRunId)).turns.map(({ message }) => message);
  expect(await listMessages()).toEqual(['first', 'second', 'third']);
  await admin.deleteRun(secondRunId);
  expect(await listMessages()).toEqual(['first', 'third']);
});

test('a conversation shows masked messages', async () => {
  const { admin } = await serveApi({ chat: { memory: { session: true }, redact: ['email'], script } });
  const input = { message: 'Write to user@example.com', email: 'user@example.com' };
  const { runId } = await admin.runAgent('chat', { input, sessionId: 's' }, WAIT_OPTIONS);
  expect((await admin.getConversation(runId)).turns).toMatchObject([{ message: 'Write to [redacted]' }]);
  expect((await admin.listConversations('chat')).conversations).toMatchObject([{ title: 'Write to [redacted]' }]);
});

describe('Idempotency-Key', () => {
  test.each([
    ['an agent', 'runAgent', 'interactive'],
    ['a workflow', 'runWorkflow', 'intake'],
  ])('a message to %s is recorded once, even after the run has ended', async (_kind, method, name) => {
    const { admin } = await serveApi({
      interactive: { interactive: true, script },
      intake: { steps: [{ id: 'ask', agent: 'interactive', input: {} }] },
    });
    const { runId } = await admin[method](name, {}, WAIT_OPTIONS);
    const sendMessage = (text) => admin.sendMessage(runId, { text }, { idempotencyKey: 'key', ...WAIT_OPTIONS });
    await Promise.all([sendMessage('web-1'), sendMessage('web-1')]);
    await sendMessage('web-1');
    await expect(sendMessage('web-2')).rejects.toMatchObject({ status: 409 });
    await admin.cancel(runId);
    await sendMessage('web-1');
    const [agentRun] = (await admin.listRuns({ agent: 'interactive' })).runs;
    expect((await admin.getRun(agentRun.runId)).steps.map(({ message }) => message)).toEqual([undefined, 'web-1']);
  });

  test('a repeated upload has the same id and keeps its tenant, and any other upload has a new id', async () => {
    const { admin, createClient } = await serveApi({ reader: { script } });
    const uploadText = async (text, client = admin) =>
      (await client.uploadFile({ name: 'a.txt', bytes: Buffer.from(text), idempotencyKey: 'key' })).file;
    const fileId = await uploadText('one');
    await admin.runAgent('reader', { context: { tenant: 'bookshop' }, attachments: [fileId] }, WAIT_OPTIONS);
    expect(await uploadText('one')).toBe(fileId);
    await expect(admin.getFile(fileId, { tenant: 'bikeshop' })).rejects.toMatchObject({ status: 404 });
    expect([await uploadText('two'), await uploadText('one', createClient('user run'))]).not.toContain(fileId);
  });
});
