import { setTimeout as sleep } from 'node:timers/promises';
import { StepagentError } from '../../../core/util/errors.ts';
import { NOTIFICATION_TIMEOUT_MS } from '../../lifecycle/timeouts.ts';

const MAX_ATTEMPTS = 3;
const ATTEMPT_TIMEOUT_MS = 8000;
const BACKOFF_MS = 250;

/** The destination responded, and rejected the request. */
export class NotificationRejectedError extends StepagentError {
  override readonly name = 'NotificationRejectedError';
  readonly code = 'notification_rejected';
  /** The destination's error code. */
  readonly reason: string;
  /** The delay that a rate limit requests. Undefined if a retry would be rejected too. */
  readonly retryAfterMs?: number;

  constructor(message: string, reason: string, retryAfterMs?: number) {
    super(message);
    this.reason = reason;
    this.retryAfterMs = retryAfterMs;
  }
}

export function isTransientError(error: unknown): boolean {
  return !(error instanceof NotificationRejectedError) || error.retryAfterMs !== undefined;
}

/**
 * Calls `sendRequest` until it succeeds, within `NOTIFICATION_TIMEOUT_MS`. Throws the last error after `MAX_ATTEMPTS`
 * failures. A rate-limited attempt does not count as a failure.
 */
export async function sendWithRetries<T>(sendRequest: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const lastStartMs = performance.now() + NOTIFICATION_TIMEOUT_MS - ATTEMPT_TIMEOUT_MS;
  for (let failureCount = 0; ;) {
    try {
      return await sendRequest(AbortSignal.timeout(ATTEMPT_TIMEOUT_MS));
    } catch (error) {
      const delayMs = error instanceof NotificationRejectedError ? error.retryAfterMs : BACKOFF_MS * ++failureCount;
      if (delayMs === undefined || failureCount === MAX_ATTEMPTS || performance.now() + delayMs > lastStartMs)
        throw error;
      await sleep(Math.max(delayMs, BACKOFF_MS));
    }
  }
}
