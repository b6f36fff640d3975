import type { ComponentChildren, JSX } from 'preact';
import type { Result } from '../../client/index.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import { formatIndentedJson } from '../format.ts';
import { Icon } from '../parts/icon.tsx';
import { Markdown } from '../parts/markdown.tsx';
import { Banner } from '../parts/states.tsx';
import { CodeBlock, CopyButton, DraftText, LongText } from '../parts/text.tsx';
import { ReuseBanner } from '../review/reuse-banner.tsx';
import { FailedCalls } from './failed-calls.tsx';
import { ReferencedFiles } from './files.tsx';
import { RecordedWritesCard } from './recorded-writes.tsx';
import { ReservedSpace } from './reserved-space.tsx';
import { getRunStatusStyle } from './status.tsx';
import { listUnknownWriteIds } from './unknown-writes.tsx';
import { RunTotals } from './usage.tsx';

/** A value with more entries is shown as JSON, which is easier to read and faster to render. */
const MAX_ENTRIES = 30;

const STOP_REASON_MESSAGES: Partial<Record<NonNullable<Result['stopReason']>, string>> = {
  max_steps: 'The run reached its step limit.',
  max_tool_calls: 'The run reached its tool call limit.',
  budget: 'The run reached its cost limit.',
  timeout: 'The run timed out.',
  repeated_calls: 'The run reached the repeated call limit.',
  truncated: 'The reply was truncated at the output limit.',
};

export function describeStatusReason({ stopReason, pending, status }: Result): string | undefined {
  if (status === 'waiting')
    return pending.some(({ kind }) => kind === 'approval')
      ? 'A call needs approval.'
      : 'The run is waiting for a message.';
  return STOP_REASON_MESSAGES[stopReason ?? 'done'];
}

/** A workflow's output is that of its last step. If a dry run did not execute it, that is a message for a model. */
function describeDryRunOutput({ kind, steps, output, text }: Result): string | undefined {
  const call = steps.at(-1)?.toolCalls[0];
  return kind === 'workflow' && call?.dryRun && call.output === (output ?? text)
    ? 'This is a dry run, so the call was not executed and has no result.'
    : undefined;
}

interface Props {
  run: Result;
  /** The reply in progress. */
  draftText?: string;
  onShowRequests(): void;
  /** The run's controls. */
  children: ComponentChildren;
}

/** Shows the run's status, its failed calls and its answer. Only the content of its `ReservedSpace` changes size. */
export function OutcomeCard({ run, draftText, onShowRequests, children }: Props): JSX.Element {
  const { status, output, text, error, sources, runId, pending } = run;
  const [label, tone, icon] = getRunStatusStyle(run);
  const statusReason = describeStatusReason(run);
  // A workflow has no text of its own while one of its agents waits for a message.
  const question = pending.find(({ kind }) => kind === 'message')?.input.text;
  const answer = describeDryRunOutput(run) ?? output ?? question ?? (status === 'running' ? '' : text);
  // A run that called no model, such as a tool trial, has no Markdown.
  const isToolText = typeof answer === 'string' && !question && run.usage.modelCalls === 0 && !run.reusedFrom;
  return (
    <section class="card flush outcome-card" aria-label="Run outcome">
      <div class="stack">
        <header>
          <span class={`icon-tile ${tone}`}>
            <Icon name={icon} />
          </span>
          <div role="status">
            <h2>{label}</h2>
          </div>
          <span class={answer === '' ? 'invisible' : undefined}>
            <CopyButton label="Answer" text={typeof answer === 'string' ? answer : formatIndentedJson(answer)} />
          </span>
        </header>
        <div class="row">{children}</div>
        <ReservedSpace name="outcome">
          {(pending.length > 0 || listUnknownWriteIds(run).length > 0) && (
            <button type="button" class="link show-requests" onClick={onShowRequests}>
              Go to the request
            </button>
          )}
          {statusReason && <p class="muted">{statusReason}</p>}
          <ReuseBanner {...run} />
          <FailedCalls run={run} />
          {error && (
            <Banner tone="danger">
              <strong class="mono">{error.code}</strong>
              <LongText text={error.message} />
            </Banner>
          )}
          {draftText && <DraftText text={draftText} />}
          {answer !== '' && (isToolText ? <LongText text={answer} /> : <Answer value={answer} />)}
          {answer === '' && !draftText && !error && (
            <p class="muted">{run.endedAt ? 'The run has no answer.' : 'The run has no answer yet.'}</p>
          )}
          <ReferencedFiles value={output} runId={runId} />
          {sources && (
            <p class="muted">Sources: {sources.map(({ title, location }) => location ?? title).join(', ')}</p>
          )}
          {run.dryRun && <RecordedWritesCard run={run} />}
        </ReservedSpace>
      </div>
      <RunTotals run={run} />
    </section>
  );
}

export function Answer({ value }: { value: Json }): JSX.Element {
  if (typeof value === 'string') return <Markdown text={value} />;
  const entries = isObject(value) ? Object.entries(value) : [];
  if (entries.length === 0 || entries.length > MAX_ENTRIES) return <AnswerValue value={value} />;
  return (
    <dl class="fields">
      {entries.map(([name, field]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <AnswerValue value={field} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** A single-line string is data, which Markdown would alter: it reads `s3:*,ec2:*` as emphasis. */
function AnswerValue({ value }: { value: Json }): JSX.Element {
  if (typeof value === 'string' && value.includes('\n')) return <Markdown text={value} />;
  if (typeof value !== 'object' || value === null) return <LongText text={String(value)} />;
  const isShortList =
    Array.isArray(value) && value.length <= MAX_ENTRIES && value.every((item) => typeof item === 'string');
  if (!isShortList) return <CodeBlock label="JSON" value={value} />;
  if (value.length === 0) return <span class="muted">None</span>;
  return (
    <ul class="bullets">
      {value.map((item) => (
        <li key={item}>
          <AnswerValue value={item} />
        </li>
      ))}
    </ul>
  );
}
