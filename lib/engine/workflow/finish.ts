import { type ActionStep, flattenSteps } from '../../core/manifest/workflow.ts';
import { MissingValueError, renderValue } from '../../core/templates/render.ts';
import { createFailedOutcome, type RunClosedRecord, SUCCEEDED_OUTCOME } from '../../runs/log/records.ts';
import { isCurrentAttempt, type Run, type RunCall } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { toCaughtErrorOutcome } from '../lifecycle/caught-error.ts';
import { closeRun } from '../lifecycle/commit.ts';
import { buildExecutionOutput, type ExecutionOutput } from '../lifecycle/execution-output.ts';
import type { Services } from '../services.ts';
import { findUnrecordedBranches } from './branches.ts';
import { insertPlaceholders } from './dry-run.ts';
import { buildWorkflowScope, hasSucceeded, readStepOutcome } from './scope.ts';
import type { StepPayload } from './step-payload.ts';

type WorkflowConclusion = Omit<RunClosedRecord, 'type'>;

/** Handles the `Finish run` state: computes a workflow's output and closes its run. */
export async function finalizeWorkflowRun(
  services: Services,
  { runId, attempt, ending: outcome, caught: caughtError, branches }: StepPayload,
): Promise<ExecutionOutput> {
  const runSnapshot = await services.runs.read(runId);
  if (!isCurrentAttempt(runSnapshot, attempt)) return buildExecutionOutput(runSnapshot, attempt);
  const stopOutcome = caughtError ? toCaughtErrorOutcome(caughtError) : outcome;
  const conclusion = stopOutcome
    ? { ending: stopOutcome, output: null }
    : await concludeWorkflowRun(services.runs, runSnapshot);
  const closedRecordFields = { ...conclusion, branches: findUnrecordedBranches(runSnapshot, branches) };
  return buildExecutionOutput(await closeRun(services, runSnapshot, attempt, closedRecordFields), attempt);
}

async function concludeWorkflowRun(runs: RunStore, run: Run): Promise<WorkflowConclusion> {
  const { steps = [], result } = run.workflowSnapshot ?? {};
  const stepAttempts = run.calls.values().filter((call) => !call.isSuperseded);
  const lastAttempts = [...new Map(stepAttempts.map((call) => [call.stepKey, call])).values()];
  const allSteps = flattenSteps(steps);
  const findStep = ({ stepKey }: RunCall): ActionStep | undefined =>
    allSteps.find(({ step }) => step.id === stepKey?.split('.')[0])?.step as ActionStep | undefined;

  if (!result) {
    const lastAttempt = lastAttempts.findLast(findStep);
    const outcome = lastAttempt && (await readStepOutcome(runs, run, findStep(lastAttempt) as ActionStep, lastAttempt));
    return { ending: SUCCEEDED_OUTCOME, output: outcome?.output ?? null, text: outcome?.text };
  }
  try {
    const scope = await buildWorkflowScope(runs, run, [], [], result);
    const output = renderValue(insertPlaceholders(run, result, scope), scope);
    return { ending: SUCCEEDED_OUTCOME, output, text: typeof output === 'string' ? output : undefined };
  } catch (error) {
    if (!(error instanceof MissingValueError)) throw error;
    // A step with a handled failure has no output to reference, which must not fail the workflow.
    const hasHandledFailure = lastAttempts.some((call) => !hasSucceeded(run, call));
    return {
      ending: hasHandledFailure
        ? SUCCEEDED_OUTCOME
        : createFailedOutcome('invalid_output', `"result": ${error.message}`),
      output: null,
    };
  }
}
