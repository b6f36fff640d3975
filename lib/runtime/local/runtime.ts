import { lookup as systemLookup } from 'node:dns';
import { mkdirSync, writeFileSync } from 'node:fs';
import type { LookupFunction } from 'node:net';
import { join } from 'node:path';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { BackgroundTasks } from '../../core/util/background-tasks.ts';
import { startOrEnqueueRun } from '../../engine/lifecycle/admission.ts';
import { closeAbandonedRun } from '../../engine/lifecycle/reconcile.ts';
import type { DeployedDefinition, Services } from '../../engine/services.ts';
import { findLastClaimedRun } from '../../runs/incidents/store.ts';
import type { RunCreatedRecord } from '../../runs/log/records.ts';
import {
  getExecutionName,
  isWaitingForIncident,
  isWaitingForSession,
  listOpenCalls,
  type Run,
} from '../../runs/log/run.ts';
import { listPendingRequests } from '../../runs/projections/pending.ts';
import { findLastRun } from '../../runs/sessions/sessions.ts';
import { createStores, type Stores } from '../../runs/stores.ts';
import { createDirectoryBlobs } from './blobs.ts';
import { openDatabase } from './database.ts';
import { Deployments } from './deployments.ts';
import { ExecutionLocks, type OwnerKind } from './execution-locks.ts';
import { LocalExecutions } from './executions.ts';
import { purgeExpiredData } from './expiry.ts';
import { createLocalFunctions } from './functions.ts';
import { createEnvironmentSecretReader, type Environment } from './secrets.ts';

/** The maximum delay in a running process between recording a run or a decision and starting the state machine. */
const START_GRACE_MS = 30_000;

export interface LocalRuntimeOptions {
  dataDirectory: string;
  env: Environment;
  log: Services['log'];
  /** Set by a long-running process, which can queue runs and start them later. */
  isQueueingEnabled?: boolean;
  publishRunEvent?: Services['publishRunEvent'];
  lookup?: LookupFunction;
  now?: () => number;
  /** Overrides the state machine's delay before every retry. */
  retryDelayMs?: number;
}

export interface LocalRuntime extends Services, AsyncDisposable {
  deployments: Deployments;
  executions: LocalExecutions;
  /**
   * Returns the kind of the exited process that owned `run`, or undefined if `run` has a running owner or requires
   * none.
   */
  findExitedOwner(run: Run): Promise<OwnerKind | undefined>;
  /** Closes `run` if its process has exited, so that it is no longer reported as running. */
  closeIfAbandoned(run: Run): Promise<Run>;
  /** Resumes `run` if its process has exited or its wait has timed out, as Step Functions would. */
  recoverRun(run: Run): Promise<void>;
  /**
   * Reconciles a `run` that a command follows: closes it if its process has exited, and starts it or its child
   * runs once another process has transferred a session or an incident to them.
   */
  superviseRun(run: Run): Promise<void>;
  /** Deletes data whose retention period has expired, at most once a day. */
  purgeExpiredData(): Promise<void>;
  /**
   * Waits for in-flight writes to be recorded. Unless `isQueueingEnabled` is true, running runs end as
   * `interrupted`.
   */
  close(): Promise<void>;
}

/** Runs contain alerts and tool results, so a new `dataDirectory` is restricted to its owner and excluded from Git. */
export function createDataDirectory(dataDirectory: string): void {
  if (mkdirSync(dataDirectory, { recursive: true, mode: 0o700 }))
    writeFileSync(join(dataDirectory, '.gitignore'), '*\n');
}

