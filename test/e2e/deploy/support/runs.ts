import { setTimeout as delay } from 'node:timers/promises';
import { SFN } from '@aws-sdk/client-sfn';
import { SQS } from '@aws-sdk/client-sqs';
import { expect } from '@jest/globals';

const POLL_TIMEOUT_MS = 300_000;
const POLL_INTERVAL_MS = 500;

/** Calls `assertion` until it does not throw, and returns its value. Rethrows after POLL_TIMEOUT_MS. */
export async function waitUntil(assertion) {
  const deadline = Date.now() + POLL_TIMEOUT_MS;
  while (true) {
    try {
      return await assertion();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await delay(POLL_INTERVAL_MS);
    }
  }
}

/** Returns the result of run `runId` once it has ended or is waiting for an approval or a message. */
export function waitForResult(client, { runId }) {
  return waitUntil(async () => {
    const result = await client.getRun(runId);
    expect(result).not.toMatchObject({ status: expect.stringMatching(/^(queued|running)$/) });
    return result;
  });
}

/** Approves the run's pending call, and returns the run's next result. */
export async function approveCall(client, { runId, pending }) {
  return waitForResult(client, await client.decide(runId, pending[0].id, { approved: true }));
}

/** Returns the result of the first run of `agent` that a trigger has started. */
export async function waitForTriggeredRun(client, agent) {
  const summary = await waitUntil(async () => {
    const { runs } = await client.listRuns({ agent });
    expect(runs).toContainEqual(expect.objectContaining({ caller: `trigger:${agent}` }));
    return runs.findLast(({ caller }) => caller === `trigger:${agent}`);
  });
  return waitForResult(client, summary);
}

/** Waits until the execution of a waiting run is in a `waitForTaskToken` task. */
export function waitForTaskToken({ status, error, executionArn }) {
  expect({ status, error }).toEqual({ status: 'waiting', error: null });
  return waitUntil(async () => {
    const { events } = await new SFN().getExecutionHistory({ executionArn });
    // AWS also records TaskStarted and TaskSubmitted, and MiniStack does not.
    const lastEvent = events.findLast(({ type }) => !['TaskStarted', 'TaskSubmitted'].includes(type));
    expect(lastEvent).toMatchObject({
      taskScheduledEventDetails: { resource: expect.stringContaining('waitForTaskToken') },
    });
  });
}

/** Receives and deletes all messages in the queue, and returns their bodies. */
export async function drainQueue(QueueUrl) {
  const sqs = new SQS({ useQueueUrlAsEndpoint: false });
  const bodies = [];
  while (true) {
    // Only a long poll queries all of SQS's servers.
    const { Messages = [] } = await sqs.receiveMessage({ QueueUrl, WaitTimeSeconds: 1 });
    if (Messages.length === 0) return bodies;
    for (const { Body, ReceiptHandle } of Messages) {
      bodies.push(Body);
      await sqs.deleteMessage({ QueueUrl, ReceiptHandle });
    }
  }
}
