import type { Run } from '../../runs/log/run.ts';

/**
 * The estimated event count above which a run continues in a new execution. Step Functions fails an execution at 25,000
 * events. The margin is for retries, which are not estimated, and for a Map that is in progress.
 */
export const MAX_EVENT_COUNT = 15_000;

/** An upper bound for a Task (5 events), its Choice (2), and the wait (6), pause or Map iteration that led to it. */
export const EVENTS_PER_TASK = 13;

/** Each Task of an agent's state machine appends a record, except a Think state that only routes to a wait. */
export function estimateAgentEventCount({ records, executionStartIndex }: Run): number {
  return (records.length - executionStartIndex) * EVENTS_PER_TASK;
}
