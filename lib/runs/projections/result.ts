import { splitQuery } from '../../core/manifest/result-query.ts';
import type { Alert } from '../../core/manifest/trigger.ts';
import { getMessageText } from '../../core/messages/messages.ts';
import { NO_USAGE, type Usage } from '../../core/messages/usage.ts';
import { type Json, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import type {
  ApprovalDecisionRecord,
  CallResult,
  CallStatus,
  DryRunEffect,
  PassageSource,
  PendingRequest,
  RunError,
  RunOutcome,
  RunStatus,
  SkippedTool,
  StoredResult,
} from '../log/records.ts';
import {
  findChildStatus,
  getArguments,
  isAwaitingDecision,
  listPrefetchedCalls,
  type Run,
  type RunCall,
  type RunTurn,
} from '../log/run.ts';
import { describeNotificationErrors } from '../log/slack-messages.ts';
import { createResolvedResult } from '../resolution.ts';
import { getLatestAnswerText } from './answer-text.ts';
import { findDryRunEffect } from './dry-run.ts';
import { type Feedback, findLabel, listFeedback } from './feedback.ts';
import { CHILD_SEPARATOR, listPendingRequests } from './pending.ts';
import { explainNotReused, findReusedRunId, isDisputedSample, type NotReused } from './reuse.ts';
import { findVerdict } from './verdict.ts';

export interface RunResult {
  runId: string;
  /** The name of the agent or workflow. */
  agent: string;
  kind: 'agent' | 'workflow';
  /** Undefined if the run has no tenant, or `redact` masks it. */
  tenant?: string;
  status: RunStatus;
  /** Null until the run ends. */
  stopReason: RunOutcome['stopReason'] | null;
  /** The final answer, or the latest answer text so far. */
  text: string;
  /**
   * Null if no output is defined or none was valid. Otherwise it was valid against the agent's schema before masking.
   */
  output: Json;
  /** The value that the definition's `verdict` selects. Null until the run ends, or if it selects none. */
  verdict: string | null;
  /** An analyst's latest verdict. */
  label: string | null;
  /** The confirmed run whose `text`, `output` and `verdict` this run copied, without a model call. */
  reusedFrom?: string;
  notReused?: NotReused;
  /** Every label and every comment on a denial, oldest first. */
  feedback?: Feedback[];
  /** Identifies the version of the definition that ran. Null until the run starts. */
  definitionHash: string | null;
  /** The number of model calls in the loop, excluding calls that only format the output. */
  iterations: number;
  /** The tools that were executed, in order of first use. */
  toolsUsed: string[];
  steps: StepTrace[];
  usage: Usage;
  /** The approvals and user messages that the run is waiting for. */
  pending: PendingRequest[];
  /** True if a write has an unknown outcome that no operator has resolved, or if the run is a disputed sample. */
  needsAttention: boolean;
  error: RunError | null;
  createdAt: string;
  endedAt: string | null;
  /** The origins of the passages that knowledge searches returned to the model. */
  sources?: PassageSource[];
  alert?: Alert;
  incidentId?: string;
  /** The workflow run of which this is a step. */
  parentRunId?: string;
  /** The reason why the run has no session, although it has a session id. */
  sessionError?: string;
  /** The MCP tools that were not offered to the model, each with the reason. */
  skippedTools?: SkippedTool[];
  /** Set if the replies came from a script, and the tokens and cost are therefore estimates. */
  scripted?: boolean;
  /** Set if writes were recorded but not executed. */
  dryRun?: boolean;
}

export interface StepTrace {
  step: number;
  /**
   * `closing` requests an answer at a limit; `format` formats or repairs the output. `prefetch` is step 0, whose calls
   * precede the first model call.
   */
  purpose: RunTurn['purpose'] | 'prefetch';
  /** Set for a model call. */
  model?: string;
  /** The tier that served the model call. The default tier is omitted unless the model has a `serviceTier`. */
  serviceTier?: string;
  /** Set in a workflow's run: the step's id, with the item index in each loop. */
  id?: string;
  /** Set in a workflow's run, on a step attempt that started after a resume: 2 after the first resume, and so on. */
  attempt?: number;
  /** In an interactive run, the user message that preceded this step. */
  message?: string;
  text: string;
  usage: Usage;
  durationMs: number;
  toolCalls: CallTrace[];
}

export interface CallTrace {
  id: string;
  tool: string;
  /** The tool's arguments, with defaults and `fixed` values. For a rejected call, the requested input. */
  input: Json;
  /** The `_query` that the model sent with the call. `output` is then its value or its error. */
  query?: Json;
  /** The output that was sent to the model. */
  output: Json;
  /** The size of the full output. Set if `output` is only a preview or the value of `query`. */
  outputBytes?: number;
  /** HTTP response data outside the body, such as the `Location` header and the next page. */
  responseMetadata?: JsonObject;
  status: CallStatus | 'waiting' | 'running';
  /** Set if a dry run did not execute the call. `status` is then `cancelled`. */
  dryRun?: DryRunEffect;
  startedAt: string | null;
  durationMs: number | null;
  /** The run of a workflow's agent step. */
  runId?: string;
  /** The usage of the tool's own model calls. */
  usage?: Usage;
  approval?: {
    /** The arguments that were displayed to the approver, including `fixed` values. */
    input: JsonObject;
    decision: ApprovalDecisionRecord['decision'] | null;
    by?: string;
    at?: string;
    comment?: string;
    /** The error, if the approval notification could not be sent. */
    noticeError?: string;
  };
  /** The rule that let the call run without an approval: `approval: never`, or `unless: <expression>`. */
  waivedBy?: string;
  /** An operator's resolution of a write that was `unknown`. */
  resolution?: { succeeded: boolean; by?: string; at: string; comment?: string };
}

export function buildRunResult(run: Run): RunResult {
  const feedback = listFeedback(run);
  const calls = [...run.calls.values()];
  const executedCalls = calls.filter((call) => !call.child && (call.claim || wasExecuted(call)));
  const sources = calls.flatMap((call) => call.result?.sources ?? []);
  const steps =
    run.created.kind === 'workflow'
      ? calls.map((call, index) => buildStepAttemptTrace(run, call, index + 1))
      : run.turns.map((turn, index) => buildStepTrace(run, turn, index + 1));
  return {
    runId: run.id,
    agent: run.created.agent,
    kind: run.created.kind,
    tenant: run.created.tenant,
    status: run.status,
    stopReason: run.closed?.ending.stopReason ?? null,
    text: getLatestAnswerText(run),
    output: run.closed?.output ?? null,
    verdict: findVerdict(run),
    label: findLabel(run),
    reusedFrom: findReusedRunId(run),
    notReused: explainNotReused(run),
    feedback: feedback.length > 0 ? feedback : undefined,
    definitionHash: (run.agentSnapshot ?? run.workflowSnapshot ?? run.closed)?.manifest ?? null,
    iterations: steps.filter((step) => step.purpose !== 'format').length,
    toolsUsed: [...new Set(executedCalls.map((call) => call.tool))],
    steps: run.agentSnapshot?.prefetch ? [buildPrefetchTrace(run), ...steps] : steps,
    usage: run.usage,
    pending: listPendingRequests(run),
    needsAttention: needsAttention(run),
    error: run.closed?.ending.error ?? null,
    createdAt: toIsoString(run.created.at),
    endedAt: run.closed ? toIsoString(run.closed.at) : null,
    sources:
      sources.length > 0 ? [...new Map(sources.map((source) => [stringifyJson(source), source])).values()] : undefined,
    alert: run.created.alert,
    incidentId: run.created.incident?.id,
    parentRunId: run.created.parent?.runId,
    sessionError: run.created.sessionError,
    skippedTools: run.agentSnapshot?.skippedTools,
    scripted: run.created.scripted,
    dryRun: run.created.dryRun,
  };
}

function wasExecuted({ refusal: rejection, result }: RunCall): boolean {
  return !rejection && (result?.status === 'ok' || result?.status === 'error');
}

export function buildStepTrace(
  run: Run,
  { purpose, message, serviceTier, usage, durationMs, calls }: RunTurn,
  stepNumber: number,
  buildTrace = buildCallTrace,
): StepTrace {
  const toolCalls = calls.map((call) => buildTrace(run, call));
  const userMessage = run.userMessages.find(({ precedingTurnCount }) => precedingTurnCount === stepNumber - 1)?.text;
  return {
    step: stepNumber,
    purpose,
    model: message.model,
    serviceTier,
    message: userMessage,
    text: getMessageText(message),
    usage,
    durationMs,
    toolCalls,
  };
}

/** Its `text` lists the calls that were skipped. */
export function buildPrefetchTrace(run: Run, buildTrace = buildCallTrace): StepTrace {
  const toolCalls = listPrefetchedCalls(run).map((call) => buildTrace(run, call));
  const text = run.agentSnapshot?.prefetch?.notes.join('\n') ?? '';
  return { step: 0, purpose: 'prefetch', text, usage: NO_USAGE, durationMs: 0, toolCalls };
}

function buildStepAttemptTrace(run: Run, call: RunCall, stepNumber: number): StepTrace {
  const trace = buildCallTrace(run, call);
  // A resumed child's usage is counted only on its last step attempt, so that the steps sum to the run's total.
  const childStatus = findChildStatus(run, call);
  const usage = (childStatus?.attempt === call.child?.attempt && childStatus?.total) || trace.usage || NO_USAGE;
  return {
    step: stepNumber,
    purpose: 'step',
    id: call.stepKey,
    ...(call.attempt > 1 && { attempt: call.attempt }),
    text: '',
    usage,
    durationMs: trace.durationMs ?? 0,
    toolCalls: [trace, ...buildChildUnknownWriteTraces(run, call)],
  };
}

/** A child run's unknown writes are listed once, on the last step attempt that used that run. */
function buildChildUnknownWriteTraces(run: Run, call: RunCall): CallTrace[] {
  const { runId, unknown: unknownWrites = [] } = (call.child && run.children.get(call.child.runId)) ?? {};
  if (unknownWrites.length === 0 || [...run.calls.values()].findLast(({ child }) => child?.runId === runId) !== call)
    return [];
  return unknownWrites.map(({ id, tool, input, result: { status, output, startedAt, durationMs } }) => ({
    id: call.id + CHILD_SEPARATOR + id,
    ...{ tool, input, output, status, startedAt: toIsoString(startedAt), durationMs },
  }));
}

export function listUnknownWriteResults(run: Run): StoredResult[] {
  return [...run.calls.values()].flatMap((call) => {
    const result = getEffectiveResult(run, call);
    return result?.status === 'unknown'
      ? [{ id: call.id, tool: call.tool, input: getArguments(call) ?? call.input, result }]
      : [];
  });
}

export function needsAttention(run: Run): boolean {
  return hasUnknownWrite(run) || isDisputedSample(run);
}

/** Whether `run` or one of its child runs has a write with an unknown outcome that no operator has resolved. */
export function hasUnknownWrite(run: Run): boolean {
  return (
    listUnknownWriteResults(run).length > 0 ||
    run.children.values().some(({ unknown: unknownWrites }) => unknownWrites?.length)
  );
}

export function buildCallTrace(run: Run, call: RunCall): CallTrace {
  const { id, tool, approval, decided: decisionRecord, resolution } = call;
  const result = getEffectiveResult(run, call);
  return {
    id,
    tool,
    input: getArguments(call) ?? call.input,
    query: result?.isQueryResult ? splitQuery({ isQueryable: true }, call.input).query : undefined,
    output: result ? result.output : null,
    outputBytes: result?.whole?.bytes,
    responseMetadata: result?.responseMetadata,
    status:
      result?.status ??
      (isAwaitingDecision(call) || findChildStatus(run, call)?.status === 'waiting' ? 'waiting' : 'running'),
    dryRun: findDryRunEffect(run, call),
    startedAt: result ? toIsoString(result.startedAt) : null,
    durationMs: result ? result.durationMs : null,
    runId: call.child?.runId,
    usage: result?.usage,
    approval: approval && {
      input: approval.args,
      decision: decisionRecord?.decision ?? null,
      by: decisionRecord?.by,
      at: decisionRecord && toIsoString(decisionRecord.at),
      comment: decisionRecord?.comment,
      noticeError: describeNotificationErrors(run, call),
    },
    waivedBy: call.waivedBy,
    resolution: resolution && {
      succeeded: resolution.succeeded,
      by: resolution.by,
      at: toIsoString(resolution.at),
      comment: resolution.comment,
    },
  };
}

/**
 * Returns the call's result, or a synthetic one if the run ended first. A write in progress may still record a result.
 */
export function getEffectiveResult({ closed: closedRecord }: Run, call: RunCall): CallResult | undefined {
  const { result, claim, resolution } = call;
  if (resolution) return createResolvedResult(call, resolution);
  if (result || !closedRecord) return result;
  const endedAt = closedRecord.at;
  const startedAt = claim?.at ?? endedAt;
  return {
    status: claim ? 'unknown' : 'cancelled',
    output: claim ? 'The run ended during this write, which may or may not have happened.' : 'The run ended first.',
    startedAt,
    durationMs: endedAt - startedAt,
  };
}

function toIsoString(epochMs: number): string {
  return new Date(epochMs).toISOString();
}
