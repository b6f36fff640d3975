import { flattenSteps, type LoopStep } from '../../core/manifest/workflow.ts';
import { isCurrentAttempt, type Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getUnmaskedRun } from '../../runs/masking/views.ts';
import { EVENTS_PER_TASK } from '../lifecycle/execution-history.ts';
import { findUnrecordedBranches } from './branches.ts';
import { hasRecordedLoopItems, recordLoopItems } from './loop-items.ts';
import { buildStepKey, type StepPayload, type StepRouting } from './step-payload.ts';

/**
 * An execution cannot be continued during an iteration, so the events of one batch must be within its history limit.
 */
const MAX_BATCH_EVENT_COUNT = 8000;

export interface LoopPayload extends StepPayload {
  lane: number[];
  parallelCount: number;
  isHistoryFull: boolean;
}

/**
 * Records the items that have just ended, and starts the next batch. An item that must wait exits the Map and is
 * re-entered later, so the execution is suspended in only one state, with no other item in progress.
 */
export async function advanceLoop(
  runs: RunStore,
  runSnapshot: Run,
  step: LoopStep,
  outerLoops: LoopStep[],
  {
    runId,
    attempt,
    lane: itemIndexes,
    lanes: iterations = [],
    parallelCount,
    eventCount,
    isHistoryFull,
    branches,
  }: LoopPayload,
): Promise<StepRouting> {
  const key = buildStepKey(step.id, itemIndexes);
  const runWithItems = hasRecordedLoopItems(runSnapshot, key)
    ? runSnapshot
    : await recordLoopItems(runs, runSnapshot, [...outerLoops, step], itemIndexes, branches);
  const fingerprints = getUnmaskedRun(runWithItems).loopItems.get(key)?.items ?? [];

  const {
    stop: [stoppedItem] = [],
    blocked: blockedItems = [],
    continue: yieldedItems = [],
    done: finishedItems = [],
  } = Object.groupBy(iterations, classifyItem);
  const finishedIndexes = finishedItems.map((item) => item.lane?.at(-1) as number);
  const itemBranches = iterations.flatMap((item) => item.branches ?? []);
  const isUnfinished = (run: Run, index: number): boolean => !run.completedLoopItems.get(key)?.has(index);
  const { run } = await runs.append(runWithItems, (latestRun) =>
    isCurrentAttempt(latestRun, attempt) && finishedIndexes.some((index) => isUnfinished(latestRun, index))
      ? {
          type: 'advanced',
          stepKey: key,
          items: finishedIndexes,
          branches: findUnrecordedBranches(latestRun, itemBranches),
        }
      : undefined,
  );

  if (stoppedItem)
    return { next: 'stop', ending: stoppedItem.ending, caught: stoppedItem.caught, branches: itemBranches };
  if (blockedItems.length > 0 && finishedIndexes.length + yieldedItems.length === 0) {
    const waitSeconds = Math.min(...blockedItems.map((item) => item.waitSeconds as number));
    return { next: 'blocked', calls: blockedItems.flatMap((item) => item.calls ?? []), waitSeconds };
  }
  if (isHistoryFull && iterations.length > 0) return { next: 'continue' };
  const remainingIndexes = [...fingerprints.keys()].filter((index) => isUnfinished(run, index));
  const batch = remainingIndexes.slice(0, computeBatchSize(step, parallelCount));
  if (batch.length === 0) return { next: 'done' };
  const sharedFields = { runId, attempt, eventCount, parallelCount: parallelCount * batch.length };
  return {
    next: 'items',
    lanes: batch.map((index) => ({ ...sharedFields, lane: [...itemIndexes, index], next: 'done' })),
  };
}

function classifyItem({ next, caught: caughtError }: StepPayload): 'stop' | 'blocked' | 'continue' | 'done' {
  if (caughtError) return 'stop';
  return next === 'stop' || next === 'blocked' || next === 'continue' ? next : 'done';
}

function computeBatchSize({ steps, concurrency }: LoopStep, parallelCount: number): number {
  const eventsPerItem = parallelCount * flattenSteps(steps).length * EVENTS_PER_TASK;
  return Math.max(1, Math.min(concurrency, Math.floor(MAX_BATCH_EVENT_COUNT / eventsPerItem)));
}
