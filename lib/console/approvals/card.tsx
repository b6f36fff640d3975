import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Approval } from '../../client/index.ts';
import { describeApproval, describeRepeatedWrite } from '../../core/approvals/describe.ts';
import { SeverityBadge } from '../parts/badge.tsx';
import { FieldList } from '../parts/finding.tsx';
import { Banner } from '../parts/states.tsx';
import { CodeBlock } from '../parts/text.tsx';
import { buildRunHref } from '../route.ts';
import { DecisionFooter } from './decision.tsx';
import { useApproval } from './use-approval.ts';

interface Props {
  /** The approval as it was first displayed. */
  approval: Approval;
  /** Whether the API last listed the approval as undecided. */
  isListed: boolean;
  showsRunLink: boolean;
  /** Called after a decision request, whether or not it succeeded. */
  onDecided(): void;
}

/** Only the warning and the footer update, and their sizes are fixed, so a card never moves the cards below it. */
export function ApprovalCard({ approval, isListed, showsRunLink, onDecided }: Props): JSX.Element {
  const liveApproval = useApproval(approval, isListed);
  const details = useMemo(() => <ApprovalDetails approval={approval} showsRunLink={showsRunLink} />, []);
  return (
    <section
      class="card approval-card"
      aria-label={`Approval of ${approval.tool}, call ${approval.id} of run ${approval.runId}`}
    >
      <div class="stack approval-details">
        {details}
        <ApprovalWarning initialApproval={approval} approval={liveApproval.approval} />
      </div>
      <DecisionFooter liveApproval={liveApproval} onDecided={onDecided} />
    </section>
  );
}

function ApprovalDetails({ approval, showsRunLink }: Pick<Props, 'approval' | 'showsRunLink'>): JSX.Element {
  const { runId, alert } = approval;
  const { title, message, facts, modelReason, payloads } = describeApproval(approval);
  return (
    <>
      <header class="row">
        <h2 tabIndex={-1}>{title}</h2>
        <SeverityBadge severity={alert?.severity} />
        {showsRunLink && (
          <a class="push-right" href={buildRunHref(runId)}>
            Open the run
          </a>
        )}
      </header>
      {message && <p class="text approval-message">{message}</p>}
      <div class="approval-columns">
        {(facts.length > 0 || modelReason) && (
          <div class="stack">
            {facts.length > 0 && <FieldList entries={facts.map(({ label, value }) => [label, value])} />}
            {modelReason && (
              <figure class="model-reason">
                <figcaption>{modelReason.label}</figcaption>
                <blockquote class="text">{modelReason.value}</blockquote>
              </figure>
            )}
          </div>
        )}
        <div class="stack">
          {payloads.map((payload) => (
            <CodeBlock key={payload.label} {...payload} isUntruncated />
          ))}
        </div>
      </div>
    </>
  );
}

/** It is next to the buttons, because the top of a card can be out of view in a chat or on a phone. */
function ApprovalWarning({
  initialApproval,
  approval,
}: Record<'initialApproval' | 'approval', Approval>): JSX.Element | null {
  const { warning: initialWarning } = describeApproval(initialApproval);
  if (!initialWarning) return null;
  const { earlierAttempt } = approval;
  if (!earlierAttempt) return <Banner tone="caution">{initialWarning}</Banner>;
  const warning = describeRepeatedWrite(earlierAttempt);
  return (
    <Banner tone={earlierAttempt.succeeded === false ? 'neutral' : 'critical'}>
      <div class="approval-warning">
        {/* The first text is the longest, and reserves the height. */}
        {warning !== initialWarning && <p class="invisible">{initialWarning}</p>}
        <p>{warning}</p>
      </div>
      <a href={buildRunHref(earlierAttempt.runId)}>See the earlier attempt</a>
    </Banner>
  );
}
