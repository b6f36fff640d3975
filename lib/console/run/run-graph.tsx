import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { describeTimelineEntry } from '../../api/contract/describe-history.ts';
import type { CallTrace, Result, TimelineEntry } from '../../client/index.ts';
import { StepSequence, type StepVisit } from '../agents/workflow-graph.tsx';
import { formatCountWithNoun } from '../format.ts';
import { STATUS_STYLES } from '../parts/badge.tsx';
import { countChildFailures } from './status.tsx';

/** The latest call or decision of a step in one loop iteration. */
type StepState = CallTrace | TimelineEntry;

/** Renders the workflow snapshot of `run`, and highlights the executed path. */
export function RunGraph({ run }: { run: Result }): JSX.Element {
  const visits = useMemo(() => collectStepVisits(run), [run]);
  if (!run.outline) return <p class="muted">The run has not started.</p>;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a wide graph must be scrollable from the keyboard.
    <section class="canvas run-graph" aria-label="Path of the run" tabIndex={0}>
      <div class="workflow-graph">
        <StepSequence steps={run.outline} tools={[]} visits={visits} />
      </div>
    </section>
  );
}

function collectStepVisits(run: Result): Map<string, StepVisit> {
  const { steps, timeline = [] } = run;
  const statesByKey = new Map<string, StepState>();
  for (const entry of timeline) if ('stepId' in entry) statesByKey.set(entry.stepId, entry);
  for (const { id = '', toolCalls } of steps) statesByKey.set(id, toolCalls[0] as CallTrace);
  const statesByStepId = Map.groupBy(statesByKey, ([key]) => key.split('.')[0] as string);
  return new Map(
    statesByStepId.entries().map(([id, pairs]) => [
      id,
      toStepVisit(
        run,
        pairs.map(([, state]) => state),
      ),
    ]),
  );
}

function toStepVisit(run: Result, states: StepState[]): StepVisit {
  const entries = states.filter((state) => 'type' in state);
  const statuses = states.flatMap((state) => ('type' in state ? [] : state.dryRun ? [] : state.status));
  const labels = [...Map.groupBy(states, describeState)].map(([label, { length }]) =>
    states.length > 1 ? `${label} × ${length}` : label,
  );
  const warningCount = states.reduce(
    (sum, state) => sum + ('type' in state || !state.runId ? 0 : countChildFailures(run, state.id)),
    0,
  );
  if (warningCount > 0) labels.push(formatCountWithNoun(warningCount, 'warning'));
  const worstStatus = statuses.find((status) => status !== 'ok') ?? statuses[0];
  const isSkipped = states.every((state) => 'type' in state && state.type === 'skip');
  const tone = worstStatus ? STATUS_STYLES[worstStatus][1] : isSkipped ? 'neutral' : 'accent';
  const reasons = new Set(entries.flatMap((entry) => describeTimelineEntry(entry).reason ?? []));
  return {
    label: labels.join(', '),
    tone: tone === 'success' && warningCount > 0 ? 'caution' : tone,
    reason: [...reasons].join('; '),
    isSkipped,
    takenCases: new Set(entries.flatMap((entry) => (entry.type === 'switch' ? [entry.case] : []))),
  };
}

function describeState(state: StepState): string {
  if (!('type' in state)) return state.dryRun ? 'Not executed' : STATUS_STYLES[state.status][0];
  if (state.type === 'switch') return state.case === null ? 'Took otherwise' : `Took ${state.case}`;
  if (state.type !== 'loop') return 'Skipped';
  return state.itemCount === undefined ? 'Entered' : formatCountWithNoun(state.itemCount, 'item');
}
