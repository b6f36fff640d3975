import { parseJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { createFailedOutcome, type RunOutcome } from '../../runs/log/records.ts';
import type { StatePayload } from './state-payload.ts';

const ERROR_CODES: Record<string, string> = {
  ModelThrottled: 'model_throttled',
  ModelUnavailable: 'model_unavailable',
};

/** Returns the outcome of a run in which a state exhausted its retries. */
export function toCaughtErrorOutcome(caughtError: StatePayload['caught']): RunOutcome {
  const suggestion = 'All retries failed. Run `stepagent runs resume` to continue from the last recorded step.';
  return createFailedOutcome(
    ERROR_CODES[caughtError?.Error ?? ''] ?? 'internal',
    `${truncateText(getCaughtErrorMessage(caughtError), 2000)} ${suggestion}`,
  );
}

/** `Cause` is JSON for a Lambda error, and plain text for a Step Functions error. */
function getCaughtErrorMessage(caughtError: StatePayload['caught']): string {
  const fallbackMessage = `${caughtError?.Error}: ${caughtError?.Cause ?? 'no cause was reported.'}`;
  try {
    return parseJson<{ errorMessage?: string }>(caughtError?.Cause ?? '').errorMessage ?? fallbackMessage;
  } catch {
    return fallbackMessage;
  }
}
