import pMap from 'p-map';
import type { RunLogEntry, StateMachineMode } from '../../runs/log/records.ts';
import { getMode, isWaitingForIncident, isWaitingForSession, isWaitingForSlot, type Run } from '../../runs/log/run.ts';
import { listSummaryItems, refreshStartingSummary } from '../../runs/projections/summaries.ts';
import type { LifecycleServices } from '../services.ts';
import { commitRecord } from './commit.ts';
import { createMachineDeletedRecord, resolveMissingMachine } from './missing-machine.ts';
import { RUN_CONCURRENCY } from './reconcile.ts';

export interface StateMachineDeletion {
  agent: string;
  mode: StateMachineMode;
  /** The mode of the state machine that replaces it. Undefined if the agent is being removed. */
  deployedMode: StateMachineMode | undefined;
}

/** Closes the open runs of a state machine that is about to be deleted, or moves them to its replacement. */
export async function evictRuns(services: LifecycleServices, deletion: StateMachineDeletion): Promise<void> {
  const { runs, log } = services;
  const evictRun = async (runId: string): Promise<void> => {
    const run = await runs.find(runId);
    if (run) await commitRecord(services, run, (latestRun) => decideEviction(latestRun, deletion, services.now()));
  };
  const summaries = await Array.fromAsync(
    listSummaryItems(services.table, { agent: deletion.agent, open: true }, services.now()),
    async (item) => (await refreshStartingSummary(runs, item)).summary,
  );
  // Queued runs are evicted first: closing any other run frees a slot, which would start a queued run on the state
  // machine that is being deleted.
  for (const isQueued of [true, false]) {
    await pMap(
      summaries.filter(({ status }) => (status === 'queued') === isQueued),
      ({ runId }) =>
        evictRun(runId).catch((error: Error) => log('eviction failed', { runId, error: error.message }, 'warn')),
      { concurrency: RUN_CONCURRENCY },
    );
  }
}

function decideEviction(run: Run, { mode, deployedMode }: StateMachineDeletion, now: number): RunLogEntry | undefined {
  if (run.closed || getMode(run) === deployedMode) return undefined;
  if (deployedMode) {
    const hasNoExecution =
      isWaitingForIncident(run) ||
      (isWaitingForSlot(run) && !run.requeuedAtRecord) ||
      (isWaitingForSession(run) && !run.taskToken);
    if (hasNoExecution) return resolveMissingMachine(run, deployedMode, now);
    // An Express execution does not block the deletion, and may still finish. Otherwise reconciliation closes its run.
    if (mode === 'express') return undefined;
  }
  return createMachineDeletedRecord(run, deployedMode);
}
