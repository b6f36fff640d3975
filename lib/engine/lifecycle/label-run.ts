import pMap from 'p-map';
import { updateCorrectionFlag } from '../../retrieval/memory/correction-flag.ts';
import { ConflictError } from '../../runs/conflict.ts';
import { addFeedbackEntries } from '../../runs/feedback/feedback-index.ts';
import { saveJudgement } from '../../runs/feedback/reuse/store.ts';
import { writePendingRunMarker } from '../../runs/log/pending-run-markers.ts';
import type { RunLabelledRecord } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { getMasker } from '../../runs/masking/views.ts';
import { areSideEffectsApplied, writeSummary } from '../../runs/projections/summaries.ts';
import { isRunCounted, markRunForCounting } from '../../runs/statistics/pending.ts';
import type { LifecycleServices } from '../services.ts';
import { applySideEffects } from './side-effects.ts';

/** Every reader of a run replays all of its records. */
export const MAX_LABELS_PER_RUN = 50;
const RUN_UPDATE_CONCURRENCY = 8;

/**
 * Appends a label, unless it equals the latest one. Unlike `commitRecord`, this throws if a side effect fails, and a
 * repeated call applies the side effects again. `tenantKey` is the tenant of the run.
 */
export async function labelRun(
  services: LifecycleServices,
  runSnapshot: Run,
  tenantKey: string | undefined,
  { label, by: actor, comment }: Omit<RunLabelledRecord, 'type'>,
): Promise<Run> {
  const createLabelRecord = (run: Run): RunLabelledRecord | undefined => {
    const labelRecords = run.records.filter((record) => record.type === 'labelled');
    const latestLabelRecord = labelRecords.at(-1);
    const storedComment = comment && getMasker(run).maskExternalData(comment);
    if (
      latestLabelRecord?.label === label &&
      latestLabelRecord.by === actor &&
      latestLabelRecord.comment === storedComment
    )
      return undefined;
    if (labelRecords.length >= MAX_LABELS_PER_RUN)
      throw new ConflictError(`Run ${run.id} has been labelled ${MAX_LABELS_PER_RUN} times, which is the limit.`);
    return { type: 'labelled', label, by: actor, comment };
  };
  // This throws at the limit, before anything is written.
  createLabelRecord(runSnapshot);
  await addFeedbackEntries(services.table, runSnapshot, tenantKey);
  const pendingRunMarker = await writePendingRunMarker(services, runSnapshot.id);
  const { run } = await services.runs.append(runSnapshot, createLabelRecord);
  await applyLabelSideEffects(services, run);
  await services.table.delete(pendingRunMarker);
  return run;
}

/**
 * A label changes no status, so it publishes no event and is not reported to a parent run. Its summary must not hide
 * the pending side effects of an earlier record.
 */
export async function applyLabelSideEffects(services: LifecycleServices, run: Run): Promise<void> {
  const updateDerivedData = async (runId: string): Promise<void> => {
    const storedRun = await services.runs.find(runId);
    if (!storedRun) return;
    await saveJudgement(services, storedRun);
    await updateCorrectionFlag(services, storedRun);
  };
  await pMap([run.id, ...run.children.keys()], updateDerivedData, { concurrency: RUN_UPDATE_CONCURRENCY });
  if (!(await areSideEffectsApplied(services.table, run))) return applySideEffects(services, run);
  if (isRunCounted(run)) await markRunForCounting(services, run);
  await writeSummary(services.table, run);
}
