import type { JSX } from 'preact';
import type { Result } from '../../client/index.ts';
import { formatCostUsd, formatElapsedTime, formatInteger } from '../format.ts';

export function UsageLine({ usage }: { usage: Result['usage'] }): JSX.Element {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, costUsd } = usage;
  return (
    <>
      <span>
        {formatInteger(inputTokens)} in, {formatInteger(outputTokens)} out
      </span>
      {cacheReadTokens > 0 && <span>{formatInteger(cacheReadTokens)} from cache</span>}
      {cacheWriteTokens > 0 && <span>{formatInteger(cacheWriteTokens)} to cache</span>}
      <span>{formatCostUsd(costUsd)}</span>
    </>
  );
}

export function RunTotals({ run: { kind, usage, steps, createdAt, endedAt, scripted } }: { run: Result }): JSX.Element {
  // A workflow's `steps` has an entry for each attempt of a step.
  const itemCount =
    kind === 'agent' ? steps.flatMap((step) => step.toolCalls).length : new Set(steps.map(({ id }) => id)).size;
  const totals = {
    Duration: endedAt ? formatElapsedTime(Date.parse(endedAt) - Date.parse(createdAt)) : '…',
    'Model calls': formatInteger(usage.modelCalls),
    [kind === 'agent' ? 'Tool calls' : 'Steps']: formatInteger(itemCount),
    'Tokens in / out': `${formatInteger(usage.inputTokens)} / ${formatInteger(usage.outputTokens)}`,
    'From cache': `${Math.round((100 * usage.cacheReadTokens) / (usage.inputTokens || 1))}%`,
    [scripted ? 'Estimated cost' : 'Cost']: formatCostUsd(usage.costUsd),
  };
  return (
    <dl class="totals">
      {Object.entries(totals).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
