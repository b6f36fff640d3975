import type { TemplateScope } from '../../core/manifest/template.ts';
import type { Masker } from '../../core/masking/masker.ts';
import type { Usage } from '../../core/messages/usage.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import { buildExecutionName } from '../execution-name.ts';
import { findRunUrl } from '../run-url.ts';
import type {
  AgentSnapshotRecord,
  ApprovalDecisionRecord,
  CallResult,
  ChildStatusRecord,
  CompactionRecord,
  LoopItemsRecord,
  ModelResponseRecord,
  NotificationResult,
  RunAdmittedRecord,
  RunClosedRecord,
  RunCreatedRecord,
  RunInput,
  RunRecord,
  RunStatus,
  SlackMessageRef,
  StateMachineMode,
  StepAttemptRecord,
  Timestamped,
  ToolCallDecision,
  UnknownWrite,
  UserMessageRecord,
  WorkflowSnapshotRecord,
  WriteResolutionRecord,
} from './records.ts';

export interface RunCall extends ToolCallDecision, Partial<Pick<StepAttemptRecord, 'stepKey' | 'child'>> {
  /** An agent's call ids are `c1`, `c2`…, because providers' ids may be blank or duplicated. */
  id: string;
  tool: string;
  input: Json;
  /** The attempt that made the call. */
  attempt: number;
  notification?: NotificationResult;
  decided?: Timestamped<ApprovalDecisionRecord>;
  claim?: { at: number; deadline: number; target?: string };
  /** `at` and `attempt` are the time and the attempt in which the result was recorded. */
  result?: CallResult & { at: number; attempt: number };
  resolution?: Timestamped<WriteResolutionRecord>;
  /** True if an earlier attempt of the step was resolved as succeeded, so that the workflow ignores this call. */
  isSuperseded?: boolean;
  /** The unknown writes of the session turns that ran between this call's authorization and its run's resume. */
  laterWrites?: UnknownWrite[];
  /** The number of times that the call's approval was requested again. */
  renewalCount?: number;
}

export interface SlackMessage extends SlackMessageRef {
  /** The number of the last record that changed what the message must display, or 0 if none has. */
  revision: number;
}

export interface RunTurn extends Timestamped<ModelResponseRecord> {
  attempt: number;
  calls: RunCall[];
}

interface RunCompaction extends CompactionRecord {
  precedingTurnCount: number;
  /** The number of the groups of `listMessageGroups` that precede it. */
  groupCount: number;
}

/** The state of a run, computed purely by replaying its log. `created.kind` is the kind of run. */
export interface Run extends AgentRunState, WorkflowRunState {
  id: string;
  records: readonly RunRecord[];
  created: Timestamped<RunCreatedRecord>;
  hasEncryptedValues?: boolean;
  /** Set while the run has encrypted values that can be decrypted. See views.ts. */
  views?: { masked: Run; unmasked: Run; masker: Masker };
  expiresAt: number;
  status: RunStatus;
  /** The number of the last record that changed the status or the pending requests. Each revision has side effects. */
  revision: number;
  /** Starts at 1, and increments with each resume. */
  attempt: number;
  attemptStartedAt: number;
  /** The number of times that this attempt has continued in a new execution. */
  continuationCount: number;
  /** The index in `records` at which the current execution started. */
  executionStartIndex: number;
  /** Set once this attempt no longer waits for the other runs of its incident. */
  hasAcquiredIncident?: boolean;
  /** Set once this attempt has been dequeued from its session's queue. */
  hasAcquiredSession?: boolean;
  /** The ids of the session's runs before this one. Read them with `readEarlierRuns`. */
  earlierRunIds: string[];
  /** The record that allows this attempt to start, or to continue after waiting for an approver or a user. */
  admitted?: RunAdmittedRecord;
  /** The number of the record that last requeued the run after it had released its slot. */
  requeuedAtRecord?: number;
  /** True if the run has paused during the current suspension, and so needs a new slot when it resumes. */
  hasReleasedSlot?: boolean;
  calls: Map<string, RunCall>;
  slackMessages?: readonly SlackMessage[];
  /** Includes the usage of a workflow's agents. */
  usage: Usage;
  /** Excludes the usage of a workflow's agents. */
  ownUsage: Usage;
  /** The task token on which the execution was last suspended. */
  taskToken?: string;
  /**
   * Earlier tokens of the same step. An abandoned task attempt may store its token last, so any of them may be valid.
   */
  previousTaskTokens: string[];
  /** True if no record since `taskToken` was stored requires the execution to resume. */
  isSuspended: boolean;
  closed?: Timestamped<RunClosedRecord>;
  updatedAt: number;
  /** Time in status `running` up to `updatedAt`, since the last resume or user message. */
  runningMs: number;
}

