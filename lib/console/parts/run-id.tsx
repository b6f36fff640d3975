import type { JSX } from 'preact';

/** Only CSS truncates `runId`, so copying it and the browser's text search use the entire id. */
export function RunId({ runId }: { runId: string }): JSX.Element {
  return (
    <span class="run-id mono truncate" title={runId}>
      {runId}
    </span>
  );
}
