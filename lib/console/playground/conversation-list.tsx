import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ConversationPage } from '../../client/index.ts';
import { client } from '../api.ts';
import { formatCountWithNoun } from '../format.ts';
import { useAction } from '../hooks/use-action.ts';
import { StatusBadge, TenantBadge } from '../parts/badge.tsx';
import { Collapsible } from '../parts/collapsible.tsx';
import { ErrorBanner, Skeleton } from '../parts/states.tsx';
import { RelativeTime } from '../parts/text.tsx';
import { buildHref } from '../route.ts';

const RUNS_PER_PAGE = 25;

export function buildConversationHref(agentName: string, runId = ''): string {
  return buildHref(['agents', agentName, 'playground'], { run: runId });
}

/** Loads when it is opened, so that no row moves while it is open. */
export function ConversationList({ agentName }: { agentName: string }): JSX.Element {
  return (
    <Collapsible class="card" summary="Earlier conversations">
      <ConversationRows agentName={agentName} />
    </Collapsible>
  );
}

function ConversationRows({ agentName }: { agentName: string }): JSX.Element {
  const [list, setList] = useState<ConversationPage>();
  const { runAction, isBusy, error } = useAction();
  const loadMore = (): void =>
    void runAction(async () => {
      const { conversations, cursor } = await loadNonEmptyPage(agentName, list?.cursor ?? undefined);
      setList({ conversations: [...(list?.conversations ?? []), ...conversations], cursor });
    });
  useEffect(loadMore, []);
  return (
    <>
      {!list && !error && <Skeleton />}
      {list?.conversations.length === 0 && <p class="muted">You have no conversation with {agentName} yet.</p>}
      <ul class="conversations">
        {list?.conversations.map(({ runId, title, runCount, status, tenant, updatedAt }) => (
          <li key={runId}>
            <a class="truncate" href={buildConversationHref(agentName, runId)} onClick={() => scrollTo(0, 0)}>
              {title.trim() || 'No message'}
            </a>
            <div class="row metadata">
              <StatusBadge status={status} />
              <TenantBadge tenant={tenant} />
              <span>{formatCountWithNoun(runCount, 'run')}</span>
              <RelativeTime timestamp={updatedAt} />
            </div>
          </li>
        ))}
      </ul>
      <ErrorBanner error={error} onRetry={loadMore} />
      {list?.cursor && (
        <button type="button" aria-disabled={isBusy} onClick={loadMore}>
          Show older conversations
        </button>
      )}
    </>
  );
}

/** A page is empty if all of its runs are earlier turns of conversations that have been listed. */
async function loadNonEmptyPage(agentName: string, cursor?: string): Promise<ConversationPage> {
  const page = await client.listConversations(agentName, { cursor, limit: RUNS_PER_PAGE });
  return page.conversations.length === 0 && page.cursor ? loadNonEmptyPage(agentName, page.cursor) : page;
}
