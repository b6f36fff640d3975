import type { Approval } from '../../core/approvals/approval.ts';
import type { OutputSpec, RunLimits, SessionMemory, VerdictSpec } from '../../core/manifest/agent.ts';
import type { TextTemplate } from '../../core/manifest/template.ts';
import type { ToolEffect, ToolSpec } from '../../core/manifest/tool.ts';
import type { Alert } from '../../core/manifest/trigger.ts';
import type { WorkflowManifest } from '../../core/manifest/workflow.ts';
import type { MaskedValues, RedactSetting } from '../../core/masking/masker.ts';
import type { Patch } from '../../core/masking/patches.ts';
import type { AssistantMessage, Message, ModelRefusal, StopReason, UserPart } from '../../core/messages/messages.ts';
import type { Usage } from '../../core/messages/usage.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';

/** A reader rejects a log with a higher version, because it would ignore the new record types. */
export const LOG_VERSION = 2;

export type CallStatus = 'ok' | 'error' | 'denied' | 'expired' | 'unknown' | 'cancelled';
export const RUN_STATUSES = ['queued', 'running', 'waiting', 'succeeded', 'incomplete', 'failed', 'cancelled'] as const;

export type RunStatus = (typeof RUN_STATUSES)[number];
export type LimitReason = 'max_steps' | 'max_tool_calls' | 'budget' | 'timeout' | 'repeated_calls' | 'truncated';

/** `recorded` is a write that a dry run did not execute. `skipped` is a step that depends on such a write's result. */
export type DryRunEffect = 'recorded' | 'skipped';

/** The type of a state machine. */
export type StateMachineMode = 'standard' | 'express';

export interface RunError {
  code: string;
  message: string;
}

export type RunOutcome =
  | { status: 'succeeded'; stopReason: 'done'; error?: undefined }
  | { status: 'incomplete'; stopReason: LimitReason; error?: undefined }
  | { status: 'failed'; stopReason: 'error'; error: RunError }
  | { status: 'cancelled'; stopReason: 'cancelled'; error?: undefined };

export const RESUMABLE_STOP_REASONS: (RunOutcome['stopReason'] | null)[] = ['error', 'cancelled', 'timeout', 'budget'];

export const SUCCEEDED_OUTCOME: RunOutcome = { status: 'succeeded', stopReason: 'done' };
export const CANCELLED_OUTCOME: RunOutcome = { status: 'cancelled', stopReason: 'cancelled' };

export function createFailedOutcome(code: string, message: string): RunOutcome {
  return { status: 'failed', stopReason: 'error', error: { code, message } };
}

export function createLimitOutcome(stopReason: LimitReason): RunOutcome {
  return { status: 'incomplete', stopReason };
}

/** The value of the `incident` reference. */
export type RunIncident = { id: string; isNew: boolean; alerts: JsonObject[] };

/** The request data that a caller passes to a run. */
export interface RunInput {
  /** The run's id. Undefined before it is chosen, and in a run that was stored without it. */
  id?: string;
  input: Json;
  context: JsonObject;
  alert?: Alert;
  incident?: RunIncident;
  /** The ids of the caller's files. */
  attachments?: string[];
  /** Earlier turns, from a caller that stores its own conversation history. */
  history?: { role: 'user' | 'assistant'; text: string }[];
  sessionId?: string;
}

/** Keys that are derived once, from the unmasked request. */
export interface RunKeys {
  /** From `toTenantKey`. Undefined for no tenant. */
  tenant?: string;
  /** The template that produced the tenant. It also resolves the tenant of a run from release 0.1.0. */
  tenantTemplate?: TextTemplate;
  /** The result of `getMemoryNamespace`: the namespace `key`, or the `scope` reference that has no value. */
  memory?: { key: string } | { lacking: string };
}

export type SessionLimits = Pick<SessionMemory, 'turns' | 'ttlMs'>;

/** The masking that an agent step's run inherits from its workflow, whose templates may have renamed a masked value. */
export interface InheritedMasking {
  redact?: RedactSetting;
  values: MaskedValues;
  /** `input`, `alert` and `sessionId` as the workflow masks them. */
  input: Json;
  alert?: Alert;
  sessionId?: string;
}

