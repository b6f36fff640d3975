import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { StoredAlert } from '../../client/index.ts';
import { client } from '../api.ts';
import { formatDateTime } from '../format.ts';
import { useLoad } from '../hooks/use-load.ts';
import { Collapsible } from '../parts/collapsible.tsx';
import { LoadBoundary } from '../parts/states.tsx';
import { CodeBlock } from '../parts/text.tsx';

/** Renders the page of grouped alerts that starts at `cursor`, and the next page on request. */
export function AlertList({ runId, cursor }: { runId: string; cursor?: string }): JSX.Element {
  const [isNextPageShown, setNextPageShown] = useState(false);
  return (
    <LoadBoundary loadState={useLoad(() => client.listAlerts(runId, { cursor }))}>
      {({ alerts, cursor: nextCursor }) => (
        <>
          {alerts.length === 0 && <p>No alert was grouped with this run.</p>}
          {alerts.map((alert, index) => (
            <AlertRow key={index} {...alert} />
          ))}
          {nextCursor && isNextPageShown && <AlertList runId={runId} cursor={nextCursor} />}
          {nextCursor && !isNextPageShown && (
            <button type="button" class="link" onClick={() => setNextPageShown(true)}>
              Show later alerts
            </button>
          )}
        </>
      )}
    </LoadBoundary>
  );
}

function AlertRow({ outcome, receivedAt, alert, input }: StoredAlert): JSX.Element {
  if (!receivedAt) return <p>Release 0.1.0 counted this alert, and stored no content.</p>;
  const note = outcome === 'redelivered' && 'redelivered with other content';
  return (
    <Collapsible
      summary={[formatDateTime(receivedAt), alert?.severity, alert?.type, alert?.id, note].filter(Boolean).join(' · ')}
    >
      <CodeBlock label="Input" value={input} />
    </Collapsible>
  );
}
