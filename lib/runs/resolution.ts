import { flattenSteps } from '../core/manifest/workflow.ts';
import type { CallResult, Timestamped, WriteResolutionRecord } from './log/records.ts';
import { getRunCall, type Run, type RunCall } from './log/run.ts';

/** Returns the synthetic result of a write whose outcome an operator has confirmed. */
export function createResolvedResult(
  { claim, result }: RunCall,
  resolution: Timestamped<WriteResolutionRecord>,
): CallResult {
  const { succeeded, output, comment, at: resolvedAt } = resolution;
  const confirmationText = `A person confirmed that this write ${succeeded ? 'happened' : 'did not happen'}.`;
  return {
    status: succeeded ? 'ok' : 'error',
    output: output ?? (comment ? `${confirmationText} Their comment: ${comment}` : confirmationText),
    startedAt: result?.startedAt ?? claim?.at ?? resolvedAt,
    durationMs: result?.durationMs ?? 0,
  };
}

/** Applies `resolution` to `run`. A result that the run has already consumed is not replaced. */
export function applyResolution(run: Run, resolution: Timestamped<WriteResolutionRecord>): void {
  const call = getRunCall(run, resolution.callId);
  call.resolution = resolution;
  if (isResultConsumed(run, call)) return;
  const { at: recordedAt, attempt } = call.result ?? { at: resolution.at, attempt: run.attempt };
  call.result = { ...createResolvedResult(call, resolution), at: recordedAt, attempt };
  if (!resolution.succeeded || call.stepKey === undefined) return;

  const stepAttempts = [...run.calls.values()].filter(({ stepKey }) => stepKey === call.stepKey);
  for (const laterAttempt of stepAttempts.slice(stepAttempts.indexOf(call) + 1)) {
    if (laterAttempt.result ? laterAttempt.result.status === 'ok' : laterAttempt.claim) continue;
    laterAttempt.isSuperseded = true;
    if (laterAttempt.result) continue;
    const output = `Not run: a person confirmed that ${call.id} happened.`;
    laterAttempt.result = {
      status: 'cancelled',
      output,
      startedAt: resolution.at,
      durationMs: 0,
      at: resolution.at,
      attempt: run.attempt,
    };
    run.isSuspended = false;
  }
}

/** Whether a model may have received the call's result, or a workflow has handled it as an error. */
function isResultConsumed(run: Run, call: RunCall): boolean {
  if (!call.result) return false;
  if (call.stepKey === undefined) return !run.closed || !run.turns.at(-1)?.calls.includes(call);
  const stepId = call.stepKey.split('.')[0];
  const step = flattenSteps(run.workflowSnapshot?.steps ?? []).find((entry) => entry.step.id === stepId)?.step;
  return step?.kind === 'tool' && step.onError !== 'stop';
}
