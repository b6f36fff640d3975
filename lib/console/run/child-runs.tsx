import type { ComponentChildren, JSX } from 'preact';
import type { CallTrace, Result } from '../../client/index.ts';
import { client } from '../api.ts';
import { useLoad } from '../hooks/use-load.ts';
import { Collapsible } from '../parts/collapsible.tsx';
import { LoadBoundary } from '../parts/states.tsx';

/** Each expanded child run costs one request. */
const MAX_EXPANDED_CHILD_RUNS = 5;

type RenderRun = (run: Result) => ComponentChildren;

/** Renders a collapsible section for each of `calls` that started a child run. */
export function ChildRuns({ calls, renderRun }: { calls: CallTrace[]; renderRun: RenderRun }): JSX.Element {
  const childCalls = calls.filter(({ runId }) => runId);
  return (
    <>
      {childCalls.map(({ id, tool, runId = '', status }, index) => (
        <Collapsible key={id} summary={`In the run of ${tool}`} isInitiallyOpen={index < MAX_EXPANDED_CHILD_RUNS}>
          <ChildRun key={status} runId={runId} renderRun={renderRun} />
        </Collapsible>
      ))}
    </>
  );
}

function ChildRun({ runId, renderRun }: { runId: string; renderRun: RenderRun }): JSX.Element {
  return <LoadBoundary loadState={useLoad(() => client.getRun(runId))}>{renderRun}</LoadBoundary>;
}
