import { StepagentError } from '../../core/util/errors.ts';

export type RetryReason = 'ModelThrottled' | 'ModelUnavailable' | 'ToolThrottled' | 'ToolNotReady' | 'WriteInProgress';

/** Makes the state machine retry the state. Its retriers match on `name`. */
export class RetryableError extends StepagentError {
  readonly code = 'retryable';
  override readonly name: RetryReason;

  constructor(reason: RetryReason, message: string) {
    super(message);
    this.name = reason;
  }
}
