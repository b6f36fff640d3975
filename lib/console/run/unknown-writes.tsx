import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { formatCallName } from '../../api/contract/describe-history.ts';
import type { CallTrace, Result } from '../../client/index.ts';
import { client } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { CommentInput } from '../parts/fields.tsx';
import { SingleClickButton } from '../parts/single-click-button.tsx';
import { CodeBlock } from '../parts/text.tsx';
import { canRequest, describeRequiredPermission } from '../user.ts';

interface Props {
  run: Result;
  callId: string;
  onResolved(): void;
}

export function listUnknownWriteIds({ failedCalls = [] }: Result): string[] {
  return failedCalls.filter(({ status }) => status === 'unknown').map(({ id }) => id);
}

/** Keeps its size and its buttons once the outcome is known, so that nothing below it moves. */
export function ResolutionForm({ run, callId, onResolved }: Props): JSX.Element {
  const [comment, setComment] = useState('');
  const { runAction, isBusy, error } = useAction();
  // A workflow's result lists a child's write only while its outcome is unknown.
  const [call] = useState(() => run.steps.flatMap(({ toolCalls }) => toolCalls).find(({ id }) => id === callId));
  const [isTrimmed] = useState(run.trimmed);
  const { tool, input } = call as CallTrace;
  const callName = formatCallName(tool, callId);
  const isUnknown = listUnknownWriteIds(run).includes(callId);
  const renderButton = (label: string, succeeded: boolean): JSX.Element => {
    const sendRequest = (): Promise<void> =>
      client.resolve(run.runId, callId, { succeeded, comment: comment.trim() || undefined }).then(onResolved);
    return (
      <SingleClickButton isEnabled={isUnknown && !isBusy} onClick={() => runAction(sendRequest)}>
        {label}
      </SingleClickButton>
    );
  };
  return (
    <section class={`card stack ${isUnknown ? 'unknown-write' : ''}`} aria-label={`Outcome of ${callName}`}>
      <h2>
        Did <span class="mono">{callName}</span> happen?
      </h2>
      {!isTrimmed && canRequest('getCall') && <CodeBlock label="Arguments sent" value={input} />}
      {canRequest('resolve') ? (
        <div class="row">
          <CommentInput label="What you checked" placeholder="What you checked" value={comment} onChange={setComment} />
          {renderButton('It did not happen', false)}
          {renderButton('It happened', true)}
        </div>
      ) : (
        <p class="muted">{describeRequiredPermission('Recording the outcome', 'resolve')}</p>
      )}
      <p class={isUnknown && error ? 'write-status danger' : 'write-status neutral'} role="status">
        {isUnknown ? (error?.message ?? describeUnknownOutcome(run)) : describeKnownOutcome(run, callId)}
      </p>
    </section>
  );
}

function describeUnknownOutcome({ kind }: Result): string {
  const consequence = kind === 'workflow' ? ' If you record that it did, the workflow does not repeat it.' : '';
  return `This write may or may not have happened.${consequence}`;
}

function describeKnownOutcome({ steps, timeline = [], failedCalls = [] }: Result, callId: string): string {
  const resolution = timeline.findLast((entry) => entry.type === 'resolution' && entry.callId === callId);
  if (resolution?.type === 'resolution')
    return `${resolution.by ?? 'An operator'} recorded that it ${resolution.succeeded ? 'happened' : 'did not happen'}.`;
  if (failedCalls.some(({ id }) => id === callId)) return 'The write has finished with an error.';
  return steps.some(({ toolCalls }) => toolCalls.some(({ id, status }) => id === callId && status === 'ok'))
    ? 'The write has succeeded.'
    : 'Its outcome is no longer unknown. The timeline has its status.';
}
