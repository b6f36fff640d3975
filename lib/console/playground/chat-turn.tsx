import { Fragment, type JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Conversation, Result, StepTrace } from '../../client/index.ts';
import { formatCountWithNoun } from '../format.ts';
import { type LiveRun, type ReplyDrafts, useRun } from '../hooks/use-run.ts';
import { ModeBadges } from '../parts/badge.tsx';
import { Markdown } from '../parts/markdown.tsx';
import { Banner, LoadBoundary } from '../parts/states.tsx';
import { DraftText, LongText } from '../parts/text.tsx';
import { buildRunHref } from '../route.ts';
import { CallRow } from '../run/call.tsx';
import { describeStatusReason } from '../run/outcome-card.tsx';
import { RunRequests } from '../run/requests.tsx';
import { RunStatusBadge } from '../run/status.tsx';
import { findDraftText } from '../run/timeline.tsx';
import { UsageLine } from '../run/usage.tsx';

interface Props {
  turn: Conversation['turns'][number];
  isFirst: boolean;
  /** A message that the run has received, and that is in none of its steps yet. */
  pendingMessage?: string;
  /** Set for the last turn. */
  onChange?(liveRun: LiveRun): void;
}

/** Renders one run: a session turn, or an entire interactive run. Each control keeps its position as it grows. */
export function ChatTurn({ turn, isFirst, pendingMessage, onChange }: Props): JSX.Element {
  const liveRun = useRun(turn.runId, { stopsAtEnd: !onChange });
  useEffect(() => onChange?.(liveRun), [liveRun.value, onChange]);
  const hasNoHistory = !isFirst && Boolean(liveRun.value?.steps.length) && !liveRun.value?.earlierRunIds;
  return (
    <>
      <UserMessage text={turn.message} attachmentCount={turn.attachmentCount} />
      <a class="metadata chat-run-link" href={buildRunHref(turn.runId)}>
        Open the run
      </a>
      {hasNoHistory && <p class="chat-note">The agent did not receive the earlier messages.</p>}
      <LoadBoundary loadState={liveRun}>
        {(run) => (
          <>
            <Replies run={run} drafts={liveRun.drafts} pendingMessage={pendingMessage} onChange={liveRun.reload} />
            {run.error && <Banner tone="danger">{run.error.message}</Banner>}
            <div class="row metadata chat-status">
              <RunStatusBadge run={run} />
              <ModeBadges {...run} />
              {describeStatusReason(run)}
              <UsageLine usage={run.usage} />
            </div>
          </>
        )}
      </LoadBoundary>
    </>
  );
}

function Replies({
  run,
  drafts,
  pendingMessage,
  onChange,
}: {
  run: Result;
  drafts: ReplyDrafts;
  pendingMessage?: string;
  onChange(): void;
}): JSX.Element {
  const draft = findDraftText(run, drafts);
  const hasSeparateAnswer = run.endedAt && run.text && !run.steps.some(({ text }) => text === run.text);
  return (
    <>
      {run.steps.map(({ step, purpose, message, text, toolCalls }) => (
        <Fragment key={step}>
          {message && <UserMessage text={message} />}
          {text && purpose !== 'prefetch' && <AgentMessage text={text} />}
          {toolCalls.length > 0 && (
            <div class="calls">
              {toolCalls.map((call) => (
                <CallRow key={call.id} run={run} call={call} />
              ))}
            </div>
          )}
          <RunRequests run={selectCallRequests(run, toolCalls)} onChange={onChange} />
        </Fragment>
      ))}
      {pendingMessage && <UserMessage text={pendingMessage} />}
      {hasSeparateAnswer && <AgentMessage text={run.text} />}
      {draft !== undefined && (
        <div class="bubble agent">
          <DraftText text={draft} />
        </div>
      )}
    </>
  );
}

/** Returns `run` with only the approvals and failures of `calls`, so that each card stays below its own step. */
function selectCallRequests(run: Result, calls: StepTrace['toolCalls']): Result {
  const isLastStep = calls === run.steps.at(-1)?.toolCalls;
  return {
    ...run,
    pending: run.pending.filter(({ kind }) => isLastStep && kind === 'approval'),
    failedCalls: run.failedCalls?.filter(({ id }) => calls.some((call) => call.id === id)),
  };
}

function UserMessage({ text, attachmentCount = 0 }: { text: string; attachmentCount?: number }): JSX.Element {
  return (
    <div class="bubble user">
      <span class="visually-hidden">You:</span>
      <LongText text={text} />
      {attachmentCount > 0 && <small>{formatCountWithNoun(attachmentCount, 'file')} attached</small>}
    </div>
  );
}

function AgentMessage({ text }: { text: string }): JSX.Element {
  return (
    <div class="bubble agent">
      <span class="visually-hidden">Agent:</span>
      <Markdown text={text} />
    </div>
  );
}