/** The encrypted original values of a record's masked fields. */
export interface EncryptedValues {
  keyBlob: string;
  ciphertext: string;
}

export interface RunCreatedRecord extends RunInput {
  type: 'created';
  version: 1 | typeof LOG_VERSION;
  /** The name of the agent or workflow. */
  agent: string;
  kind: 'agent' | 'workflow';
  caller: string;
  /** For display. Undefined if the run has no tenant, or `redact` masks it. */
  tenant?: string;
  /** Undefined in a run from release 0.1.0. */
  keys?: RunKeys;
  /** The definition's `redact` when the run was created, merged with the `redact` of its workflow. */
  redact?: RedactSetting;
  /** Determines how `RunStore` masks this entry. It is not stored. */
  inheritedMasking?: InheritedMasking;
  retentionMs: number;
  /** The name of the first attempt's execution. */
  execution: string;
  /** A random id that distinguishes runs with the same id: in two deployments, or before and after an expiry. */
  instanceId?: string;
  /** The URL of the console that was served when the run was created. */
  consoleUrl?: string;
  /** The HMAC key for this run's approval links. It is never exposed outside the log. */
  linkKey: string;
  /** Set if the run must acquire one of `slots` before it starts. A higher `priority` starts first. */
  queue?: { slots: number; priority: number };
  /** The workflow run of which this is a step. */
  parent?: { runId: string; workflow: string };
  /** Unknown writes of the workflow's earlier agents, which this run must not repeat without approval. */
  unknownWrites?: UnknownWrite[];
  /** The agents whose run events led to this run, as `<deployment>/<agent>`. */
  lineage?: string[];
  /**
   * With `queue`, each attempt waits for a {@link SessionAcquiredRecord}, which replaces `earlierRuns`.
   * With `queue.rejection`, the first attempt fails with that message instead.
   */
  session?: { key: string; earlierRuns: string[]; queue?: SessionLimits & { rejection?: string } };
  /** If true, each attempt waits for a {@link RunDequeuedRecord}, before it waits for a session or a slot. */
  waitsForIncident?: boolean;
  /** The reason that the request's session id did not resolve to a session. */
  sessionError?: string;
  /** If set, the first attempt fails with this message instead of starting. An operator can resume the run. */
  heldBack?: string;
  /** If true, reply text is published as it arrives. */
  stream?: boolean;
  /** If true, the run uses Express executions, which cannot wait or be described, until a {@link ModeChangedRecord}. */
  express?: boolean;
  dryRun?: boolean;
  scripted?: boolean;
  origin?: RunOrigin;
  /** The definition's `verdict` when the run was created. */
  verdictSpec?: VerdictSpec;
  /** If true, the model may see feedback on runs that other callers started. */
  readsSharedFeedback?: boolean;
  /** From `computeReuseKey`. Runs with the same key may reuse, confirm and contradict each other's verdicts. */
  reuseKey?: string;
}

/** The reason why the model assesses a run of an agent that has `feedback.reuse`. */
export type AssessmentReason =
  | 'no_alert'
  | 'no_key'
  | 'has_context'
  | 'unknown_severity'
  | 'hidden_entity'
  | 'no_confirmation'
  | 'expired'
  | 'suspended'
  | 'definition_changed'
  | 'source_wrote'
  | 'higher_severity'
  | 'new_entity'
  | 'missing_entity'
  | 'incident'
  | 'sampled';

export interface ReuseDecision {
  outcome: 'reused' | AssessmentReason;
  /** The confirmed run or, if `outcome` is `suspended`, the run that contradicts it. */
  runId?: string;
  /** The confirmed verdict, if `outcome` is `reused` or `sampled`. */
  verdict?: string;
}

interface ReuseFields {
  /** `definition` is from `computeAnswerFingerprint`. */
  reuse?: ReuseDecision & { definition: string };
}

/** The arguments with which a local run was started, so that a later process can resume it. */
export interface RunOrigin {
  file: string;
  model?: string;
  script?: string;
  stage?: string;
}

export interface ToolSnapshot extends ToolSpec {
  effect: ToolEffect;
  /** `source` and `fingerprint` are the name and fingerprint of the manifest's tool when the run started. */
  source: string;
  fingerprint: string;
  /** The fields that discovery added to the config of the manifest's tool. */
  config?: object;
  unusedFixed?: string[];
  ends?: boolean;
  /** Set if `parameters` includes the query argument, which is not sent to the tool. */
  isQueryable?: boolean;
}

