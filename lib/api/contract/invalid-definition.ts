/** An agent or workflow file with errors, which `stepagent dev` reports to the console. */
export interface InvalidDefinition {
  /** The name in the last valid version of the file, or else the file's name. */
  name: string;
  /** One line for each diagnostic, with its file and position. */
  message: string;
}
