import type { JSX } from 'preact';
import { describeFailedCall, formatCallName } from '../../api/contract/describe-history.ts';
import type { Result } from '../../client/index.ts';
import { formatCountWithNoun } from '../format.ts';
import { Banner } from '../parts/states.tsx';

const MAX_LISTED_CALLS = 10;

export function FailedCalls({ run: { failedCalls = [] } }: { run: Result }): JSX.Element {
  const unknownWrites = failedCalls.filter(({ status }) => status === 'unknown');
  const otherCalls = failedCalls.filter(({ status }) => status !== 'unknown');
  return (
    <>
      {unknownWrites.length > 0 && (
        <Banner tone="critical">
          <strong>{formatCountWithNoun(unknownWrites.length, 'write')} may or may not have happened:</strong>{' '}
          {unknownWrites.map(({ tool, id }) => formatCallName(tool, id)).join(', ')}. Check the other system before you
          run this again.
        </Banner>
      )}
      {otherCalls.length > 0 && (
        <Banner tone={otherCalls.some(({ status }) => status === 'error') ? 'danger' : 'caution'}>
          <ul>
            {otherCalls.slice(0, MAX_LISTED_CALLS).map((call) => (
              <li key={call.id}>{describeFailedCall(call)}</li>
            ))}
            {otherCalls.length > MAX_LISTED_CALLS && <li>And {otherCalls.length - MAX_LISTED_CALLS} more.</li>}
          </ul>
        </Banner>
      )}
    </>
  );
}
