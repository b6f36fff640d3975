import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Result } from '../../client/index.ts';
import { client } from '../api.ts';
import { formatDateTime } from '../format.ts';
import { useAction } from '../hooks/use-action.ts';
import { LabelBadge } from '../parts/badge.tsx';
import { CommentInput, Select, TextField } from '../parts/fields.tsx';
import { FieldList } from '../parts/finding.tsx';
import { Form } from '../parts/form.tsx';
import { ErrorBanner } from '../parts/states.tsx';
import { LongText } from '../parts/text.tsx';
import { canRequest, describeRequiredPermission } from '../user.ts';
import { ReservedSpace } from './reserved-space.tsx';

export function labelRun(runId: string, label: string, comment: string): Promise<Result> {
  return client.sendFeedback(runId, { label: label.trim(), comment: comment.trim() || undefined });
}

/** The form is first, so that a new verdict or label does not move it. */
export function FeedbackCard({ run, onLabelled }: { run: Result; onLabelled(): void }): JSX.Element {
  const { runId, verdict, validLabels } = run;
  const [label, setLabel] = useState('');
  const [comment, setComment] = useState('');
  const { runAction, isBusy, error } = useAction();
  const canSubmit = label.trim() !== '';
  async function saveLabel(): Promise<void> {
    await labelRun(runId, label, comment);
    setLabel((currentLabel) => (currentLabel === label ? '' : currentLabel));
    setComment((currentComment) => (currentComment === comment ? '' : currentComment));
    onLabelled();
  }
  return (
    <section class="card stack panel" aria-label="Feedback">
      <h2>Feedback</h2>
      {canRequest('sendFeedback') ? (
        <Form label="Label the run" onSubmit={() => canSubmit && runAction(saveLabel)}>
          {validLabels ? (
            <Select label="Correct verdict" value={label} onChange={setLabel}>
              <option value="">Select a label</option>
              {validLabels.map((value) => (
                <option key={value} value={value}>
                  {value}
                </option>
              ))}
            </Select>
          ) : (
            <TextField
              label="Correct verdict"
              value={label}
              onChange={setLabel}
              suggestions={verdict ? [verdict] : []}
            />
          )}
          <div class="row">
            <CommentInput label="Reason" placeholder="Reason (optional)" value={comment} onChange={setComment} />
            <button type="submit" class="primary" aria-disabled={isBusy || !canSubmit}>
              Save label
            </button>
          </div>
        </Form>
      ) : (
        <p class="muted">{describeRequiredPermission('Labelling a run', 'sendFeedback')}</p>
      )}
      <ReservedSpace name="feedback">
        <ErrorBanner error={error} />
        <FieldList
          entries={[
            ['Verdict', verdict ?? 'None'],
            ['Label', run.label ? <LabelBadge label={run.label} verdict={verdict} /> : 'None'],
            [
              'Definition',
              run.definitionHash ? <code class="definition-hash truncate">{run.definitionHash}</code> : 'None',
            ],
          ]}
        />
        <FeedbackHistory run={run} />
      </ReservedSpace>
    </section>
  );
}

export function FeedbackHistory({ run: { feedback = [] } }: { run: Result }): JSX.Element | null {
  if (feedback.length === 0) return null;
  return (
    <ol class="feedback-history" aria-label="Feedback history">
      {feedback.toReversed().map(({ label, deniedTool, comment, by: analyst, at: submittedAt }, index) => (
        <li key={feedback.length - index}>
          {label === undefined ? 'Denied' : 'Labelled'} <strong>{label ?? deniedTool}</strong>
          {comment && <LongText text={comment} />}
          <div class="row metadata">
            {analyst && <span>By {analyst}</span>}
            <time dateTime={submittedAt}>{formatDateTime(submittedAt)}</time>
          </div>
        </li>
      ))}
    </ol>
  );
}
