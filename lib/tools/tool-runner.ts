import type { LookupFunction } from 'node:net';
import type { LongTermMemory } from '../core/manifest/memory.ts';
import type { ModelConfig } from '../core/manifest/model.ts';
import type { FunctionRequirement } from '../core/manifest/requirements.ts';
import type { TemplateScope } from '../core/manifest/template.ts';
import type { FileReference, Tool, ToolEffect, ToolSpec } from '../core/manifest/tool.ts';
import type { Usage } from '../core/messages/usage.ts';
import { StepagentError } from '../core/util/errors.ts';
import type { Json, JsonObject } from '../core/util/json.ts';
import type { Model, ModelAccess } from '../models/model.ts';
import type { MemoryStore } from '../retrieval/memory/store.ts';
import type { RunReview } from '../runs/feedback/run-review.ts';
import type { PassageSource, SkippedTool } from '../runs/log/records.ts';

/** The maximum size of a tool result. A runner stops reading at this limit, and reports it. */
export const MAX_RESULT_BYTES = 25 * 1024 * 1024;

/** The services that a runner uses to connect to external systems. */
export interface ConnectContext extends ModelAccess {
  /** Aborts at the tool's timeout, and when the run is cancelled. */
  signal: AbortSignal;
  scope: TemplateScope;
  /** Masks `value` in results and errors. Values that `getSecret` returns are masked automatically. */
  registerSecret(value: string): void;
  /** Resolves host names. */
  lookup: LookupFunction;
}

export interface CallContext extends ConnectContext {
  runId: string;
  callId: string;
  tool: Pick<Tool, 'parameters' | 'isAttached'>;
  now(): number;
  /** Present if the call is a write. A runner calls `confirm` as soon as it knows that the write succeeded. */
  write?: { confirm(details?: JsonObject): void };
  /** Throws if `result` fails the tool's `successIf`. Only the first call checks, so call it before `select`. */
  checkResult?(result: Json): void;
  run: { uniqueId: string; agent: string; retentionMs: number; dryRun?: boolean };
  /** Opens the memory store for the run's tenant, caller and scope. `missingKeyPart` names a missing key part. */
  openMemory(config: LongTermMemory): Promise<MemoryStore | { missingKeyPart: string }>;
  /** The field names that `redact` lists for this call. */
  redactedNames: string[];
  /** Returns the directory of the asset with `hash`. */
  getAssetPath(hash: string): string;
  /** Adds `source` to the sources in the run's result. */
  citeSource(source: PassageSource): void;
  /** Stores response `metadata`, such as headers, separately from the result, so that the result's shape is stable. */
  recordResponseMetadata(metadata: JsonObject): void;
  /** Builds a regular expression for the secrets and the masked values in `payload`, which a function must not log. */
  buildLogPattern(payload: Json): string | undefined;
  /** Invokes one of the tool's Lambda functions. Errors follow the contract of `ToolRunner.run`. */
  invokeFunction(target: FunctionRequirement, payload: Json): Promise<Json>;
  /** Returns a model whose usage is added to the run's usage. */
  getModel(config: ModelConfig): Model;
  /** Adds `usage` from a call that did not use `getModel` to the run's usage. */
  recordUsage(usage: Usage): void;
  /** Lists this run's calls that have a result, and the files that they saved. */
  listEarlierCalls(): EarlierCall[];
  /**
   * Yields this agent's ended runs for the same tenant and caller, newest first, then `truncated` if it stops early.
   */
  listEarlierRuns(): AsyncIterable<EarlierRun | 'truncated'>;
  /** Reads analysts' feedback on a run that `listEarlierRuns` or the memory store returned. */
  readRunReview(runId: string): Promise<RunReview>;
  /** Stores `file` for the run's retention period. */
  saveFile(file: { name: string; mediaType: string; bytes: Uint8Array }): Promise<FileReference>;
}

export interface EarlierCall {
  id: string;
  tool: string;
  input: Json;
  status: string;
  bytes: number;
  /** Reads the full output, even if the model received only a preview. */
  readOutput(): Promise<Json>;
  /** Present if the result is a file reference. Reads that file's text or rows. */
  readFile?(): Promise<Json>;
}

export interface EarlierRun {
  runId: string;
  createdAt: string;
  status: string;
  readContent(): Promise<{ input: Json; text: string; output: Json }>;
}

export interface DiscoveredTool extends ToolSpec, Pick<Tool, 'unusedFixed'> {
  effect: ToolEffect;
  /** Merged over the definition's `config` when this tool is called. */
  config: object;
}

export interface DiscoveryResult {
  tools: DiscoveredTool[];
  skippedTools?: SkippedTool[];
  /** The server's instructions on how to use its tools. */
  instructions?: string;
}

export interface ToolRunner<Config = never> {
  /**
   * `args` are valid, and include the `fixed` ones. Makes one attempt.
   * After any error other than {@link ToolError} or {@link ToolNotStartedError}, the outcome of a write is unknown.
   */
  run(config: Config, args: JsonObject, context: CallContext): Promise<Json>;
  /** Lists the tools of a definition that sets `discovers`. Their names may be too long, invalid or already in use. */
  discoverTools?(config: Config, context: ConnectContext): Promise<DiscoveryResult>;
}

/** The call was not sent, or was rejected, so nothing was written. The message tells the model what to change. */
export class ToolError extends StepagentError {
  override readonly name = 'ToolError';
  readonly code = 'tool_failed';
}

/** The call was rejected before it started, as by throttling, so a retry is safe even for a write. */
export class ToolNotStartedError extends StepagentError {
  override readonly name = 'ToolNotStartedError';
  readonly code = 'tool_not_started';
}

/** A {@link ToolNotStartedError} that persists for minutes, while Lambda is activating the function. */
export class FunctionNotReadyError extends ToolNotStartedError {}

/** Invokes the functions that tools require. */
export interface FunctionInvoker {
  /** Makes one attempt. Throws {@link ToolError} only if the code had no side effects, as `ToolRunner.run` does. */
  invoke(target: FunctionRequirement, payload: Json, signal: AbortSignal): Promise<Json>;
}
