import type { TemplateScope } from '../../core/manifest/template.ts';
import type { ActionStep, WorkflowManifest } from '../../core/manifest/workflow.ts';
import { truncateText } from '../../core/util/text.ts';
import {
  type BranchDecision,
  CANCELLED_OUTCOME,
  createFailedOutcome,
  type StepAttemptRecord,
} from '../../runs/log/records.ts';
import { getRunCall, isCallBlocked, isCurrentAttempt, type Run, type RunCall } from '../../runs/log/run.ts';
import { notifyBeforeWait } from '../approvals/notification.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { computeSecondsUntil } from '../lifecycle/state-payload.ts';
import { findDeployedTool, isAuthorizationStale } from '../policy/deployed-tools.ts';
import { isInternalTool } from '../policy/outbound.ts';
import type { Services } from '../services.ts';
import { claimAndRunCall } from '../tool-calls/claim-and-run.ts';
import { reauthorizeCall } from '../tool-calls/reauthorize.ts';
import { createExpiredApprovalRecord } from '../tool-calls/synthetic-results.ts';
import { findUnrecordedBranches } from './branches.ts';
import { advanceChildRun } from './child.ts';
import { planStepAttempt } from './plan-attempt.ts';
import { getStepAttempts, hasSucceeded, readStepOutcome } from './scope.ts';
import type { StepRouting } from './step-payload.ts';

/** A child run's end resumes the parent's execution. Polling is a low-cost fallback for a lost status report. */
const CHILD_POLL_INTERVAL_MS = 6 * 3600_000;

export interface ActionStepContext {
  step: ActionStep;
  key: string;
  branches?: BranchDecision[];
  buildScope(expressionSource: unknown): Promise<TemplateScope>;
  /** Builds the scope from the masked request, for stored and displayed values. */
  buildMaskedScope(expressionSource: unknown): Promise<TemplateScope>;
}

/** Advances an agent or tool step until it ends or must wait. Each step attempt is a call in the workflow's log. */
export async function advanceActionStep(
  services: Services,
  runSnapshot: Run,
  stepContext: ActionStepContext,
): Promise<StepRouting> {
  const { step, key } = stepContext;
  const { attempt } = runSnapshot;
  const { manifest } = await services.getDeployedDefinition<WorkflowManifest>(runSnapshot.created);
  const tool = step.kind === 'tool' ? manifest.tools.find(({ name }) => name === step.tool) : undefined;
  const expressionSource = [
    { ...step, onError: null },
    tool?.fixed,
    tool?.config,
    tool?.approval.message,
    { expression: tool?.approval.unless },
  ];
  const buildStepScope = (): Promise<TemplateScope> => stepContext.buildScope(expressionSource);
  const buildRunnerScope = tool && isInternalTool(tool) ? stepContext.buildMaskedScope : stepContext.buildScope;

  for (let run = runSnapshot; isCurrentAttempt(run, attempt);) {
    const stepAttempts = getStepAttempts(run, key);
    const call = stepAttempts.at(-1);
    if (call && isCallBlocked(run, call) && !call.child && !createExpiredApprovalRecord(call, services.now())) {
      // A loop reaches its wait state only after all of its other items have ended or are blocked.
      if (key !== step.id) await notifyBeforeWait(services, run, [call]);
      return createBlockedRouting(call, services.now());
    }
    if (call && !call.result) {
      run = await executeStepCall(services, run, manifest, call, stepContext, await buildRunnerScope(expressionSource));
      if (isCallBlocked(run, getRunCall(run, call.id)))
        return createBlockedRouting(getRunCall(run, call.id), services.now());
      continue;
    }
    if (call && hasSucceeded(run, call)) return { next: 'done' };

    const nextAttemptPlan =
      (!call || mayRetry(run, step, stepAttempts)) &&
      (await planStepAttempt(services, run, manifest, { ...stepContext, tool, scope: await buildStepScope() }));
    if (!nextAttemptPlan) return routeStepFailure(services, run, stepContext, call as RunCall);
    const retryAtMs = call?.attempt === attempt ? (call.result?.at ?? 0) + step.retry.waitMs : 0;
    if (services.now() < retryAtMs)
      return { next: 'pause', waitSeconds: computeSecondsUntil(retryAtMs, services.now()) };

    const plannedRecord: StepAttemptRecord = {
      type: 'planned',
      callId: call ? `${key}~${stepAttempts.length + 1}` : key,
      stepKey: key,
      ...nextAttemptPlan,
      branches: findUnrecordedBranches(run, stepContext.branches),
    };
    ({ run } = await commitRecord(services, run, (latestRun) =>
      isCurrentAttempt(latestRun, attempt) && !latestRun.calls.has(plannedRecord.callId) ? plannedRecord : undefined,
    ));
  }
  return { next: 'stop' };
}

