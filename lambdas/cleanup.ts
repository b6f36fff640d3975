import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { cleanUpMachine } from '../lib/runtime/aws/machine-cleanup.ts';
import { sendResourceResponse } from '../lib/runtime/aws/resource-response.ts';
import { createLambdaHandler, createLifecycleServices, settings } from './shared/handler.ts';

const services = createLifecycleServices();

/**
 * Handles the custom resource that accompanies each state machine. Its physical id is the state machine's ARN, so
 * CloudFormation sends a Delete for the old one after a replacement, and none after any other update.
 */
export const handler = createLambdaHandler(async (event: CloudFormationCustomResourceEvent) => {
  if (event.RequestType !== 'Delete') return sendResourceResponse(event, event.ResourceProperties.StateMachineArn);
  const stateMachineArn = event.PhysicalResourceId;
  const error = await cleanUpMachine(services, settings.STEPAGENT_MACHINE_PREFIX, stateMachineArn).catch(
    (caughtError: Error) => caughtError,
  );
  await sendResourceResponse(event, stateMachineArn, error ?? undefined);
});
