import type { Approval } from '../../core/approvals/approval.ts';
import type { ApprovalPolicy, FileReference, ToolEffect } from '../../core/manifest/tool.ts';
import type { Trigger } from '../../core/manifest/trigger.ts';
import type { Step } from '../../core/manifest/workflow.ts';
import type { Json, JsonObject, JsonSchema } from '../../core/util/json.ts';
import type { StoredAlert } from '../../runs/alerts.ts';
import type { FailedCall, PendingRequest, RunInput } from '../../runs/log/records.ts';
import type { CallTrace, RunResult, StepTrace } from '../../runs/projections/result.ts';
import type { RunSummary } from '../../runs/projections/summaries.ts';
import type { CompactionTrace, TimelineEntry } from '../../runs/projections/timeline.ts';
import type { Delivery } from '../../triggers/dispatch.ts';

/** Each list is undefined if it is empty. */
export interface RunHistory {
  /** Branches, model errors, decisions, cancellations and resumes, oldest first. */
  timeline?: TimelineEntry[];
  /** Includes the calls of a workflow's agents. A run with status `succeeded` may have some. */
  failedCalls?: FailedCall[];
  /** The steps of the workflow definition that the latest attempt ran. */
  outline?: StepOutline[];
}

/** `files` describes those of `attachments` that have not expired. */
export interface StoredRunInput extends RunInput {
  files?: FileReference[];
}

export interface Result extends RunResult, RunHistory {
  /** The id of the last event that this result reflects. */
  lastEventId: number;
  /** The execution of the run's latest attempt. Set on AWS, for operators only. */
  executionArn?: string;
  /** Why the caller may not cancel, resume or send a message to this run, although it has the `run` permission. */
  controlRestriction?: string;
  /** The number of later alerts that were grouped with this run. Set if an alert started the run. */
  repeats?: number;
  /** The runs that preceded this one in its session, oldest first. */
  earlierRunIds?: string[];
  /** Set if the calls' arguments and results were omitted because of their size. `getCall` still returns them. */
  trimmed?: boolean;
  /** The labels that the run accepts. If undefined, it accepts any label. */
  validLabels?: string[];
}

/** Identifies one model reply. In a workflow's stream, `runId` is the run of one of its agents. */
export interface Reply {
  runId: string;
  step: number;
}

export type RunEvent = { id?: number } & (
  | { event: 'text'; data: Reply & { text: string } }
  /** The consumer must discard the text that it has received for this reply. */
  | { event: 'reset'; data: Reply }
  /** A model has replied, or a prefetch or a workflow step has started. `toolCalls` shows each call as requested. */
  | { event: 'step'; data: StepTrace }
  /** A tool call has finished. */
  | { event: 'tool'; data: CallTrace }
  /** Part of the model's context was replaced by a summary. */
  | { event: 'compaction'; data: CompactionTrace & { runId: string } }
  | { event: 'waiting'; data: { runId: string; pending: PendingRequest[] } }
  | { event: 'done'; data: Result }
);

export interface PaginatedResponse {
  /** Null on the last page. A page that is not the last may have fewer than `limit` items, or none. */
  cursor: string | null;
}

export interface RunPage extends PaginatedResponse {
  runs: RunSummary[];
}

export interface ApprovalPage extends PaginatedResponse {
  approvals: Approval[];
  /** The number of undecided approvals on all pages. */
  total: number;
}

export interface AlertPage extends PaginatedResponse {
  alerts: StoredAlert[];
}

export interface Session {
  sessionId: string;
  /** Oldest first. */
  turns: { input: Json; result: Result }[];
}

/** The response to an unfinished `DELETE /tenants/{tenant}`. Repeat the request, with `cursor` if it is set. */
export interface TenantDeletionProgress {
  finished: false;
  cursor?: string;
}

export interface StepOutline {
  id: string;
  kind: Step['kind'];
  /** Set if the step has an `if`. */
  conditional?: boolean;
  agent?: string;
  tool?: string;
  onError?: 'stop' | 'continue' | StepOutline[];
  cases?: { value: string; steps: StepOutline[] }[];
  default?: StepOutline[];
  /** The body of a loop. */
  steps?: StepOutline[];
}

export interface AgentInfo {
  name: string;
  kind: 'agent' | 'workflow';
  description?: string;
  model?: string;
  input?: JsonSchema;
  output?: JsonObject;
  /** `approval` is `conditional` if a rule exempts some calls from approval. */
  tools: { name: string; type: string; effect: ToolEffect; approval: ApprovalPolicy['when'] | 'conditional' }[];
  memory: { session: boolean; longTerm: boolean };
  interactive: boolean;
  triggers: Trigger['type'][];
  /** The possible verdicts, if the output schema lists them. */
  verdicts?: string[];
  /** Set if the stage makes every run a dry run. */
  dryRun?: boolean;
  /** Set by `stepagent dev` while the file is invalid. The other fields describe its last valid version. */
  definitionError?: string;
  steps?: StepOutline[];
  /** Set if replies come from a script. */
  scripted?: boolean;
}

/** An RFC 9457 problem document. */
export interface ProblemDocument {
  type: string;
  title: string;
  status: number;
  detail: string;
  /** The outcome of each delivery. Set by `/events` and `/hooks/{name}` if any delivery failed. */
  deliveries?: Delivery[];
}
