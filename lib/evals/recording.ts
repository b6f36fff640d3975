import type { Result } from '../client/index.ts';
import { QUERY_ARGUMENT } from '../core/manifest/result-query.ts';
import { replaceMasksWithText } from '../core/masking/masks.ts';
import { isObject, type Json, parseJson, stringifyJson, toText } from '../core/util/json.ts';
import { MODEL_MESSAGES } from '../engine/model-messages.ts';
import type { RunStatus } from '../runs/log/records.ts';
import type { CallTrace, RunResult, StepTrace } from '../runs/projections/result.ts';
import type { ScriptedError, ScriptedReply } from '../testing/index.ts';
import type { ApprovalStub, Expectation, RecordedRun, TestCase, ToolStub } from './schema.ts';

const STUB_DECISIONS = { approved: 'approve', denied: 'deny', expired: 'expire' } as const;
const MODEL_ERRORS: ScriptedError[] = ['throttled', 'unavailable', 'auth', 'access', 'quota', 'context_full'];
const COMPACTION_TRIGGER: ScriptedReply = { error: 'context_full', times: 1 };
const UNREPLAYABLE_ERRORS = [
  'interrupted',
  'internal',
  'session_busy',
  'agent_removed',
  'mode_changed',
  'malformed_reply',
];
const SINGLE_WORD_PATTERN = /^[\w.:/-]{1,40}$/;

export function listCallTraces({ steps }: RunResult): CallTrace[] {
  return steps.flatMap(({ toolCalls }) => toolCalls);
}

/** Whether the run has not ended, or has a stop reason or error that no reply or tool result can reproduce. */
export function wasStoppedExternally(result: RunResult): boolean {
  const { status, stopReason, error, steps } = result;
  // With no steps, `tool_failed` means that an MCP server's tools could not be listed.
  if (error) return UNREPLAYABLE_ERRORS.includes(error.code) || (error.code === 'tool_failed' && steps.length === 0);
  return (
    status !== 'waiting' && !wasEndedByDenial(result) && [null, 'cancelled', 'timeout', 'budget'].includes(stopReason)
  );
}

function wasEndedByDenial(result: RunResult): boolean {
  return (
    result.kind === 'workflow' && result.status === 'cancelled' && listCallTraces(result).at(-1)?.status === 'denied'
  );
}

/**
 * Lists the calls that a replay repeats. For a workflow step, these are the step attempts in its last run attempt,
 * since a replay is never resumed. A step attempt during which the workflow was stopped counts as cancelled.
 */
export function listReplayedCalls(result: RunResult): CallTrace[] {
  if (result.kind === 'agent') return listCallTraces(result);
  const stoppedAt = wasStoppedExternally(result) && result.endedAt ? Date.parse(result.endedAt) : Infinity;
  const lastAttempts = new Map(result.steps.map(({ id, attempt }) => [id, attempt]));
  return result.steps
    .flatMap(({ id, attempt, toolCalls }) => (attempt === lastAttempts.get(id) ? toolCalls.slice(0, 1) : []))
    .filter(({ runId }) => !runId)
    .map((call) =>
      Date.parse(call.startedAt ?? '') + (call.durationMs ?? 0) >= stoppedAt ? { ...call, status: 'cancelled' } : call,
    );
}

export function toRecordedRun(result: Result, input: Json | undefined): RecordedRun {
  const { agent, steps, error, timeline = [] } = result;
  // In a replay, a reply with no calls would end the run or wait for a message, though the original called the model
  // again.
  const wasDiscarded = ({ purpose, toolCalls }: StepTrace, index: number): boolean => {
    const nextStep = steps[index + 1];
    const wasModelCalledAgain = nextStep
      ? nextStep.purpose === 'step' && nextStep.message === undefined
      : error?.code === 'malformed_reply';
    return purpose === 'step' && toolCalls.length === 0 && wasModelCalledAgain;
  };
  // A compaction can add a tool and allows a read to be repeated, so a replay must compact before the same step.
  const followsCompaction = ({ step }: StepTrace): boolean =>
    timeline.some((entry) => entry.type === 'compaction' && entry.afterStep > 0 && entry.afterStep === step - 1);
  const replies = steps
    .filter((step, index) => step.purpose !== 'prefetch' && !wasDiscarded(step, index))
    .flatMap((step) => [...(followsCompaction(step) ? [COMPACTION_TRIGGER] : []), toScriptedReply(step, result)]);
  const modelError = MODEL_ERRORS.find((kind) => error?.code.replace(/^model_/, '') === kind);
  return {
    agent,
    input,
    replies: modelError ? [...replies, { error: modelError }] : replies,
  };
}