/** Empty in a workflow run. */
interface AgentRunState {
  /** Set once the run has started. */
  agentSnapshot?: AgentSnapshotRecord;
  turns: RunTurn[];
  compactions: readonly RunCompaction[];
  /** True if the provider reported a full context window, and no compaction has followed. */
  hasContextOverflow?: boolean;
  /** The user's messages, each with the turn count and the usage that preceded it. */
  userMessages: (UserMessageRecord & { precedingTurnCount: number; usageBefore: Usage })[];
}

/** Empty in an agent run. */
interface WorkflowRunState {
  /** Set once the run has started, and replaced by each attempt. */
  workflowSnapshot?: WorkflowSnapshotRecord & { attempt: number };
  /** The latest status of each child run, by run id. */
  children: Map<string, ChildStatusRecord>;
  /** The latest list of each loop, by step key. */
  loopItems: Map<string, LoopItemsRecord & { attempt: number }>;
  /** The indexes of the finished items of each loop, by step key. */
  completedLoopItems: Map<string, Set<number>>;
}

/** Use this id in derived keys: after a run expires, a new run with its idempotency key has the same `id`. */
export function getUniqueId({ id, created }: Pick<Run, 'id' | 'created'>): string {
  return created.instanceId ? `${id}-${created.instanceId}` : id;
}

export function getRunCall(run: Run, id: string): RunCall {
  const call = run.calls.get(id);
  if (!call) throw new Error(`Run ${run.id} has no call ${id}`);
  return call;
}

/**
 * Returns the arguments that are displayed to the approver and passed to the runner, or undefined for a rejected call
 * or an agent step.
 */
export function getArguments({ approval, args }: ToolCallDecision): JsonObject | undefined {
  return approval?.args ?? args;
}

export function getAgentSnapshot(run: Run): AgentSnapshotRecord {
  if (!run.agentSnapshot) throw new Error(`Run ${run.id} has not started`);
  return run.agentSnapshot;
}

export function computeRunningMs(run: Run, nowMs: number): number {
  return run.runningMs + (run.status === 'running' ? Math.max(0, nowMs - run.updatedAt) : 0);
}

/** Whether an execution of `attempt` may still update `run`. */
export function isCurrentAttempt(run: Run, attempt: number): boolean {
  return run.attempt === attempt && !run.closed;
}

export function isWaitingForIncident(run: Run): boolean {
  return run.created.waitsForIncident === true && !run.hasAcquiredIncident && !run.closed;
}

export function isWaitingForSession(run: Run): boolean {
  return run.created.session?.queue !== undefined && !run.hasAcquiredSession && !run.closed;
}

/** Whether the run needs no slot now: it waits for an approver or a user, or its child runs wait for their sessions. */
export function isPaused({ status, isSuspended, admitted: admittedRecord }: Run): boolean {
  return status === 'waiting' || (status === 'queued' && isSuspended && admittedRecord !== undefined);
}

export function isWaitingForSlot(run: Run): boolean {
  return run.created.queue !== undefined && !run.admitted && !run.closed;
}

export function isAwaitingDecision(call: RunCall): boolean {
  return call.approval !== undefined && !call.decided && !call.result;
}

