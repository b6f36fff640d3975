import type { TemplateScope } from '../../core/manifest/template.ts';
import type { AgentStep } from '../../core/manifest/workflow.ts';
import { MissingValueError, renderValue } from '../../core/templates/render.ts';
import { isObject, type Json, toText } from '../../core/util/json.ts';
import { ConflictError } from '../../runs/conflict.ts';
import { renderKey, toTextTemplate } from '../../runs/key-parts.ts';
import type { CallResultRecord } from '../../runs/log/records.ts';
import { getRunCall, getUniqueId, isCurrentAttempt, type Run, type RunCall } from '../../runs/log/run.ts';
import { getMaskedRun, getMasker, getUnmaskedRun } from '../../runs/masking/views.ts';
import { getLatestAnswerText } from '../../runs/projections/answer-text.ts';
import { isResumable, resumeRun } from '../lifecycle/cancel-and-resume.ts';
import { reportStatusToParent } from '../lifecycle/child-runs.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { InvalidInputError } from '../lifecycle/input.ts';
import { readTenancy } from '../lifecycle/run-keys.ts';
import { computeRunId, submitRun } from '../lifecycle/submit.ts';
import { renderMaskedView } from '../policy/masked-rendering.ts';
import { collectWorkflowWrites } from '../policy/unknown-writes.ts';
import type { Services } from '../services.ts';
import { offloadLargeResult } from '../tool-calls/result-output.ts';
import { createSyntheticResult } from '../tool-calls/synthetic-results.ts';

type ChildRunRef = NonNullable<RunCall['child']>;

/**
 * Selects the child run for an agent step's next attempt. Resuming the last run preserves its completed writes. A new
 * run would repeat them, so one is started only if the last run claimed no write.
 */
export async function selectNextChildRun(
  { runs }: Services,
  parent: Run,
  step: AgentStep,
  key: string,
  stepAttempts: RunCall[],
): Promise<ChildRunRef | undefined> {
  const lastRunId = stepAttempts.findLast((call) => call.child)?.child?.runId;
  const lastRun = lastRunId ? await runs.find(lastRunId) : undefined;
  const newRunRef = {
    runId: computeRunId(getUniqueId(parent), step.agent, `${key} ${stepAttempts.length}`),
    attempt: 1,
  };
  if (!lastRun?.agentSnapshot) return newRunRef;
  if (isResumable(lastRun)) return { runId: lastRun.id, attempt: lastRun.attempt + 1 };
  // An operator has already resumed it, so the step adopts that attempt.
  if (!lastRun.closed || lastRun.status === 'succeeded') return { runId: lastRun.id, attempt: lastRun.attempt };
  return [...lastRun.calls.values()].some((call) => call.claim) ? undefined : newRunRef;
}

/** Ensures that the child run of `call` has started, and records its result once it has ended. Returns the parent. */
export async function advanceChildRun(
  services: Services,
  runSnapshot: Run,
  call: RunCall,
  step: AgentStep,
  scope: TemplateScope,
  maskedScope: TemplateScope,
): Promise<Run> {
  const recordResult = async (run: Run, resultRecord: CallResultRecord): Promise<Run> => {
    const needsResult = (latestRun: Run): boolean =>
      isCurrentAttempt(latestRun, runSnapshot.attempt) && !getRunCall(latestRun, call.id).result;
    return (await commitRecord(services, run, (latestRun) => (needsResult(latestRun) ? resultRecord : undefined))).run;
  };
  let child: Run;
  try {
    child = await ensureChildRunStarted(services, runSnapshot, call, step, scope, maskedScope);
  } catch (error) {
    if (!(error instanceof ConflictError || error instanceof MissingValueError || error instanceof InvalidInputError))
      throw error;
    return recordResult(runSnapshot, createSyntheticResult(call, 'error', error.message, services.now()));
  }
  const parent = (await reportStatusToParent(services, child, runSnapshot.id)) ?? runSnapshot;
  if (!child.closed) return parent;

  const { ending: outcome, output, at: closedAtMs } = child.closed;
  const { status, stopReason } = outcome;
  const error =
    status === 'succeeded'
      ? null
      : (outcome.error ?? { code: stopReason, message: `${step.agent} is ${status} (${stopReason}).` });
  const stepResult = { text: getLatestAnswerText(child), output, error: error && { ...error } };
  return recordResult(parent, {
    type: 'finished',
    callId: call.id,
    status: status === 'succeeded' ? 'ok' : status === 'cancelled' ? 'cancelled' : 'error',
    ...(await offloadLargeResult(services.runs, parent, call.id, stepResult)),
    startedAt: child.attemptStartedAt,
    durationMs: closedAtMs - child.attemptStartedAt,
  });
}

async function ensureChildRunStarted(
  services: Services,
  parent: Run,
  call: RunCall,
  step: AgentStep,
  scope: TemplateScope,
  maskedScope: TemplateScope,
): Promise<Run> {
  const { runId, attempt } = call.child as ChildRunRef;
  const existingRun = await services.runs.find(runId);
  if (existingRun && existingRun.attempt < attempt) {
    return resumeRun(services, runId, 'its workflow').catch(async (error: unknown) => {
      // Another delivery of this state may have resumed it first.
      const latestRun = await services.runs.read(runId);
      if (latestRun.attempt < attempt) throw error;
      return latestRun;
    });
  }
  if (existingRun && existingRun.status !== 'queued') return existingRun;

  const unmaskedParent = getUnmaskedRun(parent);
  const {
    agent: workflow,
    origin,
    caller,
    context,
    alert,
    incident,
    dryRun,
    stream,
    sessionId,
    attachments,
    lineage,
  } = unmaskedParent.created;
  const fileIds = step.attachments && [renderValue(step.attachments, scope) ?? []].flat().map(toFileId);
  const childSessionId = step.sessionId ? renderKey(toTextTemplate(step.sessionId), scope) : sessionId;
  const maskedSessionId =
    step.sessionId && childSessionId && parent.views
      ? toText(renderMaskedView(renderValue, step.sessionId, childSessionId, maskedScope))
      : parent.views && parent.created.sessionId;
  const { redact, values } = getMasker(parent);
  return submitRun(services, await services.getDeployedDefinition({ agent: step.agent, origin }), {
    id: runId,
    parent: { runId: parent.id, workflow },
    step: { id: step.id, isInLoop: call.stepKey !== step.id },
    input: getRunCall(unmaskedParent, call.id).input,
    sessionId: childSessionId,
    inheritedMasking: {
      redact,
      values,
      input: call.input,
      alert: getMaskedRun(parent).created.alert,
      sessionId: maskedSessionId,
    },
    unknownWrites: await collectWorkflowWrites(services.runs, parent),
    readsSharedFeedback: parent.created.readsSharedFeedback,
    inheritedTenancy: await readTenancy(services, parent),
    attachments: fileIds ?? attachments,
    ...{ caller, context, alert, incident, dryRun, stream, lineage },
  });
}

function toFileId(reference: Json): string {
  return toText(isObject(reference) ? (reference.file ?? null) : reference);
}
