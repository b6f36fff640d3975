import { computeHash } from '../../core/util/hash.ts';
import type { StateMachineMode } from '../../runs/log/records.ts';
import { getExecutionName, getMode, type Run } from '../../runs/log/run.ts';

/**
 * The separator between the deployment name and the agent name in a state machine name. A change of mode replaces
 * the state machine, which CloudFormation can do only under a new name, and a suffix could exceed the 80-character
 * limit.
 */
export const MODE_SEPARATORS: Record<StateMachineMode, string> = { standard: '-', express: '_' };

/** `machinePrefix` is `STEPAGENT_MACHINE_PREFIX`, which ends in the standard separator. */
export function buildMachineArn(machinePrefix: string, agent: string, mode: StateMachineMode): string {
  return machinePrefix.slice(0, -1) + MODE_SEPARATORS[mode] + agent;
}

/** The inverse of {@link buildMachineArn}. Returns undefined if `arn` is not a state machine of this deployment. */
export function parseMachineArn(
  machinePrefix: string,
  arn: string,
): { agent: string; mode: StateMachineMode } | undefined {
  const agent = arn.slice(machinePrefix.length);
  const modes = Object.keys(MODE_SEPARATORS) as StateMachineMode[];
  const mode = modes.find((candidate) => buildMachineArn(machinePrefix, agent, candidate) === arn);
  return mode && { agent, mode };
}

export function buildExecutionArn(machinePrefix: string, run: Run): string {
  const machineArn = buildMachineArn(machinePrefix, run.created.agent, getMode(run));
  return `${machineArn.replace(':stateMachine:', ':execution:')}:${getExecutionName(run)}`;
}

/** The prefix of every {@link buildNotifyFunctionName}. */
export function buildNotifyFunctionPrefix(deploymentName: string): string {
  return `${deploymentName}-notify-`;
}

/** The agent's name is hashed, because a function's name is limited to 64 characters. */
export function buildNotifyFunctionName(deploymentName: string, agent: string): string {
  return buildNotifyFunctionPrefix(deploymentName) + computeHash(agent).slice(0, 16);
}

/** Returns the backend's `namePrefix`. */
export function getDeploymentName(machinePrefix: string): string {
  return machinePrefix.replace(/^.*:|-$/g, '');
}
