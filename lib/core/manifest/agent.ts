import type { JsonSchema } from '../util/json.ts';
import type { LongTermMemory } from './memory.ts';
import type { ModelConfig } from './model.ts';
import type { PrefetchEntry } from './prefetch.ts';
import type { Asset } from './requirements.ts';
import type { Template, TextTemplate } from './template.ts';
import type { Tool } from './tool.ts';
import type { Trigger } from './trigger.ts';

export const MANIFEST_VERSION = 1;

/** JSON that is valid against a schema, or text in a form described in prose. */
export type OutputSpec = { schema: JsonSchema } | { format: string };

/** In an interactive run, all but the last three limits apply per session turn. */
export interface RunLimits {
  /** The maximum number of rounds of tool calls. */
  maxSteps: number;
  maxToolCalls: number;
  /** Excludes time spent queued or waiting for an approver or a user. */
  timeoutMs: number;
  maxCostUsd?: number;
  /** The cost limit for all of the agent's runs in one UTC day. */
  dailyCostUsd?: number;
  /** The cost limit for one tenant's runs of the agent in one UTC day. */
  tenantDailyCostUsd?: number;
  maxConcurrentRuns?: number;
}

export interface SessionMemory {
  turns: number;
  ttlMs: number;
  /** By default, `reject` if the caller waits for the response, and otherwise `queue`. */
  whenBusy?: 'reject' | 'queue';
  /** Extracts the session id from the input, if the request has none. */
  id?: Template;
  /** If true, the turns that leave the window become a rolling summary. */
  summarize?: boolean;
}

/** Selects a run's verdict from its result. */
export interface VerdictSpec {
  /** JMESPath over `output` and `text`. The default is `output.verdict`. */
  query?: string;
  /** The possible verdicts, if the output schema lists them. They are also the valid labels. */
  values?: string[];
}

/** The conditions under which a confirmed verdict replaces the assessment of a later alert. */
export interface ReuseSettings {
  key: TextTemplate;
  /** The verdicts that may be reused. */
  labels: string[];
  /** Counted from the label that confirmed the verdict. */
  ttlMs: number;
  /** The fraction of the reusable alerts that the model assesses anyway. */
  sampleRate: number;
}

/** The fields common to agents and workflows. A manifest is JSON with no CDK tokens, local paths or secret values. */
export interface ManifestBase {
  version: typeof MANIFEST_VERSION;
  name: string;
  description?: string;
  input?: JsonSchema;
  /** Renders the tenant of a run. The default is `context.tenant`, or else `context.tenantId`. */
  tenant?: TextTemplate;
  tools: Tool[];
  triggers?: Trigger[];
  verdict?: VerdictSpec;
  /** If true, every run is a dry run. A stage sets it. */
  dryRun?: boolean;
  limits: Pick<RunLimits, 'maxConcurrentRuns'>;
  retentionMs: number;
  /** Fields to mask for the model and the trace, in addition to credentials in logged requests; `false` for none. */
  redact?: string[] | false;
  /** Runs as an Express workflow, which cannot suspend and is limited to five minutes. Only for agents. */
  express?: boolean;
}

export interface AgentManifest extends ManifestBase {
  kind: 'agent';
  model: ModelConfig;
  system: TextTemplate;
  task: TextTemplate;
  /** The files that `task` lists. Each template renders to a file reference, a list of them, or null. */
  files?: Template[];
  prefetch?: PrefetchEntry[];
  output?: OutputSpec;
  limits: RunLimits;
  session?: SessionMemory;
  longTerm?: LongTermMemory;
  /** The maximum number of earlier runs whose feedback the model sees: 0 for none, and undefined for the default. */
  feedbackExampleCount?: number;
  reuse?: ReuseSettings;
  /** Set for interactive runs, which end after `idleMs` without a message. */
  interactive?: { idleMs: number };
}

/** A manifest, with the assets that its resource requirements reference. */
export interface CompiledAgent {
  manifest: AgentManifest;
  assets: Asset[];
}
