import type { ModelConfig } from '../../core/manifest/model.ts';
import type { ModelResponseRecord } from '../../runs/log/records.ts';
import { getAgentSnapshot, type Run } from '../../runs/log/run.ts';
import { buildTaskMessage } from '../../runs/projections/transcript.ts';
import {
  estimateMessageTokens,
  estimateOverheadTokens,
  getMaxPromptTokens,
  getRemainingContextTokens,
} from '../lifecycle/context-window.ts';

/** A compaction invalidates the prompt cache, so it waits until only this fraction of the token budget is free. */
const MIN_FREE_FRACTION = 0.15;
/** Each compaction after the first halves the prompt, so more of them would leave no usable context. */
const MAX_CONSECUTIVE_COMPACTIONS = 4;

/** Whether a compaction must precede the next model call, which has `purpose`. */
export function isCompactionDue(run: Run, model: ModelConfig, purpose: ModelResponseRecord['purpose']): boolean {
  if (getAgentSnapshot(run).sessionSummary?.newMessages || run.hasContextOverflow) return true;
  // Only the provider's rejection repeats a compaction, so an estimate that stays high cannot cause a loop.
  if (run.turns.length === 0 || countConsecutiveCompactions(run) > 0) return false;
  const remainingTokens = getRemainingContextTokens(run, model);
  if (remainingTokens <= 0) return true;
  const maxTokens = getMaxPromptTokens(model);
  // No step follows a closing or format call, so it only has to fit.
  if (purpose !== 'step' || remainingTokens >= maxTokens * MIN_FREE_FRACTION) return false;
  const fixedTokens = estimateOverheadTokens(run) + estimateMessageTokens([buildTaskMessage(run)]);
  return remainingTokens < (maxTokens - fixedTokens) * MIN_FREE_FRACTION;
}

/** Whether a compaction can shorten a prompt that the provider rejected. The first prompt's task is never shortened. */
export function canCompactAfterOverflow(run: Run): boolean {
  const compactionCount = countConsecutiveCompactions(run);
  if (run.turns.length > 0) return compactionCount < MAX_CONSECUTIVE_COMPACTIONS;
  return compactionCount === 0 && Boolean(run.calls.size || getAgentSnapshot(run).earlier?.messages.length);
}

/** Counts the compactions of the run's own conversation since its last turn. */
export function countConsecutiveCompactions({ compactions, turns }: Run): number {
  return compactions.filter(
    ({ cause, precedingTurnCount }) => cause !== 'session' && precedingTurnCount === turns.length,
  ).length;
}
