import { countUnreservedCost } from '../../runs/daily-cost.ts';
import { type PendingRunMarker, writePendingRunMarker } from '../../runs/log/pending-run-markers.ts';
import type { RunClosedRecord, RunLogEntry } from '../../runs/log/records.ts';
import { isCurrentAttempt, type Run } from '../../runs/log/run.ts';
import type { LifecycleServices } from '../services.ts';
import { applyLateRecordSideEffects, applySideEffects, runBestEffort, sendTaskSuccess } from './side-effects.ts';

/** Appends a record to a run's log with `RunStore.append`, and then applies its side effects. */
export async function commitRecord(
  services: LifecycleServices,
  runSnapshot: Run,
  createRecord: (run: Run) => RunLogEntry | undefined,
  lateRecordMarker?: PendingRunMarker,
): Promise<{ run: Run; isAppended: boolean }> {
  let previousRun = runSnapshot;
  let needsMarker = false;
  const appendResult = await services.runs.append(runSnapshot, (latestRun) => {
    previousRun = latestRun;
    const record = createRecord(latestRun);
    needsMarker = !lateRecordMarker && (isLateCost(latestRun, record) || isLateSlackChange(latestRun, record));
    return needsMarker ? undefined : record;
  });
  // Reconciliation does not visit an ended run, so without a marker a crash would lose this record's side effects.
  if (needsMarker)
    return commitRecord(services, previousRun, createRecord, await writePendingRunMarker(services, runSnapshot.id));
  const { run, isAppended } = appendResult;
  if (!isAppended) return appendResult;
  await runBestEffort(services, run, () => countUnreservedCost(services, previousRun, run));
  if (run.revision !== previousRun.revision) await runBestEffort(services, run, applySideEffects);
  else if (run.closed)
    await runBestEffort(services, run, async () => {
      await applyLateRecordSideEffects(services, run);
      if (lateRecordMarker) await services.table.delete(lateRecordMarker);
    });
  else if (previousRun.isSuspended && !run.isSuspended) await runBestEffort(services, run, sendTaskSuccess);
  return appendResult;
}

function isLateCost({ closed, children }: Run, record: RunLogEntry | undefined): boolean {
  if (!closed || !record) return false;
  if (record.type === 'reported') return record.total.costUsd !== (children.get(record.runId)?.total.costUsd ?? 0);
  return 'usage' in record && record.usage !== undefined;
}

function isLateSlackChange({ closed, slackMessages }: Run, record: RunLogEntry | undefined): boolean {
  if (!closed || !record) return false;
  if (record.type === 'notified') return record.slackMessages !== undefined;
  return slackMessages !== undefined && (record.type === 'finished' || record.type === 'resolved');
}

/** Appends a `closed` record, unless `attempt` has already ended. */
export async function closeRun(
  services: LifecycleServices,
  runSnapshot: Run,
  attempt: number,
  closedRecordFields: Omit<RunClosedRecord, 'type'>,
): Promise<Run> {
  const record: RunClosedRecord = { type: 'closed', ...closedRecordFields };
  // JMESPath is loaded only here, so that it adds nothing to the cold start of the Think function.
  const verdictQuery = runSnapshot.created.verdictSpec?.query ? await import('./verdict-query.ts') : undefined;
  const { run } = await commitRecord(services, runSnapshot, (latestRun) =>
    isCurrentAttempt(latestRun, attempt) ? (verdictQuery?.addVerdict(latestRun, record) ?? record) : undefined,
  );
  return run;
}