/** A run result has no stop reason per reply, so `stop` is inferred from the call outputs and the run's outcome. */
function toScriptedReply(step: StepTrace, { steps, stopReason, error }: RunResult): ScriptedReply {
  const { text, toolCalls, purpose } = step;
  const isLastReply = step === steps.findLast((otherStep) => otherStep.purpose !== 'format');
  const wasTruncated =
    toolCalls.some(({ output }) => output === MODEL_MESSAGES.truncatedReply) ||
    (isLastReply && purpose === 'step' && stopReason === 'truncated');
  return {
    text: text || undefined,
    calls: toolCalls.length > 0 ? toolCalls.map(toScriptedCall) : undefined,
    stop: isLastReply && error?.code === 'refused' ? 'refused' : wasTruncated ? 'truncated' : undefined,
  };
}

/**
 * A call that was not rejected had a real value where its trace has a mask. Masks are replaced so that the replay
 * accepts it too.
 */
function toScriptedCall({ tool, input: args, query, status, durationMs }: CallTrace): { tool: string; input: Json } {
  const input = query !== undefined && isObject(args) ? { ...args, [QUERY_ARGUMENT]: query } : args;
  const wasRejected = status === 'error' && durationMs === 0;
  return { tool, input: wasRejected ? input : parseJson(replaceMasksWithText(stringifyJson(input))) };
}

export function toToolStub({ input, output, status, responseMetadata }: CallTrace): ToolStub | undefined {
  if (!isObject(input)) return undefined;
  if (status === 'ok') return { args: input, output, responseMetadata };
  if (status === 'error') return { args: input, error: toText(output) };
  return status === 'unknown' ? { args: input, unknown: 'No result was recorded.' } : undefined;
}

export function toApprovalStub({ approval }: CallTrace): ApprovalStub | undefined {
  if (!approval?.decision) return undefined;
  return { args: approval.input, decision: STUB_DECISIONS[approval.decision], comment: approval.comment };
}

/**
 * A replay must produce the same answer and calls. A live model must match only the status and the categorical
 * fields.
 */
export function buildExpectations(
  result: RunResult,
  allResults: RunResult[],
): Pick<TestCase, 'expect' | 'expectScripted'> {
  const { status, output, text, toolsUsed } = result;
  const calledToolNames = [...new Set([...toolsUsed, ...allResults.flatMap((runResult) => runResult.toolsUsed)])];
  const callExpectation: Expectation = { called: calledToolNames.length > 0 ? calledToolNames : undefined };
  if (status === 'waiting') return { expect: { status }, expectScripted: callExpectation };
  if (allResults.some(wasStoppedExternally)) {
    // A replay is cancelled where its recording ends, unless it first waits or reaches the same limit.
    const replayStatuses = listStatuses('cancelled', allResults.some(mayHaveWaited) && 'waiting', status);
    return {
      expect: buildLiveExpectation(result, ['cancelled', 'incomplete']),
      expectScripted: { status: replayStatuses, ...callExpectation },
    };
  }
  const answer = output !== null ? { output } : text ? { text } : {};
  if (status === 'succeeded' || wasEndedByDenial(result))
    return {
      expect: { status: listStatuses(status), output: extractCategoricalFields(output) },
      expectScripted: { ...answer, ...callExpectation },
    };
  return {
    expect: buildLiveExpectation(result),
    expectScripted: { status: listStatuses(status), ...answer, ...callExpectation },
  };
}

/** A live run may have the recorded status, `waiting` or `succeeded`, but must not fail with another error code. */
function buildLiveExpectation({ status, error }: RunResult, otherStatuses: RunStatus[] = []): Expectation {
  return {
    status: listStatuses(status, ...otherStatuses, 'waiting', 'succeeded'),
    that: error ? `status != 'failed' || error.code == '${error.code}'` : undefined,
  };
}

/** Omits `queued` and `running`, since no case ends with those statuses. */
function listStatuses(...statuses: (RunStatus | false)[]): Expectation['status'] {
  const distinctStatuses = [...new Set(statuses)].filter(
    (status) => status !== false && status !== 'queued' && status !== 'running',
  );
  return distinctStatuses.length === 1 ? distinctStatuses[0] : distinctStatuses;
}

/** Whether the run may have been waiting for a decision or a message when it was stopped. */
function mayHaveWaited(result: RunResult): boolean {
  const lastStep = result.steps.findLast(({ purpose }) => purpose !== 'format');
  const hasAnswered = lastStep?.purpose === 'step' && lastStep.toolCalls.length === 0;
  return (
    listCallTraces(result).some(({ approval }) => approval?.decision === null) ||
    (wasStoppedExternally(result) && hasAnswered)
  );
}

/** Returns the boolean and single-word fields of `output`, such as a verdict. Prose and scores vary between models. */
function extractCategoricalFields(output: Json): Json | undefined {
  const fields = Object.entries(isObject(output) ? output : {}).filter(
    ([, value]) => typeof value === 'boolean' || (typeof value === 'string' && SINGLE_WORD_PATTERN.test(value)),
  );
  return fields.length > 0 ? Object.fromEntries(fields) : undefined;
}
