import { expect, test } from '@jest/globals';
import { findRunAwaitingMessage, sendMessage } from '../../../lib/engine/approvals/send-message.ts';
import { deployAgent, runAgent } from '../../support/agent.ts';
import { createReplyScript, createToolCallReply } from '../../support/scripts.ts';

const END_CHAT_TOOL = 'save_summary_and_end_chat';

async function startInteractiveRun(definition, script) {
  const agent = await deployAgent({ interactive: true, ...definition }, { script });
  const firstResult = await agent.runUntilEndOrPause();
  const findRecipientRun = async () =>
    findRunAwaitingMessage(agent.runtime, await agent.runtime.runs.read(firstResult.runId));
  const sendUserMessage = async (text) => {
    await sendMessage(agent.runtime, await findRecipientRun(), { text });
    return agent.waitForEndOrPause(firstResult.runId);
  };
  return { ...agent, firstResult, findRecipientRun, sendUserMessage };
}

test('an interactive run waits for each message, and ends with a summary and its structured output', async () => {
  const script = createReplyScript(
    { text: 'Which order?' },
    { text: 'Why?' },
    createToolCallReply(END_CHAT_TOOL, { summary: 'Refund of order 7.' }),
    {
      json: { order: 7 },
    },
  );
  const { firstResult, sendUserMessage, requests } = await startInteractiveRun(
    { output: { fields: { order: 'integer' } } },
    script,
  );
  expect(firstResult).toMatchObject({
    status: 'waiting',
    text: 'Which order?',
    pending: [{ kind: 'message', input: { text: 'Which order?' } }],
  });
  expect(await sendUserMessage('Seven.')).toMatchObject({ status: 'waiting', text: 'Why?' });
  const finalResult = await sendUserMessage('It broke.');
  expect(finalResult).toMatchObject({ status: 'succeeded', text: 'Refund of order 7.', output: { order: 7 } });
  expect(finalResult.steps.map(({ message }) => message)).toEqual([undefined, 'Seven.', 'It broke.', undefined]);
  expect(requests[0].system).not.toContain('order');
  await expect(sendUserMessage('More.')).rejects.toThrow('does not wait');
});

test('save_summary_and_end_chat is available only in an interactive run', async () => {
  const { requests } = await runAgent({ tools: { calculator: null } }, { script: createReplyScript({ text: 'Hi.' }) });
  expect(requests[0].tools.map(({ name }) => name)).toEqual(['calculator']);
  await expect(deployAgent({ tools: { [END_CHAT_TOOL]: null } })).rejects.toThrow(END_CHAT_TOOL);
});

test('maxSteps, maxToolCalls and timeout are reset by each user message', async () => {
  const createReply = ({ step }) =>
    step % 2 === 1 ? createToolCallReply('calculator', { expression: '1' }) : { text: 'One.' };
  const { sendUserMessage, clock } = await startInteractiveRun(
    { tools: { calculator: null }, limits: { maxSteps: 1, maxToolCalls: 1, timeout: '1m' } },
    createReply,
  );
  for (const hour of [1, 2, 3]) {
    clock.offsetMs = hour * 3600_000;
    const { status, steps } = await sendUserMessage('Again.');
    expect([status, steps.at(-2).toolCalls[0].status]).toEqual(['waiting', 'ok']);
  }
});

test('rejects one of two concurrent messages for the same turn', async () => {
  const { runtime, findRecipientRun } = await startInteractiveRun({}, createReplyScript({ text: 'Well?' }));
  const waitingRun = await findRecipientRun();
  const outcomes = await Promise.allSettled(['Yes.', 'No.'].map((text) => sendMessage(runtime, waitingRun, { text })));
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
});

test('an interactive run ends as incomplete after its idleTimeout, and rejects a late message', async () => {
  const { firstResult, sendUserMessage, clock, runtime, waitForRun } = await startInteractiveRun(
    { interactive: { idleTimeout: '1h' } },
    createReplyScript({ text: 'Well?' }),
  );
  // `recoverRun` does nothing while the suspended execution still holds its lock.
  await runtime.executions.drainRun(firstResult.runId);
  clock.offsetMs = 2 * 3600_000;
  await expect(sendUserMessage('Sorry.')).rejects.toThrow('exceeded its idle timeout');
  await runtime.recoverRun(await runtime.runs.read(firstResult.runId));
  expect(await waitForRun(firstResult.runId, (run) => run.closed)).toMatchObject({
    status: 'incomplete',
    stopReason: 'timeout',
    text: 'Well?',
  });
});
