import { buildStateMachine, type HandlerName } from '../../../statemachines/index.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { closeAbandonedRun } from '../../engine/lifecycle/reconcile.ts';
import type { ExecutionState, Executions, Services } from '../../engine/services.ts';
import { parseExecutionName } from '../../runs/execution-name.ts';
import { getExecutionName, isCurrentAttempt, type Run } from '../../runs/log/run.ts';
import type { ExecutionLocks } from './execution-locks.ts';
import { handlerLoaders } from './handlers.ts';

/** Runs the state machine and its handlers in this process. */
export class LocalExecutions implements Executions {
  readonly #getServices: () => Services;
  readonly #locks: ExecutionLocks;
  readonly #retryDelayMs: number | undefined;
  readonly #activeExecutions = new Map<Promise<void>, { run: Run; controller: AbortController }>();
  #isStopped = false;

  constructor(getServices: () => Services, locks: ExecutionLocks, retryDelayMs?: number) {
    this.#getServices = getServices;
    this.#locks = locks;
    this.#retryDelayMs = retryDelayMs;
  }

  async start(run: Run): Promise<void> {
    if (this.#isStopped || !this.#locks.acquire(getExecutionName(run))) return;
    const controller = new AbortController();
    const completion: Promise<void> = this.#runExecution(run, controller.signal)
      .catch((error: Error) =>
        this.#getServices().log('execution failed', { runId: run.id, error: error.message }, 'warn'),
      )
      .finally(() => this.#activeExecutions.delete(completion));
    this.#activeExecutions.set(completion, { run, controller });
  }

  async getState(run: Run): Promise<ExecutionState> {
    return run.isSuspended ? 'running' : this.#locks.getState(getExecutionName(run));
  }

  /** The ids of the runs whose execution lock is held by a process, which may have exited. */
  listLockedRunIds(): Set<string> {
    return new Set(this.#locks.listExecutions().flatMap((name) => parseExecutionName(name) ?? []));
  }

  /** A local execution exits when it is suspended, so resuming starts a new execution. */
  async resumeExecution(run: Run): Promise<void> {
    if (!run.closed) await this.start(run);
  }

  /**
   * Waits until the active states of the ended or waiting run `runId`, and of its child runs, have recorded their
   * results.
   */
  async drainRun(runId: string): Promise<void> {
    const relatedExecutions = [...this.#activeExecutions].filter(([, { run }]) =>
      [run.id, run.created.parent?.runId].includes(runId),
    );
    const completions = relatedExecutions.map(async ([completion, { run, controller }]) => {
      // A cancelled run may be in the delay before a retry.
      if ((await this.#getServices().runs.read(run.id)).status === 'cancelled') controller.abort();
      await completion;
    });
    await Promise.all(completions);
  }

  /** Stops starting states, and waits until the active states have recorded their results. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    for (const { controller } of this.#activeExecutions.values()) controller.abort();
    await Promise.all(this.#activeExecutions.keys());
  }

  async #runExecution(run: Run, signal: AbortSignal): Promise<void> {
    const services = this.#getServices();
    const exitReason = await this.#runStateMachine(run, signal)
      .catch((error: Error) => services.log('execution failed', { runId: run.id, error: error.message }, 'warn'))
      .finally(() => this.#locks.release(getExecutionName(run)));
    // Read after releasing the lock: a process that recorded a decision while the lock was held could not start the
    // execution.
    const latestRun = await services.runs.read(run.id);
    if (!isCurrentAttempt(latestRun, run.attempt) || latestRun.isSuspended) return;
    // A server recovers its runs when it restarts.
    if (signal.aborted && services.isQueueingEnabled) return;
    await (exitReason === 'suspended' && !signal.aborted
      ? this.start(latestRun)
      : closeAbandonedRun(services, latestRun, 'exited'));
  }

  async #runStateMachine(run: Run, signal: AbortSignal): Promise<'ended' | 'suspended'> {
    const services = this.#getServices();
    const [{ executeStateMachine }, { manifest }] = await Promise.all([
      import('./engine.ts'),
      services.getDeployedDefinition<Manifest>(run.created),
    ]);
    // An AWS execution keeps the definition that it started with, so use the steps in the workflow snapshot.
    const { steps } = run.workflowSnapshot?.attempt === run.attempt ? run.workflowSnapshot : {};
    const executionManifest = steps && manifest.kind === 'workflow' ? { ...manifest, steps } : manifest;
    return executeStateMachine(
      buildStateMachine(executionManifest, { partition: 'aws', getFunctionArn: (handler) => handler }),
      {
        name: getExecutionName(run),
        input: { runId: run.id, attempt: run.attempt },
        invokeFunction: async (name, event) => (await handlerLoaders[name as HandlerName]())(services, event as never),
        onTask: (state, { bytes, error }) =>
          services.log(
            error ? 'state failed' : 'state ended',
            {
              runId: run.id,
              state,
              bytes,
              error: error?.message ?? null,
            },
            error ? 'warn' : 'info',
          ),
        signal,
        retryDelayMs: this.#retryDelayMs,
      },
    );
  }
}
