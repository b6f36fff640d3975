import { flattenSteps, type LoopStep } from '../../core/manifest/workflow.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import type { Json } from '../../core/util/json.ts';
import type { BranchDecision, LoopItemsRecord } from '../../runs/log/records.ts';
import { isCurrentAttempt, type Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getUnmaskedRun } from '../../runs/masking/views.ts';
import { findUnrecordedBranches } from './branches.ts';
import { findUnavailableExpressions } from './dry-run.ts';
import { saveListPages } from './list-pages.ts';
import { buildWorkflowScope, createItemGetter, readLoopItems, StepError } from './scope.ts';
import { buildStepKey } from './step-payload.ts';
import { hasStepReferences } from './step-references.ts';

/** Every item adds records to the run's log, all of which a cold container reads. */
const MAX_LOOP_ITEM_COUNT = 500;

/** Whether the current attempt has recorded the list of the loop `key`. */
export function hasRecordedLoopItems(run: Run, key: string): boolean {
  return run.loopItems.get(key)?.attempt === run.attempt;
}

/**
 * Records the items of the last of `loops`. Results are reused by item index, so this throws `StepError` if the item at
 * a processed index has changed: it would be treated as completed.
 */
export async function recordLoopItems(
  runs: RunStore,
  runSnapshot: Run,
  loops: LoopStep[],
  itemIndexes: number[],
  branches: BranchDecision[] | undefined,
): Promise<Run> {
  const loop = loops.at(-1) as LoopStep;
  const key = buildStepKey(loop.id, itemIndexes);
  const unmaskedRun = getUnmaskedRun(runSnapshot);
  const items = await resolveLoopItems(runs, unmaskedRun, loops, itemIndexes);
  const fingerprints = items.map((item) => computeFingerprint(item).slice(0, 12));
  const changedIndex = (unmaskedRun.loopItems.get(key)?.items ?? []).findIndex(
    (item, index) => item !== fingerprints[index] && isItemProcessed(runSnapshot, loop, itemIndexes, index),
  );
  if (changedIndex >= 0)
    throw new StepError(
      `its list has changed at item ${changedIndex}, which was already processed. Restore the list and resume, or start a new run.`,
    );

  const itemsRecord: LoopItemsRecord = {
    type: 'listed',
    stepKey: key,
    items: fingerprints,
    itemCount: items.length,
    branches: findUnrecordedBranches(runSnapshot, branches),
  };
  // Only a list with step references is paged. Any other is derived from the log or from an outer loop's item, which
  // each process already reads.
  if (items.length > 0 && hasStepReferences(loop.items)) {
    const getMaskedItem = await createItemGetter(runs, runSnapshot, loops, itemIndexes);
    itemsRecord.pages = await saveListPages(runs, runSnapshot, items, [...items.keys()].map(getMaskedItem));
  }
  const { run } = await runs.append(runSnapshot, (latestRun) =>
    isCurrentAttempt(latestRun, runSnapshot.attempt) && !hasRecordedLoopItems(latestRun, key) ? itemsRecord : undefined,
  );
  return run;
}

/** Returns the items of the last of `loops`, or an empty list if a dry run cannot compute them. */
async function resolveLoopItems(runs: RunStore, run: Run, loops: LoopStep[], itemIndexes: number[]): Promise<Json[]> {
  const template = loops.at(-1)?.items;
  const items = await readLoopItems(runs, run, loops, itemIndexes).catch(async (error: unknown) => {
    if (!run.created.dryRun) throw error;
    const scope = await buildWorkflowScope(runs, run, loops.slice(0, -1), itemIndexes, template);
    if (findUnavailableExpressions(run, template, scope).length > 0) return [];
    throw error;
  });
  if (items.length > MAX_LOOP_ITEM_COUNT)
    throw new StepError(`its list has ${items.length} items, and the limit is ${MAX_LOOP_ITEM_COUNT}.`);
  return items;
}

/** A tool call that is known to have failed has no result to reuse, so its item may still be changed. */
function isItemProcessed(run: Run, loop: LoopStep, itemIndexes: number[], index: number): boolean {
  const prefixes = flattenSteps(loop.steps).map(({ step }) => `${buildStepKey(step.id, [...itemIndexes, index])}.`);
  return (
    run.completedLoopItems.get(buildStepKey(loop.id, itemIndexes))?.has(index) ||
    [...run.calls.values()].some(
      (call) =>
        (call.child || call.result?.status !== 'error') &&
        prefixes.some((prefix) => `${call.stepKey}.`.startsWith(prefix)),
    )
  );
}
