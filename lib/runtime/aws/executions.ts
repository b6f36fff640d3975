import {
  DescribeExecutionCommand,
  DescribeStateMachineCommand,
  SendTaskSuccessCommand,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import pMap from 'p-map';
import { stringifyJson } from '../../core/util/json.ts';
import { MachineNotFoundError } from '../../engine/lifecycle/missing-machine.ts';
import type { ExecutionState, Executions } from '../../engine/services.ts';
import type { StateMachineMode } from '../../runs/log/records.ts';
import { getExecutionName, getMode, type Run } from '../../runs/log/run.ts';
import { buildExecutionArn, buildMachineArn } from './arns.ts';
import { createClientConfig } from './client-config.ts';

/** The error of an execution that was stopped for the deletion of its state machine, and not by a user. */
export const MACHINE_DELETED_ERROR = 'Stepagent.MachineDeleted';

const MISSING_MACHINE_ERRORS = ['StateMachineDoesNotExist', 'StateMachineDeleting'];
/** Unlike an execution's `cause`, this reason is metadata, which a customer managed key does not encrypt. */
const HISTORY_LIMIT_REASON = 'Execution history event limit exceeded';
const EXPRESS_START_TIMEOUT_MS = 60_000;
const EXPRESS_MAX_DURATION_MS = 6 * 60_000;

export function createStepFunctionsExecutions(machinePrefix: string): Executions {
  const client = new SFNClient(createClientConfig());
  return {
    async start(run) {
      const machine = { agent: run.created.agent, mode: getMode(run) };
      const command = new StartExecutionCommand({
        stateMachineArn: buildMachineArn(machinePrefix, machine.agent, machine.mode),
        name: getExecutionName(run),
        input: stringifyJson({ runId: run.id, attempt: run.attempt, dryRun: run.created.dryRun || undefined }),
      });
      await client.send(command).catch(async (error: Error) => {
        if (MISSING_MACHINE_ERRORS.includes(error.name))
          throw new MachineNotFoundError(run, await findReplacementMode(client, machinePrefix, machine));
        if (error.name !== 'ExecutionAlreadyExists') throw error;
      });
    },
    async getState(run) {
      if (getMode(run) === 'express') return inferExpressState(run, Date.now());
      const states = await pMap(
        Array(run.continuationCount + 1).keys(),
        (continuationCount) =>
          readExecutionState(client, buildExecutionArn(machinePrefix, { ...run, continuationCount })),
        { concurrency: 4 },
      );
      // Stopping a parent state machine that waits for this run stops the run's first execution, and not the current
      // one.
      return states.includes('stopped') ? 'stopped' : (states.at(-1) as ExecutionState);
    },
    async resumeExecution(_run, taskToken) {
      await client
        .send(new SendTaskSuccessCommand({ taskToken, output: '{}' }))
        .catch(ignoreErrors('TaskTimedOut', 'TaskDoesNotExist', 'InvalidToken'));
    },
  };
}

async function readExecutionState(client: SFNClient, executionArn: string): Promise<ExecutionState> {
  const execution = await client
    .send(new DescribeExecutionCommand({ executionArn, includedData: 'METADATA_ONLY' }))
    .catch(ignoreErrors('ExecutionDoesNotExist', 'StateMachineDoesNotExist'));
  if (!execution) return 'absent';
  const { status, error, redriveStatusReason } = execution;
  if (status === 'RUNNING' || status === 'PENDING_REDRIVE') return 'running';
  if (status === 'FAILED' && redriveStatusReason?.startsWith(HISTORY_LIMIT_REASON)) return 'exhausted';
  return status === 'ABORTED' && error !== MACHINE_DELETED_ERROR ? 'stopped' : 'exited';
}

/** Returns the mode of the agent's active state machine under the other mode's name, if there is one. */
export async function findReplacementMode(
  client: SFNClient,
  machinePrefix: string,
  { agent, mode }: { agent: string; mode: StateMachineMode },
): Promise<StateMachineMode | undefined> {
  const stateMachineArn = buildMachineArn(machinePrefix, agent, mode === 'express' ? 'standard' : 'express');
  const machine = await client
    .send(new DescribeStateMachineCommand({ stateMachineArn, includedData: 'METADATA_ONLY' }))
    .catch(ignoreErrors('StateMachineDoesNotExist'));
  if (machine?.status !== 'ACTIVE') return undefined;
  // The name does not determine the mode: version 0.1 used the standard name for Express state machines.
  return machine.type === 'EXPRESS' ? 'express' : 'standard';
}

/** DescribeExecution does not support Express executions, but they start immediately and last at most 5 minutes. */
function inferExpressState({ status, updatedAt }: Run, now: number): ExecutionState {
  if (status === 'queued') return now - updatedAt > EXPRESS_START_TIMEOUT_MS ? 'absent' : 'running';
  return now - updatedAt > EXPRESS_MAX_DURATION_MS ? 'exited' : 'running';
}

export function ignoreErrors(...names: string[]): (error: Error) => undefined {
  return (error) => {
    if (!names.includes(error.name)) throw error;
  };
}
