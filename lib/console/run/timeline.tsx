import { type ComponentChildren, Fragment, type JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { describeTimelineEntry } from '../../api/contract/describe-history.ts';
import type { Result, StepTrace, TimelineEntry } from '../../client/index.ts';
import { toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { formatCountWithNoun, formatDateTime, formatElapsedTime, formatInteger } from '../format.ts';
import type { ReplyDrafts } from '../hooks/use-run.ts';
import type { Tone } from '../parts/badge.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { Markdown } from '../parts/markdown.tsx';
import { LongText } from '../parts/text.tsx';
import { buildRunHref } from '../route.ts';
import { CallRow } from './call.tsx';
import { countModelErrors, listTimelineItems, type StepItem } from './timeline-items.ts';
import { UsageLine } from './usage.tsx';

const STEP_TEXT_CHARS = 600;
/** A longer text is shown as an excerpt, so that the timeline stays compact. */
const MAX_MARKDOWN_CHARS = 2000;
const RETRY_CAUSE_CHARS = 200;
const ITEMS_PER_PAGE = 200;
const PURPOSE_LABELS = { step: 'Model call', closing: 'Closing answer', format: 'Formatting the output' };
const ENTRY_STYLES: Record<TimelineEntry['type'], [IconName, Tone]> = {
  switch: ['branch', 'neutral'],
  skip: ['chevron', 'neutral'],
  onError: ['warning', 'caution'],
  loop: ['loop', 'neutral'],
  modelError: ['warning', 'caution'],
  compaction: ['loop', 'neutral'],
  decision: ['inbox', 'neutral'],
  resolution: ['review', 'neutral'],
  end: ['stop', 'danger'],
  resume: ['play', 'accent'],
};

/** Returns the text of the reply in progress, or undefined unless the run is an agent waiting for its model. */
export function findDraftText({ runId, kind, status, steps }: Result, drafts: ReplyDrafts): string | undefined {
  const draft = drafts[runId];
  if (kind !== 'agent' || status !== 'running') return undefined;
  if (draft && draft.step > (steps.at(-1)?.step ?? 0)) return draft.text;
  return steps.at(-1)?.toolCalls.some((call) => call.status === 'running') ? undefined : '';
}

export function Timeline({ run, drafts }: { run: Result; drafts: ReplyDrafts }): JSX.Element {
  const [maxItemCount, setMaxItemCount] = useState(ITEMS_PER_PAGE);
  const items = useMemo(() => listTimelineItems(run), [run]);
  // A draft changes many times a second, and must not render the items again.
  const renderedItems = useMemo(() => {
    const maxDurationMs = run.steps
      .flatMap(({ toolCalls }) => toolCalls)
      .reduce((maxMs, { durationMs }) => Math.max(maxMs, durationMs ?? 0), 1);
    return items
      .slice(0, maxItemCount)
      .map(({ key, ...item }) =>
        'entry' in item ? (
          <EntryRow key={key} {...item} />
        ) : (
          <StepRow key={key} run={run} maxDurationMs={maxDurationMs} {...item} />
        ),
      );
  }, [items, maxItemCount]);
  const hiddenItemCount = items.length - maxItemCount;
  const isAwaitingModel = findDraftText(run, drafts) !== undefined;
  const errorCount = countModelErrors(run);
  if (items.length === 0 && !isAwaitingModel) return <p class="muted">{describeEmptyTimeline(run)}</p>;
  return (
    <>
      <ol class="timeline">
        {renderedItems}
        {isAwaitingModel && hiddenItemCount <= 0 && (
          <TimelineRow
            icon="busy"
            tone="accent"
            title={errorCount > 0 ? `Retrying the model call (attempt ${errorCount + 1})` : 'Waiting for the model'}
          />
        )}
      </ol>
      {hiddenItemCount > 0 && (
        <div>
          <button type="button" onClick={() => setMaxItemCount(maxItemCount + ITEMS_PER_PAGE)}>
            Show later entries ({formatInteger(hiddenItemCount)} left)
          </button>
        </div>
      )}
    </>
  );
}

function describeEmptyTimeline({ reusedFrom, endedAt }: Result): string {
  if (reusedFrom) return 'The run has no steps, because it reused a verdict.';
  return endedAt ? 'The run ended before its first step.' : 'No step has begun yet.';
}

function EntryRow({ entry }: { entry: TimelineEntry }): JSX.Element {
  const { title, reason } = describeTimelineEntry(entry);
  const [icon, tone] = ENTRY_STYLES[entry.type];
  return (
    <TimelineRow
      icon={icon}
      tone={tone}
      title={title}
      metadata={
        <>
          {entry.type === 'compaction' && entry.usage && <UsageLine usage={entry.usage} />}
          <time dateTime={entry.at}>{formatDateTime(entry.at)}</time>
        </>
      }
    >
      {reason && <LongText text={reason} initialChars={STEP_TEXT_CHARS} />}
    </TimelineRow>
  );
}

interface StepProps extends StepItem {
  run: Result;
  maxDurationMs: number;
}

function StepRow({ run, attempts, earlierAttempts, maxDurationMs }: StepProps): JSX.Element {
  const lastAttempt = attempts.at(-1) as StepTrace;
  const { step, id, purpose, model, serviceTier, message, text, usage, durationMs, toolCalls } = lastAttempt;
  const childRunId = toolCalls.find(({ runId }) => runId)?.runId;
  const allAttempts = [...earlierAttempts, ...attempts];
  const metadata = (
    <>
      {allAttempts.length > 1 && <span>{formatCountWithNoun(allAttempts.length, 'attempt')}</span>}
      {model && <span>{model}</span>}
      {serviceTier && <span>{serviceTier} tier</span>}
      {model && <span>{formatElapsedTime(durationMs)}</span>}
      {usage.modelCalls > 0 && <UsageLine usage={usage} />}
      {childRunId && <a href={buildRunHref(childRunId)}>Open its run</a>}
    </>
  );
  return (
    <>
      {message && (
        <TimelineRow icon="inbox" tone="neutral" title="Message">
          <LongText text={message} initialChars={STEP_TEXT_CHARS} />
        </TimelineRow>
      )}
      <TimelineRow
        icon={model ? 'model' : childRunId ? 'agent' : 'tool'}
        tone={model || childRunId ? 'accent' : 'neutral'}
        title={id ?? (purpose === 'prefetch' ? 'Prefetch' : `${step}. ${PURPOSE_LABELS[purpose]}`)}
        metadata={metadata}
      >
        {text && (purpose === 'prefetch' ? <p class="text muted">{text}</p> : <StepText text={text} />)}
        {attempts.map((attempt, index) => (
          <Fragment key={attempt.step}>
            <RetryNote attempts={allAttempts.slice(0, earlierAttempts.length + index + 1)} />
            {attempt.toolCalls.length > 0 && (
              <div class="calls">
                {/* A workflow step's other calls are its child's unknown writes. They are transient, and have their own cards. */}
                {attempt.toolCalls.slice(0, id ? 1 : undefined).map((call) => (
                  <CallRow key={call.id} run={run} call={call} maxDurationMs={maxDurationMs} />
                ))}
              </div>
            )}
          </Fragment>
        ))}
      </TimelineRow>
    </>
  );
}

function StepText({ text }: { text: string }): JSX.Element {
  const isJson = text.startsWith('{');
  if (!isJson && text.length <= MAX_MARKDOWN_CHARS) return <Markdown text={text} />;
  return (
    <div class={isJson ? 'mono muted' : undefined}>
      <LongText text={text} initialChars={STEP_TEXT_CHARS} />
    </div>
  );
}

/** Explains the last of `attempts`, unless it is the step's first. */
function RetryNote({ attempts }: { attempts: StepTrace[] }): JSX.Element | null {
  const previousAttempt = attempts.at(-2);
  if (!previousAttempt) return null;
  const isResumed = previousAttempt.attempt !== attempts.at(-1)?.attempt;
  return (
    <p class="muted">
      Attempt {attempts.length}, {isResumed ? 'after the run was resumed' : describeRetryCause(previousAttempt)}
    </p>
  );
}

function describeRetryCause({ toolCalls }: StepTrace): string {
  const { output = null, runId } = toolCalls[0] ?? {};
  // The output of an agent step is its text, output and error.
  const cause = runId ? (output as { error?: { message: string } } | null)?.error?.message : output;
  return cause ? `a retry after this error: ${truncateText(toText(cause), RETRY_CAUSE_CHARS)}` : 'a retry';
}

interface RowProps {
  icon: IconName;
  tone: Tone;
  title: string;
  metadata?: ComponentChildren;
  children?: ComponentChildren;
}

function TimelineRow({ icon, tone, title, metadata, children }: RowProps): JSX.Element {
  return (
    <li>
      <span class={`icon-tile ${tone}`}>
        <Icon name={icon} />
      </span>
      <div class="entry">
        <div class="row spread">
          <h3>{title}</h3>
          <div class="row metadata">{metadata}</div>
        </div>
        {children}
      </div>
    </li>
  );
}
