import { getExecutionName, isCurrentAttempt, type Run } from '../../runs/log/run.ts';
import type { LifecycleServices } from '../services.ts';
import { startExecution } from './admission.ts';
import { commitRecord } from './commit.ts';
import type { RunAttemptRef } from './state-payload.ts';

export interface ContinueEvent extends RunAttemptRef {
  /** The name of the execution whose history is nearly full. */
  execution: string;
  token: string;
}

/**
 * Continues the attempt in a new execution, which reads its position from the log. The old execution waits on `token`
 * until the attempt ends, so that its status and any parent state machine get the run's actual outcome.
 */
export async function continueRun(
  services: LifecycleServices,
  { runId, attempt, execution, token }: ContinueEvent,
): Promise<void> {
  const { run, isAppended } = await commitRecord(services, await services.runs.read(runId), (latestRun) =>
    isCurrentAttempt(latestRun, attempt) ? { type: 'continued', execution, token } : undefined,
  );
  await (isAppended ? startExecution(services, run) : services.executions.resumeExecution(run, token));
}

/** Continues a run whose execution Step Functions has failed because retries reached the history event limit. */
export async function continueExhaustedRun(services: LifecycleServices, runSnapshot: Run): Promise<void> {
  const execution = getExecutionName(runSnapshot);
  const { run, isAppended } = await commitRecord(services, runSnapshot, (latestRun) =>
    !latestRun.closed && getExecutionName(latestRun) === execution ? { type: 'continued', execution } : undefined,
  );
  if (isAppended) await startExecution(services, run);
}
