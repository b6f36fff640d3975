import { ModelError } from '../../models/model.ts';
import { ToolError, ToolNotStartedError } from '../tool-runner.ts';

/** Converts a model `error` to a tool error. A throttled call has no cost, so the state machine may retry it. */
export function toToolError(error: Error): Error {
  const isThrottled = error instanceof ModelError && error.kind === 'throttled' && error.retryable;
  return isThrottled ? new ToolNotStartedError(error.message) : new ToolError(error.message);
}
