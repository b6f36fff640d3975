import type { RunLogEntry } from '../../runs/log/records.ts';
import {
  isAwaitingDecision,
  isCurrentAttempt,
  isWaitingForSession,
  isWaitingForSlot,
  listOpenCalls,
  type Run,
  type RunCall,
  toTemplateScope,
} from '../../runs/log/run.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { buildExecutionOutput, type ExecutionOutput } from '../lifecycle/execution-output.ts';
import {
  computeSecondsUntil,
  createStatePayload,
  type RunAttemptRef,
  SLOT_WAIT_FIELDS,
  type StatePayload,
} from '../lifecycle/state-payload.ts';
import { isFormat1Fingerprint } from '../policy/tool-fingerprint.ts';
import type { Services } from '../services.ts';
import {
  createExpiredApprovalRecord,
  createExpiredClaimResult,
  createInvocationFailureResult,
} from '../tool-calls/synthetic-results.ts';
import { callModel } from './call-model.ts';
import { tryCloseAnsweredRun } from './finalize.ts';
import { decideNextAction, type NextAction } from './next-action.ts';

/**
 * The execution's output, for a run that has succeeded. A state machine of an earlier release routes
 * `done` to its Format state, which needs `attempt`.
 */
type SuccessPayload = ExecutionOutput & RunAttemptRef & { next: 'done' };

/** Handles the `Think` state: resolves abandoned calls, calls the model at most once, and selects the next state. */
export async function handleModelStep(
  services: Services,
  payload: StatePayload,
): Promise<StatePayload | SuccessPayload> {
  if (payload.ending || payload.next === 'queued') return payload;
  const { runs } = services;
  const { attempt } = payload;
  let run = await resolveAbandonedCalls(services, await runs.read(payload.runId), payload);
  if (!isCurrentAttempt(run, attempt)) return routeEndedAttempt(services, run, attempt);
  if (isWaitingForSession(run) || isWaitingForSlot(run))
    return createStatePayload(run, attempt, { next: 'wait', ...SLOT_WAIT_FIELDS });
  // The Start state recorded no agent snapshot, because the run was waiting for its session.
  if (!run.agentSnapshot) return createStatePayload(run, attempt, { next: 'start' });

  const deployedDefinition = await services.getDeployedDefinition(run.created);
  let action = decideNextAction(run, deployedDefinition.manifest, services.now());
  if (action.kind === 'callModel') {
    const modelCall = await callModel(services, deployedDefinition, run, action);
    run = modelCall.run;
    if (!isCurrentAttempt(run, attempt)) return routeEndedAttempt(services, run, attempt);
    action = modelCall.outcome
      ? { kind: 'end', outcome: modelCall.outcome }
      : decideNextAction(run, deployedDefinition.manifest, services.now());
  }
  // Closing the run here saves two state transitions and an invocation.
  if (action.kind === 'end' && action.outcome.status === 'succeeded') {
    const closedRun = await tryCloseAnsweredRun(services, run);
    if (closedRun) return routeEndedAttempt(services, closedRun, attempt);
  }
  return createStatePayload(run, attempt, toPayloadRouting(action, services.now()));
}

/** Skips the Format state if the attempt succeeded, unless that state must save the run in long-term memory. */
async function routeEndedAttempt(
  services: Services,
  run: Run,
  attempt: number,
): Promise<StatePayload | SuccessPayload> {
  const output = buildExecutionOutput(run, attempt);
  const isDone = output.outcome === 'done' && !(await services.getDeployedDefinition(run.created)).manifest.longTerm;
  return isDone ? { ...output, attempt, next: 'done' } : createStatePayload(run, attempt, { next: 'format' });
}

function toPayloadRouting(action: NextAction, now: number): Pick<StatePayload, 'next'> & Partial<StatePayload> {
  if (action.kind === 'callModel') return { next: 'think' };
  if (action.kind === 'end') return { next: 'format', ending: action.outcome };
  if (action.kind === 'waitForMessage')
    return { next: 'listen', calls: [], waitSeconds: computeSecondsUntil(action.deadline, now) };
  const calls = action.calls.map(({ id, tool }) => ({ id, tool }));
  // A single call skips the Map, which saves a state transition.
  if (action.kind === 'runCalls') return { next: calls.length === 1 ? 'tool' : 'tools', calls };
  const earliestExpiryMs = Math.min(...action.calls.map((call) => call.approval?.expiresAt ?? Infinity));
  return { next: 'wait', calls, waitSeconds: computeSecondsUntil(earliestExpiryMs, now) };
}

/** Records a synthetic result for each abandoned call, and reauthorizes calls whose authorization is stale. */
async function resolveAbandonedCalls(services: Services, runSnapshot: Run, payload: StatePayload): Promise<Run> {
  const dispatchedCallIds = new Set(payload.next === 'wait' ? [] : payload.calls?.map(({ id }) => id));
  const reauthorizedRun = await reauthorizeOpenCalls(services, runSnapshot, payload.attempt);
  // The Tool state deliberately skips a call with a stale authorization, so that is not an invocation failure.
  for (const record of reauthorizedRun.records.slice(runSnapshot.records.length))
    if (record.type === 'rescreened') dispatchedCallIds.delete(record.callId);
  const createResolutionRecord = (call: RunCall): RunLogEntry | undefined => {
    const now = services.now();
    if (isAwaitingDecision(call)) return createExpiredApprovalRecord(call, now);
    if (call.claim) return createExpiredClaimResult(call, now);
    return dispatchedCallIds.has(call.id) ? createInvocationFailureResult(call, now) : undefined;
  };
  const findNextResolutionRecord = (run: Run): RunLogEntry | undefined =>
    isCurrentAttempt(run, payload.attempt) ? listOpenCalls(run).map(createResolutionRecord).find(Boolean) : undefined;

  let commitResult = { run: reauthorizedRun, isAppended: true };
  while (commitResult.isAppended)
    commitResult = await commitRecord(services, commitResult.run, findNextResolutionRecord);
  return commitResult.run;
}

async function reauthorizeOpenCalls(services: Services, runSnapshot: Run, attempt: number): Promise<Run> {
  const { agentSnapshot, created, closed: closedRecord } = runSnapshot;
  // This is checked first, because reauthorization imports the schema validator, which would slow each cold start.
  const mayBeStale =
    agentSnapshot?.tools.some(({ fingerprint }) => isFormat1Fingerprint(fingerprint)) ||
    listOpenCalls(runSnapshot).some(({ laterWrites }) => laterWrites);
  if (closedRecord || !mayBeStale) return runSnapshot;
  const [{ reauthorizeCall }, { manifest }] = await Promise.all([
    import('../tool-calls/reauthorize.ts'),
    services.getDeployedDefinition(created),
  ]);
  let run = runSnapshot;
  for (const { id } of listOpenCalls(runSnapshot))
    run = await reauthorizeCall(services, run, manifest, { attempt, callId: id, scope: toTemplateScope(created) });
  return run;
}
