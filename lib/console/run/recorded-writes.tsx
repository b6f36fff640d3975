import type { JSX } from 'preact';
import type { Result } from '../../client/index.ts';
import { CodeBlock } from '../parts/text.tsx';
import { ChildRuns } from './child-runs.tsx';

export function RecordedWritesCard({ run }: { run: Result }): JSX.Element {
  return (
    <section class="card stack recorded-writes" aria-label="Recorded writes">
      <h3>What this dry run would have written</h3>
      <RecordedWrites run={run} />
    </section>
  );
}

function RecordedWrites({ run }: { run: Result }): JSX.Element {
  const calls = run.steps.flatMap(({ toolCalls }) => toolCalls);
  const writes = calls.filter(({ dryRun }) => dryRun === 'recorded');
  if (run.trimmed) return <p class="muted">The run is too large to list here. Open its calls in the timeline.</p>;
  return (
    <>
      {writes.length === 0 && !calls.some(({ runId }) => runId) && (
        <p class="muted">{run.endedAt ? 'No write was recorded.' : 'No write has been recorded yet.'}</p>
      )}
      {writes.map(({ id, tool, input }) => (
        <CodeBlock key={id} label={`${tool} (not executed)`} value={input} />
      ))}
      <ChildRuns calls={calls} renderRun={(childRun) => <RecordedWrites run={childRun} />} />
    </>
  );
}
