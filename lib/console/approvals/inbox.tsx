import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Approval, ApprovalPage } from '../../client/index.ts';
import { client } from '../api.ts';
import { formatCountWithNoun, formatInteger } from '../format.ts';
import { useLoad } from '../hooks/use-load.ts';
import { Page } from '../parts/page.tsx';
import { Pager } from '../parts/pager.tsx';
import { EmptyState, LoadBoundary } from '../parts/states.tsx';
import { buildHref } from '../route.ts';
import { ApprovalCard } from './card.tsx';

const POLL_INTERVAL_MS = 4000;
/** Each poll reads the log of every run on the page. */
const RUNS_PER_PAGE = 20;

const getApprovalKey = ({ runId, id, requestedAt }: Approval): string => `${runId}/${id}/${requestedAt}`;

interface Props {
  cursor?: string;
  /** Receives the number of undecided approvals from each response. */
  onTotalLoad(total: number): void;
}

export function Inbox(props: Props): JSX.Element {
  return (
    <Page title="Approvals" description="Oldest run first. An approved call runs with exactly the arguments shown.">
      <InboxPage key={props.cursor} {...props} />
    </Page>
  );
}

function InboxPage({ cursor, onTotalLoad }: Props): JSX.Element {
  const loadState = useLoad(
    () => client.listApprovals({ order: 'oldest', limit: RUNS_PER_PAGE, cursor }),
    POLL_INTERVAL_MS,
  );
  useLayoutEffect(() => loadState.value && onTotalLoad(loadState.value.total), [loadState.value]);
  return (
    <LoadBoundary loadState={loadState}>
      {(page) => <CardList page={page} cursor={cursor} onDecided={loadState.reload} />}
    </LoadBoundary>
  );
}

/** `page` is the latest response. Cards are added and removed only by the user, unless none is displayed. */
function CardList({
  page,
  cursor,
  onDecided,
}: {
  page: ApprovalPage;
  cursor?: string;
  onDecided(): void;
}): JSX.Element {
  const [displayedApprovals, setDisplayedApprovals] = useState(page.approvals);
  const listedKeys = new Set(page.approvals.map(getApprovalKey));
  const displayedKeys = new Set(displayedApprovals.map(getApprovalKey));
  const newApprovals = page.approvals.filter((approval) => !displayedKeys.has(getApprovalKey(approval)));
  const undecidedApprovals = displayedApprovals.filter((approval) => listedKeys.has(getApprovalKey(approval)));
  useLayoutEffect(() => {
    if (displayedApprovals.length === 0 && newApprovals.length > 0) setDisplayedApprovals(newApprovals);
  });

  // The next page starts after the displayed cards. A later cursor would skip `newApprovals`.
  const nextCursor = useRef(page.cursor);
  if (newApprovals.length === 0) nextCursor.current = page.cursor;

  const listRef = useRef<HTMLDivElement>(null);
  function showNewApprovals(): void {
    if (newApprovals.length === 0) return;
    setDisplayedApprovals([...displayedApprovals, ...newApprovals]);
    requestAnimationFrame(() => {
      const firstNewCard = listRef.current?.children[displayedApprovals.length];
      firstNewCard?.scrollIntoView({ block: 'nearest' });
      firstNewCard?.querySelector('h2')?.focus();
    });
  }

  return (
    <>
      <div class="inbox-toolbar">
        <span role="status" class="truncate">
          {formatCountWithNoun(page.total, 'call')} waiting
        </span>
        <button
          type="button"
          aria-disabled={undecidedApprovals.length === displayedApprovals.length}
          onClick={() => setDisplayedApprovals(undecidedApprovals)}
        >
          Clear decided
        </button>
        <button
          type="button"
          class={newApprovals.length > 0 ? 'primary' : undefined}
          aria-disabled={newApprovals.length === 0}
          onClick={showNewApprovals}
        >
          <span class="truncate">Show {newApprovals.length > 0 && `${formatInteger(newApprovals.length)} `}new</span>
        </button>
      </div>
      <div class="stack inbox-cards" ref={listRef}>
        {displayedApprovals.map((approval) => (
          <ApprovalCard
            key={getApprovalKey(approval)}
            approval={approval}
            isListed={listedKeys.has(getApprovalKey(approval))}
            showsRunLink
            onDecided={onDecided}
          />
        ))}
        {displayedApprovals.length === 0 && (
          <EmptyState icon="inbox" title={cursor ? 'No newer approvals' : 'Nothing to approve'}>
            Tool calls that require approval appear here.
          </EmptyState>
        )}
      </div>
      <Pager
        order="oldest"
        cursor={cursor}
        nextCursor={nextCursor.current}
        buildPageHref={(pageCursor = '') => buildHref(['approvals'], { cursor: pageCursor })}
      />
    </>
  );
}