/** A tool that a server lists and that cannot be offered to the model. */
export interface SkippedTool {
  tool: string;
  reason: string;
}

/**
 * A result that the model can query but that no call of this run produced: a long attachment or an earlier turn's
 * result.
 */
export interface StoredResult {
  id: string;
  tool: string;
  input: Json;
  result: CallResult;
}

/** A write with status `unknown`: it may have taken effect. */
export interface UnknownWrite {
  runId: string;
  callId: string;
  tool: string;
  target?: string;
  args: Json;
}

export interface AttachedContent {
  parts: UserPart[];
  stored: StoredResult[];
}

/** Allows the run to start. `slot` is set if the run has a concurrency limit. */
export interface RunAdmittedRecord {
  type: 'admitted';
  slot?: { number: number; lease: string };
}

/** The attempt has reached the head of its session's queue, and is now the session's only open run. */
export interface SessionAcquiredRecord {
  type: 'acquired';
  earlierRuns: string[];
  /**
   * For a run that is resumed after it started: the session history without its transcript, including the intervening
   * runs.
   */
  earlier?: Omit<NonNullable<AgentSnapshotRecord['earlier']>, 'messages' | 'stored'>;
}

/** The attempt no longer waits for the other runs of its incident. */
export interface RunDequeuedRecord {
  type: 'dequeued';
  /** Replaces `created.incident`. Only the first of these records has it, so that a resume does not change it. */
  incident?: RunIncident;
}

export interface PrefetchedCall extends ToolCallDecision, Pick<StepAttemptRecord, 'tool' | 'input' | 'maskedInput'> {}

/** The calls that precede the first model call. */
export interface PrefetchPlan {
  calls: PrefetchedCall[];
  /** Tells the model about each call that was skipped. */
  notes: string[];
}

/** A call as a summary lists it. `input` and `output` are truncated text. */
export interface CompactedCall {
  id: string;
  tool: string;
  status: CallStatus | 'dryRun';
  input: string;
  output: string;
}

/** The rolling summary of the session turns `runIds`, which have left the window. */
export interface SessionSummary {
  runIds: string[];
  text: string;
  writes: CompactedCall[];
  replyCount: number;
  maxChars: number;
  /** The turns that `text` does not cover yet. A {@link CompactionRecord} adds them before the first reply. */
  newMessages?: Message[];
}

/** Snapshots everything that is sent to the model, so that a redeployment cannot change it. */
export interface AgentSnapshotRecord extends ReuseFields {
  type: 'started';
  manifest: string;
  system: string;
  task: string;
  tools: ToolSnapshot[];
  skippedTools?: SkippedTool[];
  output?: OutputSpec;
  limits: RunLimits;
  attached?: AttachedContent;
  prefetch?: PrefetchPlan;
  /** The session's earlier turns. Their calls keep their ids, so this run's call ids start after `calls`. */
  earlier?: { messages: Message[]; stored: StoredResult[]; calls: number; unknownWrites?: UnknownWrite[] };
  sessionSummary?: SessionSummary;
  interactive?: { idleMs: number };
  /** Feedback on earlier runs, as the text that precedes `task`. Empty if feedback is enabled and none was found. */
  feedback?: string;
}

/** Snapshots a workflow's steps for one attempt, whose execution keeps the definition that it started with. */
export interface WorkflowSnapshotRecord extends Pick<WorkflowManifest, 'steps' | 'result'> {
  type: 'outlined';
  /** The fingerprint of the workflow's manifest. Release 0.1.0 stored none. */
  manifest?: string;
}

/** A workflow's decision about the step `stepKey`. */
export interface BranchDecision {
  stepKey: string;
  /** `skip` for a false `if`; a switch's case index or `default`; or how `onError` handled the step's failure. */
  route: 'skip' | number | 'default' | 'continue' | 'steps';
  /** The masked and truncated value of a switch. */
  value?: string;
}

interface BranchFields {
  /** The workflow's decisions that precede this record and are in no earlier one. */
  branches?: BranchDecision[];
}

