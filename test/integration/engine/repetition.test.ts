import { expect, test } from '@jest/globals';
import { sendMessage } from '../../../lib/engine/approvals/send-message.ts';
import { resumeRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { mayRepeatWrite } from '../../../lib/engine/policy/write-identity.ts';
import { deployAgent } from '../../support/agent.ts';
import { createHttpTool, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

/** `steps` has one word for each reply: its tools joined by `+`, or `answer`. */
async function deployToolCallingAgent(steps, definition = {}) {
  const server = await startHttpServer(({ url }, response) => {
    if (url === '/rejected') response.writeHead(409).end();
    else if (url === '/download') response.setHeader('content-type', 'application/zip').end(Buffer.from([0, 1, 255]));
    else return url === '/poll' ? { requestCount: server.requests.length } : { isSame: true };
  });
  const defineWrite = (name) => [name, createHttpTool(`${server.url}/${name}`, { method: 'POST', approval: 'never' })];
  const tools = {
    read: createHttpTool(`${server.url}/read`),
    download: createHttpTool(`${server.url}/download`),
    poll: createHttpTool(`${server.url}/poll`),
    ...Object.fromEntries(['write', 'other', 'rejected'].map(defineWrite)),
  };
  const replies = steps.split(' ');
  const createReply = ({ step }) => {
    const reply = replies[step - 1] ?? 'answer';
    return reply === 'answer' ? { text: 'Done.' } : { calls: reply.split('+').map((tool) => ({ tool })) };
  };
  return { server, ...(await deployAgent({ tools, ...definition }, { script: createReply })) };
}

const listRejectedIndexes = (result) =>
  listToolCalls(result).flatMap(({ output }, index) => (String(output).startsWith('Not run') ? index : []));

test.each([
  ['read read write read read', [], 'done'],
  ['read read write+read', [], 'done'],
  ['read read read write read', [2], 'done'],
  ['read read read+write read', [2], 'done'],
  ['poll read read poll read', [], 'done'],
  ['rejected rejected write rejected', [], 'done'],
  ['read read rejected read', [3], 'done'],
  ['read read poll read', [3], 'done'],
  ['write read read read read', [3, 4], 'repeated_calls'],
  ['download download download download', [2, 3], 'repeated_calls'],
  ['rejected rejected rejected rejected', [2, 3], 'repeated_calls'],
  ['write read write read write read write', [4, 6], 'repeated_calls'],
  ['write other write other write other write', [4, 5, 6], 'repeated_calls'],
  ['write+other+write write', [2, 3], 'done'],
])('the calls "%s" are rejected at %j, and the run stops with %s', async (steps, rejectedIndexes, stopReason) => {
  const { runUntilEndOrPause, server } = await deployToolCallingAgent(steps);
  const result = await runUntilEndOrPause();
  expect([listRejectedIndexes(result), result.stopReason]).toEqual([rejectedIndexes, stopReason]);
  expect(server.requests).toHaveLength(listToolCalls(result).length - rejectedIndexes.length);
});

test('a write in a dry run resets the repetition count of a read', async () => {
  const { runUntilEndOrPause } = await deployToolCallingAgent('read read write read');
  expect(listRejectedIndexes(await runUntilEndOrPause({ dryRun: true }))).toEqual([]);
});

test('a user message resets the repetition counts of reads and writes', async () => {
  const { runUntilEndOrPause, runtime, waitForEndOrPause } = await deployToolCallingAgent(
    'write write read read answer read write',
    {
      interactive: true,
    },
  );
  const { runId } = await runUntilEndOrPause();
  await sendMessage(runtime, await runtime.runs.read(runId), { text: 'Again, please.' });
  expect(listToolCalls(await waitForEndOrPause(runId)).map(({ status }) => status)).toEqual(Array(6).fill('ok'));
});

test('resumeRun resets the repetition count of a read', async () => {
  const readReply = { calls: [{ tool: 'calculator', input: { expression: '1' } }] };
  const replies = [readReply, readReply, { ...readReply, error: 'auth', times: 1 }, { text: 'Done.' }];
  const { runUntilEndOrPause, runtime, waitForEndOrPause } = await deployAgent(
    { tools: { calculator: null } },
    { script: { replies } },
  );
  const { runId, status } = await runUntilEndOrPause();
  await resumeRun(runtime, runId, 'user');
  expect([status, listToolCalls(await waitForEndOrPause(runId)).map(({ output }) => output)]).toEqual([
    'failed',
    [1, 1, 1],
  ]);
});

test.each([
  [7615917337495251231n, true],
  ['7615917337495251231', true],
  [7615917337495251232n, false],
])('after an unknown write to a 64-bit id, mayRepeatWrite for the id %s returns %s', (id, expected) => {
  const write = { tool: 'delete', args: { id: 7615917337495251231n } };
  expect(mayRepeatWrite(write, 'delete', { id })).toBe(expected);
});
