// The contract between `stepagent dev` and the console for a trial: one call of a single tool.

/** The context key of the tool's arguments. A trial's input is the agent's input, which `fixed` values read. */
export const TRIAL_ARGUMENTS_KEY = 'toolArguments';

/** Agent names cannot contain a dot, so the trial's name never collides with one. */
export function buildTrialName(agentName: string, toolName: string): string {
  return `${agentName}.${toolName}`;
}
