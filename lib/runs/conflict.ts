import { StepagentError } from '../core/util/errors.ts';

/** The current state of the run or session does not allow the requested operation. */
export class ConflictError extends StepagentError {
  override readonly name = 'ConflictError';
  readonly code = 'conflict';
}
