import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Approval } from '../../client/index.ts';
import { describeApproval, describeExpiry } from '../../core/approvals/describe.ts';
import { client } from '../api.ts';
import { formatDateTime } from '../format.ts';
import { useAction } from '../hooks/use-action.ts';
import { useInputDelay } from '../hooks/use-input-delay.ts';
import type { Tone } from '../parts/badge.tsx';
import { CommentInput } from '../parts/fields.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { SingleClickButton } from '../parts/single-click-button.tsx';
import { canRequest, describeRequiredPermission } from '../user.ts';
import type { LiveApproval } from './use-approval.ts';

const CLOCK_INTERVAL_MS = 10_000;

interface Props {
  liveApproval: LiveApproval;
  onDecided(): void;
}

/** The result covers the controls, which stay in the layout, so the footer has one size in every state. */
export function DecisionFooter({ liveApproval, onDecided }: Props): JSX.Element {
  const { approval, error: readError, isDeleted, refreshApproval } = liveApproval;
  const { runAction, isBusy, error: decisionError } = useAction();
  const [comment, setComment] = useState('');
  const [submittedStatus, setSubmittedStatus] = useState<Approval['status']>();
  const isPending = approval.status === 'pending';
  const isEnabled = useInputDelay(isPending ? approval.id : undefined) && !isBusy && !isDeleted;

  function submitDecision(approved: boolean): void {
    setSubmittedStatus(approved ? 'approved' : 'denied');
    runAction(() =>
      client
        .decide(approval.runId, approval.id, { approved, comment: comment.trim() || undefined })
        // A failed request may have been recorded, or lost to another decision, so the status is always read back.
        .finally(() => refreshApproval().then(onDecided)),
    );
  }

  const controlsRef = useRef<HTMLDivElement>(null);
  const resultRef = useRef<HTMLDivElement>(null);
  // The focus stays in this card, where Enter does nothing. Tab moves it to the next card.
  useLayoutEffect(() => {
    if (!isPending && controlsRef.current?.contains(document.activeElement))
      resultRef.current?.focus({ preventScroll: true });
  }, [isPending]);

  const error = decisionError ?? readError;
  return (
    <footer class={isPending ? 'approval-footer' : 'approval-footer decided'}>
      <div class="approval-controls" ref={controlsRef}>
        {canRequest('decide') ? (
          <div class="row">
            <CommentInput
              label="Comment"
              placeholder="Comment (sent to the model on a denial)"
              value={comment}
              onChange={setComment}
            />
            <SingleClickButton isEnabled={isEnabled} onClick={() => submitDecision(false)}>
              Deny
            </SingleClickButton>
            <SingleClickButton class="primary" isEnabled={isEnabled} onClick={() => submitDecision(true)}>
              <Icon name="check" />
              Approve
            </SingleClickButton>
          </div>
        ) : (
          <p>{describeRequiredPermission('Deciding this call', 'decide')}</p>
        )}
        {error ? (
          // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls only a focused element.
          <p key="error" class="approval-note error-text" role="alert" tabIndex={0}>
            {error.message}
          </p>
        ) : (
          <ExpiryNote approval={approval} />
        )}
      </div>
      <div class="approval-result" role="status" tabIndex={isPending ? undefined : 0} ref={resultRef}>
        {!isPending && <DecisionResult approval={approval} submittedStatus={submittedStatus} readError={readError} />}
      </div>
    </footer>
  );
}

function ExpiryNote({ approval }: { approval: Approval }): JSX.Element {
  const [nowMs, setNowMs] = useState(Date.now);
  useEffect(() => {
    const timerId = setInterval(() => setNowMs(Date.now()), CLOCK_INTERVAL_MS);
    return () => clearInterval(timerId);
  }, []);
  return (
    <p class="approval-note muted truncate">
      Expires{' '}
      <time dateTime={approval.expiresAt} title={formatDateTime(approval.expiresAt)}>
        {describeExpiry(approval, nowMs)}
      </time>
      . Requested {formatDateTime(approval.requestedAt)}.
    </p>
  );
}

interface ResultProps {
  approval: Approval;
  /** The status that this user last requested. */
  submittedStatus?: Approval['status'];
  readError?: Error;
}

function DecisionResult({ approval, submittedStatus = approval.status, readError }: ResultProps): JSX.Element {
  const { decision, outcome } = describeApproval(approval);
  const [tone, icon] = outcome?.isFailure ? (['danger', 'warning'] as const) : getResultStyle(approval);
  return (
    <div class={tone}>
      <Icon name={icon} />
      <div>
        <strong>
          {submittedStatus !== approval.status && 'Your decision was not recorded. '}
          {decision}
        </strong>
        {outcome && <p>{outcome.text}</p>}
        {readError && <p>This may be out of date. {readError.message}</p>}
      </div>
    </div>
  );
}

function getResultStyle({ status, outcome }: Approval): [Tone, IconName] {
  if (outcome) return outcome.status === 'running' ? ['accent', 'busy'] : ['success', 'check'];
  return ['neutral', status === 'expired' ? 'clock' : 'stop'];
}
