import type { ModelConfig } from '../../core/manifest/model.ts';
import { estimatePromptCostUsd } from '../../models/billing.ts';
import type { LimitReason } from '../../runs/log/records.ts';
import { computeRunningMs, listCurrentTurns, type Run, type RunTurn } from '../../runs/log/run.ts';
import { estimatePromptTokens } from './context-window.ts';

/** Returns `Infinity` for a workflow: only its steps have timeouts. */
export function getRemainingRunMs(run: Run, now: number): number {
  return (run.agentSnapshot?.limits.timeoutMs ?? Infinity) - computeRunningMs(run, now);
}

/** Returns the current turns in which the model requested tool calls. */
export function listToolCallTurns(run: Run): RunTurn[] {
  return listCurrentTurns(run).filter((turn) => turn.purpose === 'step' && turn.calls.length > 0);
}

/** Returns the limit, if any, that forbids any further model call, including a closing one. */
export function findExceededLimit(run: Run, model: ModelConfig, now: number): LimitReason | undefined {
  if (getRemainingRunMs(run, now) <= 0) return 'timeout';
  return isCostLimitReached(run, () => estimateMinCallCostUsd(run, model)) ? 'budget' : undefined;
}

/** Whether the cost of `run` plus `getNextUsd()` reaches its `maxCostUsd`. */
export function isCostLimitReached(run: Run, getNextUsd: () => number = () => 0): boolean {
  const maxCostUsd = run.agentSnapshot?.limits.maxCostUsd;
  if (maxCostUsd === undefined) return false;
  // An unknown cost, as after a redeploy to an unpriced model, cannot be shown to be within the limit.
  const costUsd = (run.usage.costUsd ?? Infinity) - (run.userMessages.at(-1)?.usageBefore.costUsd ?? 0);
  return costUsd + getNextUsd() >= maxCostUsd;
}

/** Returns the cost of the next model call, assuming a prompt cache hit and an empty reply. */
export function estimateMinCallCostUsd(run: Run, model: ModelConfig): number {
  const { previousTokens, newTokens } = estimatePromptTokens(run);
  return estimatePromptCostUsd(model, previousTokens, newTokens) ?? Infinity;
}
