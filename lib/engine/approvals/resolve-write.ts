import { toText } from '../../core/util/json.ts';
import { ConflictError } from '../../runs/conflict.ts';
import type { WriteResolutionRecord } from '../../runs/log/records.ts';
import { getRunCall, type Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { CHILD_SEPARATOR } from '../../runs/projections/pending.ts';
import { getEffectiveResult, needsAttention } from '../../runs/projections/result.ts';
import { resumeRun } from '../lifecycle/cancel-and-resume.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { MAX_INLINE_RESULT_CHARS } from '../lifecycle/context-window.ts';
import { InvalidInputError } from '../lifecycle/input.ts';
import type { LifecycleServices } from '../services.ts';

export type WriteResolution = Omit<WriteResolutionRecord, 'type' | 'callId'>;

/**
 * Records whether a write with status `unknown` succeeded. `callId` may name a call of a workflow's child run. If it
 * succeeded, a workflow that failed because of it is resumed.
 */
export async function resolveCall(
  services: LifecycleServices,
  runId: string,
  callId: string,
  resolution: WriteResolution,
): Promise<Run> {
  const { runs } = services;
  const { succeeded, output, by: actor } = resolution;
  if (output !== undefined && !succeeded)
    throw new InvalidInputError('"output" is allowed only if "succeeded" is true.');
  if (toText(output ?? '').length > MAX_INLINE_RESULT_CHARS)
    throw new InvalidInputError(
      `"output" exceeds ${MAX_INLINE_RESULT_CHARS} characters. Include only the fields that later steps read.`,
    );
  const runSnapshot = await runs.read(runId);
  const [stepCallId = '', ...nestedIds] = callId.split(CHILD_SEPARATOR);
  const child = runSnapshot.calls.get(stepCallId)?.child;
  if (child && nestedIds.length > 0) {
    await resolveCall(services, child.runId, nestedIds.join(CHILD_SEPARATOR), resolution);
    return runs.read(runId);
  }

  const previousResolution = runSnapshot.calls.get(callId)?.resolution;
  const stoppedAtMs =
    previousResolution?.succeeded && succeeded && (await findStoppedWorkflow(runs, runSnapshot, callId))?.closed?.at;
  // An earlier request recorded this resolution, and failed before it could resume the workflow.
  const isRetry =
    stoppedAtMs && stoppedAtMs <= previousResolution.at && !isAddingMissingOutput(runSnapshot, callId, resolution);
  const { run } = await commitRecord(services, runSnapshot, (latestRun): WriteResolutionRecord | undefined => {
    if (isRetry) return undefined;
    if (!isAddingMissingOutput(latestRun, callId, resolution)) assertCallResolvable(latestRun, callId, services.now());
    return { type: 'resolved', callId, ...resolution };
  });
  const workflow = await findStoppedWorkflow(runs, run, callId);
  if (!workflow) return run;
  await resumeRun(services, workflow.id, actor).catch((error: unknown) => {
    // A ConflictError means that another request resumed it first.
    if (!(error instanceof ConflictError)) throw error;
  });
  return runs.read(runId);
}

/** Returns the failed workflow that can be resumed, now that the call `callId` of `run` is resolved as succeeded. */
async function findStoppedWorkflow(runs: RunStore, run: Run, callId: string): Promise<Run | undefined> {
  if (getRunCall(run, callId).result?.status !== 'ok') return undefined;
  const workflow = run.created.parent ? await runs.find(run.created.parent.runId) : run;
  return workflow?.closed?.ending.error?.code === 'step_failed' && !needsAttention(workflow) ? workflow : undefined;
}

/** Whether the resolution only adds an `output` to a previous one. A later step may have failed without it. */
function isAddingMissingOutput(
  { calls, closed: closedRecord }: Run,
  callId: string,
  { output }: WriteResolution,
): boolean {
  const previousResolution = calls.get(callId)?.resolution;
  const isOutputMissing = previousResolution?.succeeded === true && previousResolution.output === undefined;
  return isOutputMissing && output !== undefined && closedRecord?.ending.error?.code === 'step_failed';
}

function assertCallResolvable(run: Run, callId: string, now: number): void {
  const call = run.calls.get(callId);
  if (!call) throw new ConflictError(`Run ${run.id} has no call ${callId}.`);
  const { resolution, claim, result } = call;
  if (resolution) {
    const outcome = resolution.succeeded ? 'succeeded' : 'failed';
    throw new ConflictError(`Call ${callId} is already resolved: ${resolution.by} recorded that it ${outcome}.`);
  }
  const status = getEffectiveResult(run, call)?.status ?? 'not finished';
  if (status !== 'unknown')
    throw new ConflictError(`Call ${callId} is ${status}. Only an unknown write can be resolved.`);
  if (!result && claim && now < claim.deadline)
    throw new ConflictError(
      `Call ${callId} cannot be resolved until its claim expires at ${new Date(claim.deadline).toISOString()}: it may still record a result.`,
    );
}
