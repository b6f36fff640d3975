import type { EventBridgeEvent } from 'aws-lambda';
import { reconcileRunById } from '../lib/engine/lifecycle/reconcile.ts';
import { runScheduledReconciliation } from '../lib/engine/lifecycle/scheduled-reconciliation.ts';
import { type ExecutionStatusDetail, findRunId } from '../lib/runtime/aws/execution-event.ts';
import { createLambdaHandler, createLifecycleServices, settings } from './shared/handler.ts';

const services = createLifecycleServices();

/**
 * Reconciles all open runs on a scheduled event, and one run on an execution status event. Delivery of status events is
 * best effort, so they only reduce reconciliation latency.
 */
export const handler = createLambdaHandler(async (event: EventBridgeEvent<string, ExecutionStatusDetail>) => {
  if (event.source !== 'aws.states') return runScheduledReconciliation(services);
  const runId = findRunId(settings.STEPAGENT_MACHINE_PREFIX, event.detail);
  if (runId) await reconcileRunById(services, runId);
});
