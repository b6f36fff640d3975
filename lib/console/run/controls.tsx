import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Result } from '../../client/index.ts';
import { RESUMABLE_STOP_REASONS } from '../../runs/log/records.ts';
import { client } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { CommentInput } from '../parts/fields.tsx';
import { SingleClickButton } from '../parts/single-click-button.tsx';
import { ErrorBanner } from '../parts/states.tsx';
import { canRequest, describeRequiredPermission } from '../user.ts';

export function isControllable({ endedAt, stopReason }: Result): boolean {
  return !endedAt || RESUMABLE_STOP_REASONS.includes(stopReason);
}

interface Props {
  run: Result;
  hasComment?: boolean;
  onDone(): void;
}

/** Once rendered, both buttons stay, so that a change of status never puts another control in their position. */
export function RunControls({ run, hasComment, onDone }: Props): JSX.Element | null {
  const { runAction, isBusy, error } = useAction();
  const [comment, setComment] = useState('');
  const [isShown] = useState(isControllable(run));
  if (!isShown) return null;
  if (!canRequest('cancel'))
    return <span class="muted grow">{describeRequiredPermission('Cancelling or resuming', 'cancel')}</span>;
  if (run.controlRestriction) return <span class="muted grow">{run.controlRestriction}</span>;
  const renderButton = (label: string, action: 'resume' | 'cancel', isEnabled: boolean): JSX.Element => {
    const sendRequest = async (): Promise<void> => {
      await client[action](run.runId, { comment: comment.trim() });
      setComment('');
      onDone();
    };
    return (
      <SingleClickButton isEnabled={isEnabled && !isBusy} onClick={() => runAction(sendRequest)}>
        {label}
      </SingleClickButton>
    );
  };
  return (
    <>
      {hasComment && (
        <CommentInput
          label="Why you cancel or resume"
          placeholder="Reason to cancel or resume"
          isDisabled={!isControllable(run)}
          value={comment}
          onChange={setComment}
        />
      )}
      {renderButton('Resume', 'resume', Boolean(run.endedAt) && isControllable(run))}
      {renderButton('Cancel run', 'cancel', !run.endedAt)}
      {error && (
        <div class="toast">
          <ErrorBanner error={error} />
        </div>
      )}
    </>
  );
}
