import type { JSX } from 'preact';
import { client } from '../api.ts';
import { useLoad } from '../hooks/use-load.ts';
import { LoadBoundary } from '../parts/states.tsx';
import { CodeBlock } from '../parts/text.tsx';
import { FileRow } from './files.tsx';

export function RunInputView({ runId }: { runId: string }): JSX.Element {
  return (
    <LoadBoundary loadState={useLoad(() => client.getInput(runId))}>
      {({ input, context, alert, history, sessionId, attachments = [], files = [] }) => (
        <>
          <CodeBlock label="Input" value={input} />
          {Object.keys(context).length > 0 && <CodeBlock label="Context" value={context} />}
          {alert && <CodeBlock label="Alert" value={alert} />}
          {history && <CodeBlock label="History" value={history} />}
          {sessionId && <CodeBlock label="Session id" value={sessionId} />}
          {files.map((file) => (
            <FileRow key={file.file} file={file} runId={runId} />
          ))}
          {new Set(attachments).size > files.length && <p class="muted">An attachment has expired or was deleted.</p>}
        </>
      )}
    </LoadBoundary>
  );
}
