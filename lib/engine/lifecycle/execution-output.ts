import { stringifyJson } from '../../core/util/json.ts';
import type { Run } from '../../runs/log/run.ts';
import { buildRunResult, type RunResult } from '../../runs/projections/result.ts';

/** Keeps every state's payload well within the Step Functions limit of 256 KiB. */
const MAX_ANSWER_BYTES = 24 * 1024;

/** The run's result, without `steps`, `pending` and `feedback`. */
export interface ExecutionOutput extends Omit<RunResult, 'steps' | 'pending' | 'feedback'> {
  /** Selects the state machine's terminal state. */
  outcome: NonNullable<RunResult['stopReason']> | 'superseded';
  /** The `Cause` of a Fail state. */
  reason: string;
  /** Fields that were too large to pass between states. The stored run has them. */
  omitted: ('text' | 'output')[];
}

export function buildExecutionOutput(run: Run, attempt: number): ExecutionOutput {
  const { steps: _steps, pending: _pending, feedback: _feedback, ...result } = buildRunResult(run);
  const outcome = (run.attempt === attempt && result.stopReason) || 'superseded';
  const output: ExecutionOutput = {
    ...result,
    outcome,
    reason: `Run ${run.id}: ${result.error?.message ?? outcome}`,
    omitted: [],
  };
  const isWithinSizeLimit = (...values: unknown[]): boolean =>
    Buffer.byteLength(stringifyJson(values)) <= MAX_ANSWER_BYTES;
  if (isWithinSizeLimit(result.text, result.output)) return output;
  if (isWithinSizeLimit(result.output)) return { ...output, text: '', omitted: ['text'] };
  return { ...output, text: '', output: null, omitted: ['text', 'output'] };
}
