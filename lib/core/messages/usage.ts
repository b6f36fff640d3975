export interface Usage {
  /** Includes cached and uncached input tokens. */
  inputTokens: number;
  /** Includes reasoning tokens. */
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  modelCalls: number;
  /** Null when a price is unknown. */
  costUsd: number | null;
}

export const NO_USAGE: Usage = {
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  modelCalls: 0,
  costUsd: 0,
};

export function addUsage(left: Usage, right: Usage): Usage {
  return {
    inputTokens: left.inputTokens + right.inputTokens,
    outputTokens: left.outputTokens + right.outputTokens,
    cacheReadTokens: left.cacheReadTokens + right.cacheReadTokens,
    cacheWriteTokens: left.cacheWriteTokens + right.cacheWriteTokens,
    modelCalls: left.modelCalls + right.modelCalls,
    costUsd: left.costUsd === null || right.costUsd === null ? null : roundUsd(left.costUsd + right.costUsd),
  };
}

/** Rounds `usd` to nine decimal places, which removes floating-point error and is finer than any price. */
export function roundUsd(usd: number): number {
  return Math.round(usd * 1e9) / 1e9;
}
