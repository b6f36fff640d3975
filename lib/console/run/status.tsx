import type { JSX } from 'preact';
import type { Result } from '../../client/index.ts';
import { formatCountWithNoun } from '../format.ts';
import { Badge, STATUS_STYLES, StatusBadge } from '../parts/badge.tsx';
import { Icon } from '../parts/icon.tsx';

/** A `Result` or a `RunSummary`. */
type RunState = Pick<Result, 'status' | 'failedCalls'> & { failedCallCount?: number };

/** `succeeded` means only that the run reached its end. Each of its failed calls is a warning. */
function findWarningText({
  status,
  failedCalls = [],
  failedCallCount = failedCalls.length,
}: RunState): string | undefined {
  return status === 'succeeded' && failedCallCount > 0 ? formatCountWithNoun(failedCallCount, 'warning') : undefined;
}

export function getRunStatusStyle(run: RunState): (typeof STATUS_STYLES)['succeeded'] {
  const warningText = findWarningText(run);
  return warningText ? [`Succeeded with ${warningText}`, 'caution', 'warning'] : STATUS_STYLES[run.status];
}

export function RunStatusBadge({ run }: { run: RunState }): JSX.Element {
  const warningText = findWarningText(run);
  if (!warningText) return <StatusBadge status={run.status} />;
  return (
    <Badge tone="caution">
      <Icon name="warning" />
      <span class="visually-hidden">Succeeded with </span>
      {warningText}
    </Badge>
  );
}

/** Counts the failed calls in the child run of the workflow's call `callId`. */
export function countChildFailures({ failedCalls = [] }: Result, callId: string): number {
  return failedCalls.filter(({ id }) => id.startsWith(`${callId}:`)).length;
}
