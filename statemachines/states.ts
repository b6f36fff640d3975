import type { RetryReason } from '../lib/engine/lifecycle/retryable-error.ts';
import { NOT_READY_ERRORS } from '../lib/tools/lambda/invoke-errors.ts';

/** The subset of States Language that Stepagent uses: JSONPath only, which every engine supports. */
export interface StateMachineDefinition {
  Comment?: string;
  StartAt: string;
  States: Record<string, State>;
}

export type State = { Type: string; ItemProcessor?: StateMachineDefinition } & Record<string, unknown>;

interface Retrier {
  ErrorEquals: string[];
  IntervalSeconds: number;
  BackoffRate: number;
  MaxAttempts: number;
  MaxDelaySeconds: number;
  JitterStrategy: 'FULL' | 'NONE';
}

function createBackoffRetrier(errors: string[], MaxAttempts: number): Retrier {
  return {
    ErrorEquals: errors,
    IntervalSeconds: 1,
    BackoffRate: 2,
    MaxAttempts,
    MaxDelaySeconds: 60,
    JitterStrategy: 'FULL',
  };
}

/** Retries for 391 s, since Lambda takes minutes to reactivate a function. */
function createActivationRetrier(errors: string[]): Retrier {
  return { ...createBackoffRetrier(errors, 17), MaxDelaySeconds: 30, JitterStrategy: 'NONE' };
}

/** The errors on which a state that runs a tool is retried. */
export const TOOL_RETRY_REASONS: RetryReason[] = ['ToolThrottled', 'ToolNotReady', 'WriteInProgress'];

const RETRIERS: Record<RetryReason, Retrier> = {
  // Quotas are per minute, so these retries span more than a minute.
  ModelThrottled: createBackoffRetrier(['ModelThrottled'], 8),
  ModelUnavailable: createBackoffRetrier(['ModelUnavailable'], 6),
  // The same count as for the state's own function, because both compete for the account's Lambda concurrency.
  ToolThrottled: createBackoffRetrier(['ToolThrottled'], 12),
  ToolNotReady: createActivationRetrier(['ToolNotReady']),
  // The total duration of these retries exceeds the longest claim duration.
  WriteInProgress: { ...createBackoffRetrier(['WriteInProgress'], 70), MaxDelaySeconds: 15, JitterStrategy: 'NONE' },
};

/** Creates a Lambda Task state. Every handler is idempotent, so any error is retried at least 3 times. */
export function createTaskState(resource: string, timeoutMs: number, reasons: RetryReason[], fields: object): State {
  return {
    Type: 'Task',
    Resource: resource,
    TimeoutSeconds: Math.ceil(timeoutMs / 1000) + 30,
    Retry: [
      ...reasons.map((reason) => RETRIERS[reason]),
      createBackoffRetrier(['Lambda.TooManyRequestsException'], 12),
      createActivationRetrier(NOT_READY_ERRORS.map((name) => `Lambda.${name}`)),
      createBackoffRetrier(['States.ALL'], 3),
    ],
    ...fields,
  };
}

/**
 * Creates a catcher that transitions to `next` on any error. It preserves the state's input, and stores the error at
 * `resultPath` if that is set.
 */
export function createCatchAll(next: string, resultPath: string | null = null): object {
  return { ErrorEquals: ['States.ALL'], ResultPath: resultPath, Next: next };
}

export function createChoiceState(variable: string, branches: Record<string, string>, defaultState: string): State {
  const Choices = Object.entries(branches).map(([value, Next]) => ({ Variable: variable, StringEquals: value, Next }));
  return { Type: 'Choice', Choices, Default: defaultState };
}