/** Lists the run's own calls that an approver can decide. */
export function listUndecidedCalls(run: Run): RunCall[] {
  return run.closed ? [] : [...run.calls.values()].filter(isAwaitingDecision);
}

export function listOpenCalls(run: Run): RunCall[] {
  return [...run.calls.values()].filter((call) => !call.result);
}

/** Returns the latest status of the child run's attempt that an agent step started. */
export function findChildStatus(run: Run, { child }: RunCall): ChildStatusRecord | undefined {
  const childStatus = child && run.children.get(child.runId);
  return childStatus && childStatus.attempt >= child.attempt ? childStatus : undefined;
}

/** Whether the state machine cannot advance `call` until an approver decides it or its child run ends. */
export function isCallBlocked(run: Run, call: RunCall): boolean {
  if (call.result) return false;
  return call.child ? isOpenStatus(findChildStatus(run, call)?.status ?? 'queued') : isAwaitingDecision(call);
}

export function isOpenStatus(status: RunStatus): boolean {
  return status === 'queued' || status === 'running' || status === 'waiting';
}

/** Returns the turns since the last user message, without `format` turns. */
export function listCurrentTurns(run: Run): RunTurn[] {
  return run.turns.slice(run.userMessages.at(-1)?.precedingTurnCount).filter((turn) => turn.purpose !== 'format');
}

/** Returns the calls that were made before the first model call. They belong to no turn. */
export function listPrefetchedCalls({ agentSnapshot, calls }: Run): RunCall[] {
  return calls
    .values()
    .take(agentSnapshot?.prefetch?.calls.length ?? 0)
    .toArray();
}

/** Finds the last compaction of the run's own conversation, whose messages start the transcript. */
export function findCompaction({ compactions }: Run): RunCompaction | undefined {
  return compactions.findLast(({ cause }) => cause !== 'session');
}

/** If an interactive run is waiting for a user message, returns the deadline in epoch milliseconds. */
export function getMessageDeadline(run: Run): number | undefined {
  const lastTurn = listCurrentTurns(run).at(-1);
  const idleMs = run.agentSnapshot?.interactive?.idleMs;
  if (!idleMs || run.closed || lastTurn?.purpose !== 'step' || lastTurn.stop !== 'done' || lastTurn.calls.length > 0)
    return undefined;
  return Math.min(Math.max(lastTurn.at, run.attemptStartedAt) + idleMs, run.expiresAt);
}

/** Finds the successful call to a tool with `ends`, by which the model ended the run. */
export function findTerminalCall(run: Run): RunCall | undefined {
  const isSuccessfulEndCall = ({ tool, result }: RunCall): boolean =>
    result?.status === 'ok' && getAgentSnapshot(run).tools.some(({ name, ends: endsRun }) => endsRun && name === tool);
  return listCurrentTurns(run).at(-1)?.calls.find(isSuccessfulEndCall);
}

export function getExecutionName({ id, attempt, continuationCount, created }: Run): string {
  const isFirstExecution = attempt === 1 && continuationCount === 0;
  return isFirstExecution ? created.execution : buildExecutionName(id, attempt, created.instanceId, continuationCount);
}

/** Returns the mode of the state machine that executes the run. */
export function getMode({ records, created }: Run): StateMachineMode {
  const modeChange = records.findLast((record) => record.type === 'retargeted');
  return modeChange?.mode ?? (created.express ? 'express' : 'standard');
}

/**
 * If `request.incident` is undefined, the scope has a new incident whose id is `parent.runId`, or else `id`.
 * Without a console, `run.url` is an empty string, so that a template that uses it still renders.
 */
export function toTemplateScope(request: RunInput & Pick<RunCreatedRecord, 'parent' | 'consoleUrl'>): TemplateScope {
  const { id = '', parent, input, context, alert } = request;
  const { incident = { id: parent?.runId ?? id, isNew: true, alerts: [] } } = request;
  return { input, context, ...(alert && { alert }), incident, run: { id, url: findRunUrl(request) ?? '' } };
}
