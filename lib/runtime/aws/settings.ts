/** The environment variables that the constructs set to describe a function's stack. */
export interface StackSettings {
  STEPAGENT_TABLE: string;
  STEPAGENT_BUCKET: string;
  /** Appending an agent's name produces the ARN of its standard state machine. */
  STEPAGENT_MACHINE_PREFIX: string;
  /** Set if the stack serves the console. */
  STEPAGENT_CONSOLE_URL?: string;
  /** For the trigger function: the other deployments whose run events it accepts, separated by commas. */
  STEPAGENT_PEER_DEPLOYMENTS?: string;
}

export interface AgentSettings extends StackSettings {
  /** The directory of the function's layers, which contains {@link MANIFESTS_FILE} and one subdirectory per asset. */
  STEPAGENT_LAYER: string;
  STEPAGENT_API_URL?: string;
  /** The name prefix of the Lambda functions of the agent's tools. */
  STEPAGENT_FUNCTION_PREFIX: string;
}

export const MANIFESTS_FILE = 'manifests.json';

/**
 * The tag on each state machine that has a cleanup resource. If a rollback or a downgrade deletes that resource
 * but keeps the state machine, CloudFormation removes the tag first, which distinguishes that case from a
 * deletion.
 */
export const CLEANUP_TAG = 'stepagent:cleanup';
