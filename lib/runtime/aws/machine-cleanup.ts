import {
  ListExecutionsCommand,
  ListTagsForResourceCommand,
  SFNClient,
  StopExecutionCommand,
} from '@aws-sdk/client-sfn';
import { evictRuns } from '../../engine/lifecycle/evict-runs.ts';
import type { LifecycleServices } from '../../engine/services.ts';
import { parseMachineArn } from './arns.ts';
import { createClientConfig } from './client-config.ts';
import { findReplacementMode, ignoreErrors, MACHINE_DELETED_ERROR } from './executions.ts';
import { CLEANUP_TAG } from './settings.ts';

/** A long series of StopExecution calls is throttled, and this cleanup is not latency-sensitive. */
const MAX_ATTEMPTS = 10;

/**
 * Ends the runs and executions of `machineArn`, since Step Functions deletes a state machine only when none is
 * running. Does nothing if the state machine has no {@link CLEANUP_TAG}, which means that it is not being deleted.
 */
export async function cleanUpMachine(
  services: LifecycleServices,
  machinePrefix: string,
  machineArn: string,
): Promise<void> {
  const machine = parseMachineArn(machinePrefix, machineArn);
  if (!machine) return;
  const client = new SFNClient({ ...createClientConfig(), maxAttempts: MAX_ATTEMPTS });
  const tagList = await client
    .send(new ListTagsForResourceCommand({ resourceArn: machineArn }))
    .catch(ignoreErrors('ResourceNotFound'));
  if (tagList && !tagList.tags?.some(({ key }) => key === CLEANUP_TAG)) return;

  const deletion = { ...machine, deployedMode: await findReplacementMode(client, machinePrefix, machine) };
  // Close the runs first, so that none is reported as cancelled by a user.
  await evictRuns(services, deletion);
  if (machine.mode === 'standard') await stopExecutions(client, machineArn);
  // The second pass closes runs that were created after the first pass, or that the index did not list yet.
  await evictRuns(services, deletion);
}

async function stopExecutions(client: SFNClient, stateMachineArn: string): Promise<void> {
  const executionArns: (string | undefined)[] = [];
  let nextToken: string | undefined;
  do {
    const page = await client
      .send(new ListExecutionsCommand({ stateMachineArn, statusFilter: 'RUNNING', maxResults: 1000, nextToken }))
      .catch(ignoreErrors('StateMachineDoesNotExist'));
    executionArns.push(...(page?.executions ?? []).map(({ executionArn }) => executionArn));
    nextToken = page?.nextToken;
  } while (nextToken);

  const cause = 'CloudFormation is deleting the state machine.';
  for (const executionArn of executionArns) {
    await client
      .send(new StopExecutionCommand({ executionArn, error: MACHINE_DELETED_ERROR, cause }))
      .catch(ignoreErrors('ExecutionDoesNotExist'));
  }
}