/** An approval decision or a resolution, as a child run reports it. */
export type CallDecisionRecord = { callId: string; tool: string; at: number; by?: string; comment?: string } & (
  | Pick<ApprovalDecisionRecord, 'decision'>
  | Pick<WriteResolutionRecord, 'succeeded'>
);

/** A write that failed or has an unknown outcome, or a call whose approval was denied or expired. */
export interface FailedCall {
  id: string;
  tool: string;
  status: 'error' | 'denied' | 'expired' | 'unknown';
  /** The start of the error. */
  message?: string;
}

/** One attempt of a workflow step. */
export interface StepAttemptRecord extends ToolCallDecision, BranchFields {
  type: 'planned';
  callId: string;
  /** The step's id and, within loops, the item index in each loop. */
  stepKey: string;
  tool: string;
  input: Json;
  /** The value that replaces `input` in the masked view. */
  maskedInput?: Json;
  /** Set for an agent step. */
  child?: { runId: string; attempt: number };
}

/** The status of an agent step's child run. */
export interface ChildStatusRecord {
  type: 'reported';
  runId: string;
  /** The record count of the child's log, used to detect an out-of-order status. */
  records: number;
  attempt: number;
  status: RunStatus;
  waitsForSession?: boolean;
  pending: PendingRequest[];
  total: Usage;
  /** The child's writes whose outcome is unknown. */
  unknown?: StoredResult[];
  failedCalls?: FailedCall[];
  /** The child's decisions since its previous status record. */
  decisions?: CallDecisionRecord[];
}

/** Snapshots a loop's list for one attempt. */
export interface LoopItemsRecord extends BranchFields {
  type: 'listed';
  stepKey: string;
  /** A fingerprint of each item, used on resume to detect that the list has changed. */
  items: string[];
  /** `items` is empty in the masked view of a run that has masked values. */
  itemCount?: number;
  /** The items, if they were computed from the results of steps. */
  pages?: LoopItemsPage[];
}

/** Consecutive items of a loop's list. */
export interface LoopItemsPage {
  startIndex: number;
  blob: string;
  /** Patches that restore the masked fields of the blob's items. Undefined except in the run's unmasked view. */
  patches?: Patch[];
}

/** The indexes of loop items whose steps have all finished. */
export interface LoopProgressRecord extends BranchFields {
  type: 'advanced';
  stepKey: string;
  items: number[];
}

/** A user's message in an interactive run. */
export interface UserMessageRecord {
  type: 'said';
  text: string;
  /** The hash of the sender's idempotency key. */
  keyHash?: string;
  attached?: AttachedContent;
}

/** An approval or a user message that the run is waiting for. */
export interface PendingRequest {
  id: string;
  kind: 'approval' | 'message';
  /** Null for a message. */
  tool: string | null;
  /** For an approval, the exact arguments, including `fixed` values. For a message, the `text` to answer. */
  input: JsonObject;
  /**
   * The masked values that the tool's definition keys, such as `url` and `body`, read from the run, keyed by reference.
   */
  references?: JsonObject;
  expiresAt: string;
  /** The reason for the approval, if the tool's own `approval` rule is not the cause. */
  reason?: string;
  /** The tool's `approval.message`, rendered. */
  message?: string;
}

/** The origin of a passage that was returned to the model. */
export interface PassageSource {
  datasource: string;
  title: string;
  location?: string;
}

/** The fields of an {@link Approval} that its run's log does not imply. Only a workflow step has `modelReason`. */
export type ApprovalDetails = Pick<
  Approval,
  'references' | 'request' | 'message' | 'modelReason' | 'verdict' | 'verdictRunId' | 'earlierAttempt'
>;

export interface ApprovalRequest extends ApprovalDetails {
  args: JsonObject;
  expiresAt: number;
  reason?: string;
  isRenewal?: boolean;
}

