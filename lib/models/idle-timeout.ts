import type { ModelConfig } from '../core/manifest/model.ts';
import { getThinkingBudget } from './thinking.ts';

/** Exceeds the time for a schema's first compilation or for reasoning at a default effort, which send no data. */
const HOSTED_IDLE_TIMEOUT_MS = 5 * 60_000;
/** For high reasoning effort, and for a local server, which sends no data while it loads a model and reads a prompt. */
const EXTENDED_IDLE_TIMEOUT_MS = 10 * 60_000;
/** A retry is sent to the same server, so aborting a slow request early does not reduce latency. */
const MIN_TIMEOUT_BEFORE_RETRY_MS = 60_000;
const MIN_TIMEOUT_MS = 5000;

/** Returns the idle timeout for a call to the model, given the caller's `remainingMs`. */
export function computeIdleTimeoutMs(
  config: ModelConfig,
  remainingMs: number,
  hasFallback: boolean,
  totalTimeoutMs = Infinity,
): number {
  const { idleTimeoutMs, reasoning = 'none', provider } = config;
  if (idleTimeoutMs) return idleTimeoutMs;
  if (getThinkingBudget(reasoning) >= getThinkingBudget('high')) return EXTENDED_IDLE_TIMEOUT_MS;
  const maxTimeoutMs =
    provider === 'ollama' || provider === 'compatible' ? EXTENDED_IDLE_TIMEOUT_MS : HOSTED_IDLE_TIMEOUT_MS;
  // A short `totalTimeoutMs` must still leave time for one retry.
  const minBeforeRetryMs = hasFallback ? 0 : Math.min(MIN_TIMEOUT_BEFORE_RETRY_MS, totalTimeoutMs / 2);
  // The other half of `remainingMs` is reserved for a fallback or a retry.
  return Math.min(maxTimeoutMs, Math.round(Math.max(MIN_TIMEOUT_MS, minBeforeRetryMs, remainingMs / 2)));
}
