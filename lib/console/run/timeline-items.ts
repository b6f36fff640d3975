import type { Result, StepTrace, TimelineEntry } from '../../client/index.ts';

export interface StepItem {
  /** Consecutive attempts of a workflow step. An agent's step has one attempt. */
  attempts: [StepTrace, ...StepTrace[]];
  /** The step's attempts in earlier items. */
  earlierAttempts: StepTrace[];
}

type TimelineItem = { key: string } & ({ entry: TimelineEntry } | StepItem);

/**
 * Merges the steps and the timeline entries of a run. A retry joins its step's item only if that is the last item, so
 * that the list grows only at its end.
 */
export function listTimelineItems({ steps, timeline = [] }: Result): TimelineItem[] {
  const entriesByStepNumber = Map.groupBy(timeline.entries(), ([, { afterStep }]) => afterStep);
  const listEntries = (stepNumber: number): TimelineItem[] =>
    (entriesByStepNumber.get(stepNumber) ?? []).map(([index, entry]) => ({ key: `entry ${index}`, entry }));
  const items = steps[0]?.purpose === 'prefetch' ? [] : listEntries(0);
  const lastItemByStepId = new Map<string | number, StepItem>();
  for (const step of steps) {
    const lastItem = lastItemByStepId.get(step.id ?? step.step);
    if (lastItem && lastItem === items.at(-1)) lastItem.attempts.push(step);
    else {
      const earlierAttempts = lastItem ? [...lastItem.earlierAttempts, ...lastItem.attempts] : [];
      const item = { key: `step ${step.step}`, attempts: [step] as [StepTrace], earlierAttempts };
      lastItemByStepId.set(step.id ?? step.step, item);
      items.push(item);
    }
    items.push(...listEntries(step.step));
  }
  return items;
}

/** Counts the failures of the model call that the run is now making. */
export function countModelErrors({ steps, timeline = [] }: Result): number {
  const currentEntries = timeline.slice(timeline.findLastIndex(({ type }) => type === 'resume') + 1);
  const lastStepNumber = steps.at(-1)?.step ?? 0;
  return currentEntries.filter(({ type, afterStep }) => type === 'modelError' && afterStep === lastStepNumber).length;
}