/** The authorization decision for a tool call, made before the call runs. */
export interface ToolCallDecision {
  refusal?: {
    status: 'error' | 'cancelled';
    message: string;
    limit?: LimitReason;
    code?: 'repeated_call';
    dryRun?: DryRunEffect;
  };
  /**
   * The exact arguments, with defaults and `fixed` values. For a call that needs approval, they are in `approval.args`.
   */
  args?: JsonObject;
  /** The value that replaces the arguments in the masked view. */
  maskedArgs?: JsonObject;
  approval?: ApprovalRequest;
  /** The rule that let the call run without an approval: `approval: never`, or `unless: <expression>`. */
  waivedBy?: string;
  /** The fingerprint of the authorized tool. An agent's call has one only if the snapshot's was unverifiable. */
  fingerprint?: string;
}

/** Replaces a call's authorization decision, and any approval of it, when that decision is stale. */
export interface CallReauthorizedRecord extends ToolCallDecision {
  type: 'rescreened';
  callId: string;
}

export interface ModelResponseRecord {
  type: 'replied';
  /** Only a `step` may call tools. A `format` reply is a draft of the output, and is not part of the conversation. */
  purpose: 'step' | 'closing' | 'format';
  /** The runtime's message to the model that preceded this reply. */
  note?: string;
  message: AssistantMessage;
  stop: StopReason;
  /** The reason, if `stop` is `refused`. */
  refusal?: ModelRefusal;
  /** See `ModelReply.serviceTier`. */
  serviceTier?: string;
  usage: Usage;
  durationMs: number;
  /** One decision for each tool call in `message`. */
  screenings: ToolCallDecision[];
}

/**
 * The usage of a reply that was billed but discarded, because a duplicate reply or a cancellation was recorded first.
 */
export interface UsageRecord {
  type: 'charged';
  usage: Usage;
}

/** Replaces part of the model's context with a summary. The records that it summarizes stay in the log. */
export interface CompactionRecord {
  type: 'compacted';
  /** `limit` is a nearly full context window, `overflow` a full one, and `session` a {@link SessionSummary}. */
  cause: 'limit' | 'overflow' | 'session';
  /** The summary, without the lists of calls. */
  text: string;
  /** True if the model wrote no usable summary, so that `text` is an excerpt. */
  isFallback: boolean;
  /** They replace the transcript so far or, for `session`, precede it. */
  messages: Message[];
  /** The tool that reads earlier results, if the agent snapshot omitted it. */
  addedTool?: ToolSnapshot;
  usage?: Usage;
  durationMs?: number;
}

/** A model call failed and is retried. With the code `context_full`, a compaction must precede the retry. */
export interface ModelErrorRecord {
  type: 'modelFailed';
  code: string;
  /** The error message. */
  text: string;
}

/** A Slack message that displays an approval. */
export interface SlackMessageRef {
  callId: string;
  approvalId: string;
  /** See `computeTargetId`. */
  targetId: string;
  channel: string;
  /** Slack's id for the message within `channel`. */
  ts: string;
}

/** A post to Slack that failed with a transient error. It is retried while its approval is pending. */
export interface FailedSlackPost extends Omit<SlackMessageRef, 'channel' | 'ts'> {
  error: string;
}

export interface NotificationResult {
  callId: string;
  /** The errors of the deliveries that are not retried. */
  error?: string;
  failedPosts?: FailedSlackPost[];
}

export interface SentNotifications {
  /** One result for each call whose approval notification was just sent. */
  notices: NotificationResult[];
  slackMessages?: SlackMessageRef[];
}

/** The execution is suspended until SendTaskSuccess is called with `token`. */
export interface RunSuspendedRecord extends SentNotifications {
  type: 'waiting';
  token: string;
}

/** Notifications that were sent without suspending the run. It may follow the `closed` record. */
export interface ApproversNotifiedRecord extends SentNotifications {
  type: 'notified';
}

export interface ApprovalDecisionRecord {
  type: 'decided';
  callId: string;
  decision: 'approved' | 'denied' | 'expired';
  by?: string;
  comment?: string;
}

/** Claims the write `callId` until `deadline`. It is appended before the write starts. */
export interface WriteClaimRecord {
  type: 'claimed';
  callId: string;
  deadline: number;
  /** See `computeWriteTarget`. Release 0.1.0 stored none. */
  target?: string;
}

/** A claimed write is known not to have started. */
export interface ClaimReleasedRecord {
  type: 'released';
  callId: string;
}