async function executeStepCall(
  services: Services,
  runSnapshot: Run,
  manifest: WorkflowManifest,
  call: RunCall,
  { step, buildMaskedScope }: ActionStepContext,
  scope: TemplateScope,
): Promise<Run> {
  if (step.kind === 'agent')
    return advanceChildRun(services, runSnapshot, call, step, scope, await buildMaskedScope(step.sessionId));
  const { attempt } = runSnapshot;
  const { run: committedRun } = await commitRecord(services, runSnapshot, (latestRun) =>
    isCurrentAttempt(latestRun, attempt)
      ? createExpiredApprovalRecord(getRunCall(latestRun, call.id), services.now())
      : undefined,
  );
  const tool = findDeployedTool(committedRun, manifest, call);
  const isStale = isAuthorizationStale(getRunCall(committedRun, call.id), tool);
  const maskedScope = isStale ? await buildMaskedScope([tool?.fixed, tool?.config, tool?.approval.message]) : undefined;
  const run = await reauthorizeCall(services, committedRun, manifest, { attempt, callId: call.id, scope, maskedScope });
  return claimAndRunCall(services, run, attempt, call.id, scope);
}

function createBlockedRouting({ id, tool, approval }: RunCall, now: number): StepRouting {
  return {
    next: 'blocked',
    calls: [{ id, tool }],
    waitSeconds: computeSecondsUntil(approval?.expiresAt ?? now + CHILD_POLL_INTERVAL_MS, now),
  };
}

/** Only a call that is known to have failed is retried. A resume retries whichever call stopped the workflow. */
function mayRetry({ attempt }: Run, step: ActionStep, stepAttempts: RunCall[]): boolean {
  const lastAttempt = stepAttempts.at(-1) as RunCall;
  if (lastAttempt.attempt < attempt) {
    const wasInterrupted = lastAttempt.child !== undefined && lastAttempt.result?.attempt === attempt;
    return wasInterrupted || (step.onError === 'stop' && lastAttempt.result?.attempt !== attempt);
  }
  const attemptCount = stepAttempts.filter((call) => call.attempt === attempt).length;
  return lastAttempt.result?.status === 'error' && !lastAttempt.refusal && attemptCount < step.retry.maxTries;
}

async function routeStepFailure(
  { runs }: Services,
  run: Run,
  { step, key }: ActionStepContext,
  call: RunCall,
): Promise<StepRouting> {
  if (step.onError === 'continue') return { next: 'done', branches: [{ stepKey: key, route: 'continue' }] };
  if (step.onError !== 'stop') return { next: 'error', branches: [{ stepKey: key, route: 'steps' }] };
  // A denial is not an error, so it cancels the run and raises no alarm.
  if (call.result?.status === 'denied') return { next: 'stop', ending: CANCELLED_OUTCOME };
  const { error } = await readStepOutcome(runs, run, step, call);
  return {
    next: 'stop',
    ending: createFailedOutcome('step_failed', `Step ${key} failed: ${truncateText(error?.message ?? '', 1000)}`),
  };
}
