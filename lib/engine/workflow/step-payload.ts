import type { BranchDecision } from '../../runs/log/records.ts';
import type { StatePayload } from '../lifecycle/state-payload.ts';

/**
 * Selects the state after a step. `blocked` waits for `calls`, `pause` waits for `waitSeconds`, `error` takes the
 * step's error branch, `items` runs the iterations in `lanes`, `continue` moves to a new execution, and `stop` ends the
 * run.
 */
export type StepRoute =
  'done' | 'blocked' | 'pause' | 'error' | 'items' | 'continue' | 'stop' | 'default' | `case ${number}`;

export interface StepPayload
  extends Pick<StatePayload, 'runId' | 'attempt' | 'calls' | 'waitSeconds' | 'ending' | 'caught' | 'eventCount'> {
  next: StepRoute;
  /** The index of the current item in each enclosing loop. */
  lane?: number[];
  /** The payloads of a loop's iterations: the Map's inputs and, after the Map, its outputs. */
  lanes?: StepPayload[];
  /** The number of concurrent iterations across all enclosing loops. Each multiplies its event count by this. */
  parallelCount?: number;
  /** The decisions that the next record will store. As a step's routing, only the decisions of that step. */
  branches?: BranchDecision[];
}

export type StepRouting = Omit<StepPayload, 'runId' | 'attempt' | 'lane'>;

/** Returns the key of one step in one iteration, such as `ticket.2`. */
export function buildStepKey(id: string, itemIndexes: number[]): string {
  return [id, ...itemIndexes].join('.');
}
