import type { ComponentChildren, JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Result } from '../../client/index.ts';
import { type LiveRun, type ReplyDrafts, useRun } from '../hooks/use-run.ts';
import { Collapsible } from '../parts/collapsible.tsx';
import { LoadBoundary } from '../parts/states.tsx';
import { buildRunHref } from '../route.ts';
import { isControllable, RunControls } from './controls.tsx';
import { OutcomeCard } from './outcome-card.tsx';
import { RunRequests } from './requests.tsx';
import { ReservedSpace } from './reserved-space.tsx';
import { RunGraph } from './run-graph.tsx';
import { findDraftText, Timeline } from './timeline.tsx';
import { ModeBanners, SkippedTools } from './warnings.tsx';

export function isAwaitingMessage(run: Result): boolean {
  return run.pending.some(({ kind }) => kind === 'message');
}

interface Props {
  liveRun: LiveRun;
  /** Rendered beside the run's controls. */
  link?: ComponentChildren;
  /** Rendered above the requests. If it is set, a wide screen shows both in a second column. */
  aside?: ComponentChildren;
  /** Rendered above the timeline. Its height must not change as the run progresses. */
  children?: ComponentChildren;
}

export function RunView(props: Props): JSX.Element {
  return <LoadBoundary loadState={props.liveRun}>{(run) => <RunLayout run={run} {...props} />}</LoadBoundary>;
}

/** If the run can still change when it is first shown, only the last part of each column grows. */
function RunLayout({ run, liveRun: { drafts, reload }, link, aside, children }: Props & { run: Result }): JSX.Element {
  const [canChange] = useState(isControllable(run) || run.needsAttention);
  const [isExpanded, setExpanded] = useState(false);
  const requestsRef = useRef<HTMLDivElement>(null);
  return (
    <div class={canChange && !isExpanded ? 'run-view live-layout' : 'run-view'}>
      <div class={aside ? 'run-columns has-aside' : 'run-columns'}>
        <div class="stack">
          <OutcomeCard
            run={run}
            draftText={findDraftText(run, drafts) ?? findChildDraftText(run, drafts)}
            onShowRequests={() => requestsRef.current?.focus()}
          >
            <RunControls run={run} hasComment onDone={reload} />
            {link}
            {canChange && (
              <button
                type="button"
                class="borderless"
                title="Show the whole answer and timeline. Controls can then move as the run progresses."
                aria-pressed={isExpanded}
                onClick={() => setExpanded(!isExpanded)}
              >
                Expand
              </button>
            )}
          </OutcomeCard>
          <ModeBanners {...run} />
          {children}
          {run.kind === 'workflow' && (
            <Collapsible class="card" summary="Graph">
              <RunGraph run={run} />
            </Collapsible>
          )}
          <h2 class="section">Timeline</h2>
          <ReservedSpace name="timeline">
            <SkippedTools {...run} />
            <Timeline run={run} drafts={drafts} />
          </ReservedSpace>
        </div>
        <div class="stack">
          {aside}
          <div class="stack run-requests" ref={requestsRef} tabIndex={-1}>
            <RunRequests run={run} onChange={reload} />
          </div>
        </div>
      </div>
    </div>
  );
}

/** Returns the reply in progress of the workflow's first running agent. */
function findChildDraftText({ steps }: Result, drafts: ReplyDrafts): string | undefined {
  const call = steps.flatMap(({ toolCalls }) => toolCalls).find(({ runId, status }) => runId && status === 'running');
  return drafts[call?.runId ?? '']?.text;
}

/** Renders a run beside the form that started it, with a link to its page. */
export function EmbeddedRunView({ runId }: { runId: string }): JSX.Element {
  const link = (
    <a class="button" href={buildRunHref(runId)}>
      Open the run
    </a>
  );
  return <RunView liveRun={useRun(runId)} link={link} />;
}
