import type { ManifestBase } from '../../core/manifest/agent.ts';

/** Lambda's maximum timeout, which the functions that call models use. */
export const MODEL_FUNCTION_TIMEOUT_MS = 15 * 60_000;
export const MODEL_CALL_TIMEOUT_MS = MODEL_FUNCTION_TIMEOUT_MS - 30_000;

/**
 * The time reserved for storing a result after a tool's timeout. A claim is valid for longer, so it expires only if its
 * writer crashed.
 */
const RESULT_WRITE_MARGIN_MS = 25_000;
export const NOTIFICATION_TIMEOUT_MS = 30_000;

export function computeToolFunctionTimeoutMs({ tools }: ManifestBase): number {
  return Math.max(NOTIFICATION_TIMEOUT_MS, ...tools.map((tool) => tool.timeoutMs)) + RESULT_WRITE_MARGIN_MS;
}

export function computeClaimDeadline(now: number, toolTimeoutMs: number): number {
  return now + toolTimeoutMs + RESULT_WRITE_MARGIN_MS + 5_000;
}
