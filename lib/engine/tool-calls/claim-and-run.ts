import type { TemplateScope } from '../../core/manifest/template.ts';
import { isSkippedInDryRun, type Tool } from '../../core/manifest/tool.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { reserveDailyCost } from '../../runs/daily-cost.ts';
import type { CallResultRecord, CallStatus, RunLogEntry } from '../../runs/log/records.ts';
import {
  getRunCall,
  isAwaitingDecision,
  isCurrentAttempt,
  type Run,
  type RunCall,
  toTemplateScope,
} from '../../runs/log/run.ts';
import { notifySiblingApprovers } from '../approvals/notification.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { getRemainingRunMs, isCostLimitReached } from '../lifecycle/limits.ts';
import { RetryableError } from '../lifecycle/retryable-error.ts';
import type { RunAttemptRef } from '../lifecycle/state-payload.ts';
import { computeClaimDeadline } from '../lifecycle/timeouts.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { findDeployedTool, isAuthorizationStale } from '../policy/deployed-tools.ts';
import { isExternalTool } from '../policy/url-sources.ts';
import { computeWriteTarget } from '../policy/write-identity.ts';
import type { Services } from '../services.ts';
import { executeToolCall } from './execute.ts';
import { buildResultOutput } from './result-output.ts';
import { createExpiredClaimResult, createSyntheticResult } from './synthetic-results.ts';

/** The runners that make a model call on every invocation. */
const MODEL_RUNNERS = ['llm', 'image'];

export interface CallEvent extends RunAttemptRef {
  call: { id: string };
}

/** The Tool state's output. It appears only in the execution history, because the state machine discards it. */
export interface CallReport {
  id: string;
  tool: string;
  status: CallStatus | 'not run';
}

/** Runs one tool call of an agent. Its authorization is read from the run log, never from the state payload. */
export async function handleToolState(
  services: Services,
  { runId, attempt, call: { id } }: CallEvent,
): Promise<CallReport> {
  const runSnapshot = await services.runs.read(runId);
  const notifying = notifySiblingApprovers(services, runSnapshot, id);
  const run = await claimAndRunCall(services, runSnapshot, attempt, id, toTemplateScope(runSnapshot.created)).finally(
    () => notifying,
  );
  const { tool, result } = getRunCall(run, id);
  return { id, tool, status: result?.status ?? 'not run' };
}

/**
 * Runs the call `id` of an agent or a workflow if it is runnable, and records its result. A write is first claimed in
 * the run log, so that only one invocation executes it.
 */
export async function claimAndRunCall(
  services: Services,
  runSnapshot: Run,
  attempt: number,
  id: string,
  scope: TemplateScope,
  commitResultRecord: typeof commitRecord = commitRecord,
): Promise<Run> {
  const { runs } = services;
  const deployedDefinition = await services.getDeployedDefinition<Manifest>(runSnapshot.created);
  const { manifest } = deployedDefinition;
  const tool = findDeployedTool(runSnapshot, manifest, getRunCall(runSnapshot, id));
  const isRunnable = (run: Run): boolean => {
    const call = getRunCall(run, id);
    // If the authorization is stale, the calling state reauthorizes the call.
    return (
      isCurrentAttempt(run, attempt) && !call.result && !isAwaitingDecision(call) && !isAuthorizationStale(call, tool)
    );
  };

  const isDailyLimitReached =
    manifest.kind === 'agent' &&
    tool !== undefined &&
    MODEL_RUNNERS.includes(tool.runner) &&
    // A prefetched call precedes the first model call, which checks the daily limits for all later calls.
    runSnapshot.turns.length === 0 &&
    isRunnable(runSnapshot) &&
    !(await reserveDailyCost(services.table, runSnapshot, 0, manifest.limits, services.now()));
  const { run } = await runs.append(runSnapshot, (latestRun) =>
    isRunnable(latestRun)
      ? createWriteClaimOrSkipResult(latestRun, tool, getRunCall(latestRun, id), services.now(), isDailyLimitReached)
      : undefined,
  );
  if (!tool || !isRunnable(run)) return run;

  const toolContext = { services, deployedDefinition, run, tool, scope };
  const outcome = await executeToolCall(toolContext, getRunCall(run, id)).catch(async (error: unknown) => {
    if (error instanceof RetryableError && tool.effect === 'write')
      await runs.append(run, () => ({ type: 'released', callId: id }));
    throw error;
  });
  const resultRecord: CallResultRecord = {
    type: 'finished',
    callId: id,
    ...outcome,
    ...(isExternalTool(tool) && { isExternal: true }),
    ...(await buildResultOutput(toolContext, id, outcome)),
  };
  // The result of a write is recorded even if its attempt has ended, because the write was executed.
  const commitResult = await commitResultRecord(services, run, (latestRun) => {
    if (!getRunCall(latestRun, id).result && (tool.effect === 'write' || isCurrentAttempt(latestRun, attempt)))
      return resultRecord;
    return outcome.usage && { type: 'charged', usage: outcome.usage };
  });
  const { status, durationMs } = outcome;
  services.log('tool finished', { runId: run.id, callId: id, tool: tool.name, status, durationMs });
  return commitResult.run;
}

/**
 * Returns the `claimed` record if `call` is a write, a synthetic result if `call` must not run, and undefined if it is
 * a read. Throws `WriteInProgress` if `call` already has an unexpired claim.
 */
function createWriteClaimOrSkipResult(
  run: Run,
  tool: Tool | undefined,
  call: RunCall,
  now: number,
  isDailyLimitReached: boolean,
): RunLogEntry | undefined {
  if (call.claim) {
    const expiredClaimResult = createExpiredClaimResult(call, now);
    if (expiredClaimResult) return expiredClaimResult;
    throw new RetryableError('WriteInProgress', `${call.tool} has an unexpired claim and no recorded result yet.`);
  }
  if (!tool) return createSyntheticResult(call, 'error', MODEL_MESSAGES.toolChanged, now);
  if (getRemainingRunMs(run, now) <= 0) return createSyntheticResult(call, 'cancelled', MODEL_MESSAGES.timedOut, now);
  if (isDailyLimitReached || (MODEL_RUNNERS.includes(tool.runner) && isCostLimitReached(run))) {
    return createSyntheticResult(call, 'cancelled', MODEL_MESSAGES.costLimitReached, now);
  }
  if (tool.effect === 'read') return undefined;
  if (run.created.dryRun && isSkippedInDryRun(tool))
    return { ...createSyntheticResult(call, 'cancelled', MODEL_MESSAGES.dryRun, now), dryRun: 'recorded' };
  const deadline = computeClaimDeadline(now, tool.timeoutMs);
  return { type: 'claimed', callId: call.id, deadline, target: computeWriteTarget(tool) };
}
