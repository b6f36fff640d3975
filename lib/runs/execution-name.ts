const EXECUTION_NAME_PATTERN = /^([0-9a-f]{24})-\d+(?:-[0-9a-f]+){0,2}$/;

/**
 * Step Functions reserves a name for 90 days, and a run id can be used again as soon as its run has expired, so the
 * name includes `instanceId`. Runs stored by version 0.1 have none.
 */
export function buildExecutionName(
  runId: string,
  attempt: number,
  instanceId: string | undefined,
  continuationCount = 0,
): string {
  return [runId, attempt, instanceId, continuationCount].filter(Boolean).join('-');
}

/** Returns the run id in a name from {@link buildExecutionName}, or undefined for any other name. */
export function parseExecutionName(name: string): string | undefined {
  return EXECUTION_NAME_PATTERN.exec(name)?.[1];
}
