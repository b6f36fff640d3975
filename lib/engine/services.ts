import type { LookupFunction } from 'node:net';
import type { AgentManifest } from '../core/manifest/agent.ts';
import type { Tool } from '../core/manifest/tool.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import type { JsonObject } from '../core/util/json.ts';
import type { ItemKey } from '../io/storage/table.ts';
import type { Model } from '../models/model.ts';
import type { FeedbackExample } from '../runs/feedback/examples.ts';
import type { RunCreatedRecord, RunOrigin } from '../runs/log/records.ts';
import type { Run } from '../runs/log/run.ts';
import type { Stores } from '../runs/stores.ts';
import type { FunctionInvoker, ToolRunner } from '../tools/tool-runner.ts';

/** The default is `info`. */
export type LogLevel = 'info' | 'warn';

/** The dependencies of the code that starts, controls and reconciles runs. */
export interface LifecycleServices extends Stores {
  executions: Executions;
  /** False for a command that serves one run and then exits, which neither queues nor starts unrelated runs. */
  isQueueingEnabled: boolean;
  /**
   * This deployment's name, and those of the others whose run events its triggers accept by default.
   * Unset locally, where no event bus is shared.
   */
  deployment?: { name: string; peers: string[] };
  /** The URL of the console's page, if a console is served. */
  consoleUrl?: string;
  /** Publishes, at least once, that `run` has ended or is waiting for an approval or a message. */
  publishRunEvent(run: Run): Promise<void>;
  /** Starts `updateSlackMessages` with the services of `agent`, and does not wait for it. */
  startSlackUpdate(agent: string, request: SlackUpdateRequest): Promise<void>;
  /** On AWS, publishes the metrics of an ended `run`. Repeated calls for one attempt publish them once. */
  publishMetrics?(run: Run): Promise<void>;
  /** Locally, removes deleted items from the table's files. It rewrites every file, so call it once per batch. */
  compactTable?(): Promise<void>;
  /**
   * Writes an operator log entry. `fields` may contain ids, statuses and counts, never prompts, arguments or results.
   */
  log(event: string, fields: JsonObject, level?: LogLevel): void;
}

export interface SlackUpdateRequest {
  runId: string;
  /** The pending-run marker to delete once the run's messages are up to date. */
  marker: ItemKey;
}

/** The dependencies of the state machine's handlers. */
export interface Services extends LifecycleServices {
  /** Returns the currently deployed agent or workflow, which may have changed since the run started. */
  getDeployedDefinition<M extends Manifest = AgentManifest>(
    reference: Pick<RunCreatedRecord, 'agent' | 'origin'>,
  ): Promise<DeployedDefinition<M>>;
  getSecret(name: string): Promise<string>;
  functions: FunctionInvoker;
  getAssetPath(hash: string): string;
  lookup: LookupFunction;
  /** The URL of the HTTP API without a trailing slash, if the API is served. */
  apiUrl?: string;
}

export interface DeployedDefinition<M extends Manifest = AgentManifest> {
  manifest: M;
  origin?: RunOrigin;
  /** Set in a local catalog while the file is invalid. `manifest` is then its last valid version, which must not start. */
  definitionError?: string;
  /** Set if a scripted model replaces the models of the agent and its tools. */
  getScriptedUrl?(run: Run, tool?: string): string;
  /** In a test, returns the stub that replaces the agent's model. */
  getModel?(run: Run): Model;
  /** In a backtest, returns the examples that replace the stored feedback. */
  getFeedbackExamples?(run: Run, maxCount: number): FeedbackExample[];
  /** In a test, returns the stub that replaces the runner of `tool`. */
  getToolStub?(tool: Tool): ToolRunner | undefined;
}

/** The agents and workflows that external callers can start, by name. */
export type Catalog = ReadonlyMap<string, DeployedDefinition<Manifest>>;

/** `exhausted` is an execution that Step Functions has failed at its limit of history events. */
export type ExecutionState = 'absent' | 'running' | 'stopped' | 'exhausted' | 'exited';

/** Controls state machine executions. Each method applies to the run's current attempt, and is idempotent. */
export interface Executions {
  /** Throws `MachineNotFoundError` if the run's state machine does not exist or is being deleted. */
  start(run: Run): Promise<void>;
  getState(run: Run): Promise<ExecutionState>;
  /** Sends task success for `token`. A token that was already used or has timed out is ignored. */
  resumeExecution(run: Run, token: string): Promise<void>;
}
