import { stringifyJson } from '../core/util/json.ts';
import { countRepeats } from '../runs/alerts.ts';
import { listValidLabels } from '../runs/feedback/valid-labels.ts';
import type { PendingRequest } from '../runs/log/records.ts';
import type { Run } from '../runs/log/run.ts';
import { getLastEventId } from '../runs/projections/feedback.ts';
import { buildRunResult, type CallTrace, type StepTrace } from '../runs/projections/result.ts';
import { canReadCalls, canReviewRuns, findControlRestriction, isOperator } from './access.ts';
import { MAX_RESULT_BYTES } from './contract/limits.ts';
import type { Result, RunEvent } from './contract/types.ts';
import type { RequestContext } from './options.ts';
import { buildRunHistory, omitHistoryDetails } from './run-history.ts';
import { readRunOwner } from './tenancy.ts';

/**
 * Call arguments, call results and error messages may contain `fixed` values and other users' data. A caller
 * without `canReadCalls` gets only the agent's text, the names of the called tools, and each call's status.
 */
export async function buildVisibleResult(requestContext: RequestContext, run: Run): Promise<Result> {
  const { identity, services, getCatalog, getExecutionArn } = requestContext;
  const { tenant } = await readRunOwner(requestContext, run);
  const repeatCount = run.created.alert && (await countRepeats(services.table, run));
  const result: Result = {
    ...buildRunResult(run),
    ...buildRunHistory(run),
    tenant,
    repeats: repeatCount,
    controlRestriction: findControlRestriction(identity, run),
    lastEventId: getLastEventId(run),
    validLabels: listValidLabels(run, getCatalog().get(run.created.agent)?.manifest),
  };
  if (!canReviewRuns(identity))
    result.feedback &&= result.feedback.map(({ label, deniedTool, at }) => ({ label, deniedTool, at }));
  if (run.earlierRunIds.length > 0) result.earlierRunIds = run.earlierRunIds;
  if (isOperator(identity)) result.executionArn = getExecutionArn?.(run);
  if (!canReadCalls(identity, run)) {
    const error = result.error && {
      ...result.error,
      message: 'The run failed. An operator can read the error message.',
    };
    return {
      ...result,
      ...omitHistoryDetails(result),
      steps: result.steps.map(omitStepDetails),
      pending: result.pending.map(omitPendingDetails),
      error,
    };
  }
  const isWithinLimit = Buffer.byteLength(stringifyJson(result)) <= MAX_RESULT_BYTES;
  return isWithinLimit ? result : { ...result, steps: result.steps.map(omitStepDetails), trimmed: true };
}

/** Returns `result` without its alert, answer and trace, for an approver who labels a run that it may not read. */
export function omitRunContent({ alert: _alert, sources: _sources, ...result }: Result): Result {
  const history = { timeline: undefined, failedCalls: undefined, outline: undefined };
  return { ...result, ...history, text: '', output: null, toolsUsed: [], steps: [], pending: [] };
}

export function toVisibleEvent({ identity }: RequestContext, run: Run, event: RunEvent): RunEvent {
  if (event.event === 'text' || canReadCalls(identity, run)) return event;
  switch (event.event) {
    case 'step':
      return { ...event, data: omitStepDetails(event.data) };
    case 'tool':
      return { ...event, data: omitCallDetails(event.data) };
    case 'compaction':
      return { ...event, data: { ...event.data, summary: undefined } };
    case 'waiting':
      return { ...event, data: { ...event.data, pending: event.data.pending.map(omitPendingDetails) } };
    default:
      return event;
  }
}

function omitStepDetails(step: StepTrace): StepTrace {
  // The text of a prefetch quotes the definition's references.
  const text = step.purpose === 'prefetch' ? '' : step.text;
  return { ...step, text, toolCalls: step.toolCalls.map(omitCallDetails) };
}

function omitCallDetails({
  id,
  tool,
  status,
  startedAt,
  durationMs,
  runId,
  usage,
  approval,
  resolution,
}: CallTrace): CallTrace {
  const visibleApproval = approval && { input: {}, decision: approval.decision, at: approval.at };
  const visibleResolution = resolution && { succeeded: resolution.succeeded, at: resolution.at };
  return {
    id,
    tool,
    input: {},
    output: null,
    status,
    startedAt,
    durationMs,
    runId,
    usage,
    approval: visibleApproval,
    resolution: visibleResolution,
  };
}

const HIDDEN_ARGUMENTS_REASON =
  'The arguments of this call are omitted: reading them requires the approve or operate permission.';

function omitPendingDetails({
  references: _references,
  message: _message,
  ...pending
}: PendingRequest): PendingRequest {
  return pending.kind === 'approval' ? { ...pending, input: {}, reason: HIDDEN_ARGUMENTS_REASON } : pending;
}
