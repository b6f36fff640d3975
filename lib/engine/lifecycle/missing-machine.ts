import { StepagentError } from '../../core/util/errors.ts';
import {
  createFailedOutcome,
  type ModeChangedRecord,
  type RunClosedRecord,
  type StateMachineMode,
} from '../../runs/log/records.ts';
import { getMode, type Run } from '../../runs/log/run.ts';
import { listPendingRequests } from '../../runs/projections/pending.ts';

/** The API accepts runs of a new agent before CloudFormation has created its state machine. */
const CREATION_GRACE_MS = 30 * 60_000;

/** The state machine for a run's agent and mode does not exist, or is being deleted. */
export class MachineNotFoundError extends StepagentError {
  override readonly name = 'MachineNotFoundError';
  readonly code = 'machine_not_found';
  /** The mode of the agent's other state machine, if it has one. */
  readonly deployedMode: StateMachineMode | undefined;

  constructor(run: Run, deployedMode: StateMachineMode | undefined) {
    super(`The agent ${run.created.agent} has no ${getMode(run)} state machine.`);
    this.deployedMode = deployedMode;
  }
}

/**
 * Returns the record that resolves a {@link MachineNotFoundError}, or undefined while the state machine may still be
 * created.
 */
export function resolveMissingMachine(
  run: Run,
  deployedMode: StateMachineMode | undefined,
  now: number,
): RunClosedRecord | ModeChangedRecord | undefined {
  // An Express state machine with a name from release 0.1.0 is about to be replaced.
  if (deployedMode === getMode(run)) return undefined;
  if (deployedMode) {
    const isTaskTokenRequired = run.agentSnapshot?.interactive !== undefined || listPendingRequests(run).length > 0;
    if (deployedMode === 'standard' || !isTaskTokenRequired) return { type: 'retargeted', mode: deployedMode };
  }
  const isNew =
    run.attempt === 1 && !run.agentSnapshot && !run.workflowSnapshot && now < run.created.at + CREATION_GRACE_MS;
  return isNew ? undefined : createMachineDeletedRecord(run, deployedMode);
}

export function createMachineDeletedRecord(
  { created: { agent } }: Run,
  deployedMode: StateMachineMode | undefined,
): RunClosedRecord {
  const outcome = deployedMode
    ? createFailedOutcome(
        'mode_changed',
        `The mode of ${agent} was changed to ${deployedMode} before this run ended. Run \`stepagent runs resume\`; a run that waits for an approval or a message requires "mode: standard".`,
      )
    : createFailedOutcome(
        'agent_removed',
        `${agent} is not deployed: it was removed or renamed, or its deployment failed. Deploy it again, then run \`stepagent runs resume\`.`,
      );
  return { type: 'closed', ending: outcome, output: null };
}
