import { expect, test } from '@jest/globals';
import { cancelRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { reconcileOpenRuns } from '../../../lib/engine/lifecycle/reconcile.ts';
import { listRuns } from '../../support/run-summaries.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const throwUnavailableError = async () => {
  throw new Error('The service is unavailable.');
};

/** Starts a workflow whose agent waits for an approval. `listStatuses` reads the run summaries. */
async function startWaitingWorkflow(prepareRuntime = () => {}) {
  const tools = { post: createHttpTool('http://127.0.0.1:9', { method: 'POST' }) };
  const agents = { worker: { tools, script: createReplyScript(createToolCallReply('post')) } };
  const workflow = await deployWorkflow({ steps: [{ id: 'work', agent: 'worker' }] }, { agents });
  prepareRuntime(workflow.runtime);
  const listStatuses = async (filter = {}) =>
    (await Array.fromAsync(listRuns(workflow.runtime.table, filter, Date.now()))).map(({ status }) => status);
  const { runId } = await workflow.runUntilEndOrPause();
  await waitUntil(async () => expect(await listStatuses()).toEqual(['waiting', 'waiting']));
  return { ...workflow, runId, listStatuses };
}

test('a failing publishRunEvent does not block child statuses, cancellations or summaries, and reconciliation retries it', async () => {
  const { runtime, runId, listStatuses } = await startWaitingWorkflow((services) => {
    services.publishRunEvent = throwUnavailableError;
  });
  await cancelRun(runtime, runId, 'operator');
  await reconcileOpenRuns(runtime, async () => {});
  expect(await listStatuses()).toEqual(['cancelled', 'cancelled']);
  expect(await listStatuses({ open: true })).toEqual([]);

  const publishedStatuses = [];
  runtime.publishRunEvent = async ({ created, status }) => void publishedStatuses.push(`${created.agent} ${status}`);
  await reconcileOpenRuns(runtime, async () => {});
  expect(new Set(publishedStatuses)).toEqual(new Set(['flow cancelled', 'worker cancelled']));
  publishedStatuses.length = 0;
  await reconcileOpenRuns(runtime, async () => {});
  expect(publishedStatuses).toEqual([]);
});

test('a failing publishRunEvent does not block the metrics of an ended run', async () => {
  const measuredStatuses = [];
  const { runtime, runId } = await startWaitingWorkflow((services) => {
    services.publishRunEvent = throwUnavailableError;
    services.publishMetrics = async ({ created, status }) => void measuredStatuses.push(`${created.agent} ${status}`);
  });
  await cancelRun(runtime, runId, 'operator');
  expect(measuredStatuses).toContain('flow cancelled');
});

test('while task tokens cannot be sent, the child run is cancelled and both events are published', async () => {
  const { runtime, runId, publishedEvents, listStatuses } = await startWaitingWorkflow();
  await cancelRun({ ...runtime, executions: { resumeExecution: throwUnavailableError } }, runId, 'operator');
  expect(await listStatuses()).toEqual(['cancelled', 'cancelled']);
  const cancelEvents = publishedEvents.filter(({ detail }) => detail.status === 'cancelled');
  expect(new Set(cancelEvents.map(({ detail }) => detail.agent))).toEqual(new Set(['flow', 'worker']));
});

test('reconciliation visits an open run whose side effects fail repeatedly', async () => {
  const { runtime, runId } = await startWaitingWorkflow((services) => {
    services.publishRunEvent = throwUnavailableError;
  });
  const reconciledIds = [];
  await reconcileOpenRuns(runtime, async ({ id }) => reconciledIds.push(id));
  expect(reconciledIds).toContain(runId);
});
