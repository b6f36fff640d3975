import type { JSX } from 'preact';
import type { Result } from '../../client/index.ts';
import { Banner } from '../parts/states.tsx';
import { buildRunHref } from '../route.ts';

/** States that the run reused a verdict, or that reuse is suspended for its key. */
export function ReuseBanner({ reusedFrom, notReused }: Pick<Result, 'reusedFrom' | 'notReused'>): JSX.Element | null {
  if (reusedFrom)
    return (
      <Banner tone="accent">
        <strong>Reused verdict.</strong> No model or tool was called. The answer describes the alert of{' '}
        <a href={buildRunHref(reusedFrom)}>the confirmed run {reusedFrom}</a>.
      </Banner>
    );
  if (!notReused?.runId || (notReused.reason !== 'disputed' && notReused.reason !== 'suspended')) return null;
  return (
    <Banner tone="caution">
      {notReused.message} <a href={buildRunHref(notReused.runId)}>Open that run</a>
    </Banner>
  );
}
