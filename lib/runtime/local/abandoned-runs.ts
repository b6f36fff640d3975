import { createFailedOutcome } from '../../runs/log/records.ts';
import { replayRunLog } from '../../runs/log/replay.ts';
import type { Run } from '../../runs/log/run.ts';
import { listSummaryItems, refreshStartingSummary } from '../../runs/projections/summaries.ts';
import type { LocalRuntime } from './runtime.ts';

const INTERRUPTED_OUTCOME = createFailedOutcome(
  'interrupted',
  'Its process exited before the run ended. `stepagent runs resume` or `stepagent dev` continues it.',
);

export interface AbandonedRuns {
  /** The runs, keyed by id, that have ended or whose command has exited, but whose summary has an open status. */
  endedRuns: Map<string, Run>;
  /** The ids of the runs that `stepagent dev` resumes when it restarts. */
  suspendedRunIds: string[];
}

/**
 * Finds the runs that no process is executing. It is read-only, so that a later `stepagent dev` can still continue
 * them.
 */
export async function findAbandonedRuns(runtime: LocalRuntime): Promise<AbandonedRuns> {
  const { runs } = runtime;
  const abandonedRuns: AbandonedRuns = { endedRuns: new Map(), suspendedRunIds: [] };
  const lockedRunIds = runtime.executions.listLockedRunIds();
  for await (const item of listSummaryItems(runtime.table, { open: true }, runtime.now())) {
    const { runId, status } = (await refreshStartingSummary(runs, item)).summary;
    // A process may be killed after it starts an execution and before it updates the summary.
    if (status !== 'running' && !lockedRunIds.has(runId)) continue;
    const run = await runs.find(runId);
    if (!run) continue;
    const exitedOwner = await runtime.findExitedOwner(run);
    if (run.closed) abandonedRuns.endedRuns.set(runId, run);
    else if (exitedOwner === 'command') abandonedRuns.endedRuns.set(runId, toInterruptedRun(run));
    else if (exitedOwner === 'server') abandonedRuns.suspendedRunIds.push(runId);
  }
  return abandonedRuns;
}

function toInterruptedRun({ id, records, updatedAt }: Run): Run {
  return replayRunLog(id, [...records, { type: 'closed', ending: INTERRUPTED_OUTCOME, output: null, at: updatedAt }]);
}