/** Provides all the services of a deployed stack, in this process and one data directory. */
export function openLocalRuntime(options: LocalRuntimeOptions): LocalRuntime {
  const {
    dataDirectory,
    env,
    log,
    isQueueingEnabled = false,
    publishRunEvent = async () => {},
    lookup,
    now,
    retryDelayMs,
  } = options;
  createDataDirectory(dataDirectory);
  const assetsDirectory = join(dataDirectory, 'assets');
  const database = openDatabase(dataDirectory);
  const stores: Stores = createStores(
    database.table,
    createDirectoryBlobs(join(dataDirectory, 'blobs')),
    now,
    (createdRecord) =>
      // The definition file may have been deleted.
      runtime.getDeployedDefinition(createdRecord).then(
        ({ manifest }) => manifest.redact,
        () => undefined,
      ),
  );
  const deployments = new Deployments(assetsDirectory);
  const locks = new ExecutionLocks(join(dataDirectory, 'executions'), isQueueingEnabled ? 'server' : 'command');
  const executions = new LocalExecutions(() => runtime, locks, retryDelayMs);
  const slackUpdates = new BackgroundTasks();

  const runtime: LocalRuntime = {
    ...stores,
    executions,
    deployments,
    log,
    isQueueingEnabled,
    publishRunEvent,
    async startSlackUpdate(_agent, request) {
      const updateModule = import('../../engine/approvals/notifiers/slack/update.ts');
      slackUpdates.addTask(updateModule.then(({ updateSlackMessages }) => updateSlackMessages(runtime, request)));
    },
    compactTable: database.compact,
    getAssetPath: (hash) => join(assetsDirectory, hash),
    getSecret: createEnvironmentSecretReader(env),
    functions: createLocalFunctions({ assetsDirectory, env, log: (line) => log('tool printed', { line }) }),
    lookup: lookup ?? systemLookup,
    async getDeployedDefinition<M extends Manifest>({ agent, origin }: Pick<RunCreatedRecord, 'agent' | 'origin'>) {
      if (!origin) throw new Error(`This run of ${agent} was not started from a file on this machine.`);
      return (await deployments.get(origin, agent)) as DeployedDefinition<M>;
    },
    async findExitedOwner(run) {
      if (run.closed) return undefined;
      const state = await executions.getState(run);
      if (state === 'exited') return locks.isOwnedByCommand(getExecutionName(run)) ? 'command' : 'server';
      const isUnowned = state === 'absent' && run.status === 'running' && stores.now() - run.updatedAt > START_GRACE_MS;
      // Only a server exits and leaves its runs open.
      return isUnowned ? 'server' : undefined;
    },
    closeIfAbandoned: async (run) =>
      (await runtime.findExitedOwner(run)) ? closeAbandonedRun(runtime, run, 'exited') : run,
    async recoverRun(run) {
      const isOverdue = listPendingRequests(run).some(({ expiresAt }) => Date.parse(expiresAt) <= stores.now());
      if (!run.closed && (!run.isSuspended || isOverdue)) await startOrEnqueueRun(runtime, run);
    },
    async superviseRun(runSnapshot) {
      const run = await runtime.closeIfAbandoned(runSnapshot);
      const childIds = listOpenCalls(run).flatMap(({ child }) => child?.runId ?? []);
      for (const candidateRun of [run, ...(await Promise.all(childIds.map((id) => stores.runs.find(id))))]) {
        if (!candidateRun || candidateRun.closed) continue;
        if (!candidateRun.created.session?.queue && !candidateRun.created.waitsForIncident) continue;
        const blockingRun = await findBlockingRun(stores, candidateRun);
        // The process that would close or start `blockingRun` may have exited.
        const latestBlockingRun = blockingRun && (await runtime.closeIfAbandoned(blockingRun));
        if (latestBlockingRun && stores.now() - latestBlockingRun.updatedAt > START_GRACE_MS)
          await runtime.recoverRun(latestBlockingRun);
        await runtime.recoverRun(candidateRun);
      }
    },
    purgeExpiredData: () =>
      purgeExpiredData(dataDirectory, stores, database.compact).catch((error: Error) =>
        log('purge failed', { error: error.message }, 'warn'),
      ),
    async close() {
      await executions.stop();
      locks.close();
      await slackUpdates.waitForTasks();
      await runtime.purgeExpiredData();
      await Promise.all([deployments.close(), database.close()]);
    },
    [Symbol.asyncDispose]: () => runtime.close(),
  };
  return runtime;
}

/** Returns the last run to acquire the incident or the session for which `run` is queued. */
async function findBlockingRun(stores: Stores, run: Run): Promise<Run | undefined> {
  const { session } = run.created;
  if (isWaitingForIncident(run)) return findLastClaimedRun(stores, run);
  return session && isWaitingForSession(run) ? findLastRun(stores, session.key) : undefined;
}