export interface CallResult {
  status: CallStatus;
  /** The value sent to the model: the full output, or a preview of the blob in `whole`. */
  output: Json;
  whole?: { blob: string; bytes: number };
  /** Set if `output` is the value of the model's query over `whole`, or its error. The model may have chosen its text. */
  isQueryResult?: boolean;
  /** Set if `output` is JSON text that the model receives minified. Results from before this field are sent verbatim. */
  isSpacedJson?: boolean;
  /** Patches that restore the masked fields of a step's full output. Empty except in the run's unmasked view. */
  patches?: Patch[];
  dryRun?: DryRunEffect;
  /** True if every `[redacted]` in the result came from the external system, not from masking. */
  hasLiteralMask?: boolean;
  startedAt: number;
  durationMs: number;
  usage?: Usage;
  sources?: PassageSource[];
  /** The ids of the files that the call created. */
  files?: string[];
  /** Set if the full output came from an external system, so that a model cannot have chosen its text. */
  isExternal?: boolean;
  /** HTTP response data outside the body, such as the `Location` header and the next page. */
  responseMetadata?: JsonObject;
  /** The masked text or rows extracted from each of `files`, by file id. */
  documents?: Record<string, { blob: string; bytes: number }>;
  /** Text about `files` that is sent to the model after `output`. */
  appendix?: string;
  /** The images, audio and scanned pages that the call requested. They follow the tool results of its step. */
  attached?: AttachedContent;
}

export interface CallResultRecord extends CallResult {
  type: 'finished';
  callId: string;
  /** The unmasked values in `patches`, which the store adds to the values that the run masks. */
  values?: string[];
}

/** An operator's confirmation of whether an `unknown` write took effect. */
export interface WriteResolutionRecord {
  type: 'resolved';
  callId: string;
  succeeded: boolean;
  /** The write's output, for the steps that read it. */
  output?: Json;
  by: string;
  comment?: string;
}

/** An analyst's verdict on the run. It replaces any earlier label, and may follow the `closed` record. */
export interface RunLabelledRecord {
  type: 'labelled';
  label: string;
  by: string;
  comment?: string;
}

/** A run that reuses a verdict has no snapshot, so this record has its `reuse` and `manifest`. */
export interface RunClosedRecord extends BranchFields, ReuseFields {
  type: 'closed';
  ending: RunOutcome;
  output: Json;
  manifest?: string;
  /** Set for a workflow, and for a reused verdict. Otherwise an agent's text is in its replies. */
  text?: string;
  /** Set if the definition has its own `verdict` query. */
  verdict?: string | null;
  by?: string;
  comment?: string;
}

export interface RunResumedRecord {
  type: 'resumed';
  by: string;
  comment?: string;
}

/** The agent's `mode` has changed, and the run's later executions start on the new state machine. */
export interface ModeChangedRecord {
  type: 'retargeted';
  mode: StateMachineMode;
}

/** The attempt continues in a new execution, if `execution` is the current one. A duplicate only adds its `token`. */
export interface ExecutionContinuedRecord {
  type: 'continued';
  execution: string;
  /** The task token on which `execution` waits for the attempt to end. Undefined if it has failed. */
  token?: string;
}

export type RunLogEntry =
  | RunCreatedRecord
  | RunDequeuedRecord
  | SessionAcquiredRecord
  | RunAdmittedRecord
  | AgentSnapshotRecord
  | WorkflowSnapshotRecord
  | StepAttemptRecord
  | ChildStatusRecord
  | LoopItemsRecord
  | LoopProgressRecord
  | UserMessageRecord
  | ModelResponseRecord
  | CompactionRecord
  | UsageRecord
  | ModelErrorRecord
  | RunSuspendedRecord
  | ApproversNotifiedRecord
  | ApprovalDecisionRecord
  | CallReauthorizedRecord
  | WriteClaimRecord
  | ClaimReleasedRecord
  | CallResultRecord
  | WriteResolutionRecord
  | RunLabelledRecord
  | RunClosedRecord
  | RunResumedRecord
  | ModeChangedRecord
  | ExecutionContinuedRecord;

/** An entry as the log stores it. `at` is the write time in epoch milliseconds. */
export type Timestamped<E extends RunLogEntry> = E & { at: number; encrypted?: EncryptedValues };
export type RunRecord = Timestamped<RunLogEntry>;
