import type { Usage } from '../../core/messages/usage.ts';

export function formatInteger(count: number): string {
  return count.toLocaleString('en-US');
}

export function formatUsd(costUsd: number | null): string {
  if (costUsd === null) return 'cost unknown';
  return `$${costUsd > 0 && costUsd < 0.0001 ? costUsd.toFixed(7) : costUsd.toFixed(4)}`;
}

export function formatUsage({ inputTokens, outputTokens, cacheReadTokens, costUsd }: Usage): string {
  const cachedText = cacheReadTokens > 0 ? ` (${formatInteger(cacheReadTokens)} cached)` : '';
  return `${formatInteger(inputTokens)} tokens in${cachedText}, ${formatInteger(outputTokens)} out, ${formatUsd(costUsd)}`;
}
