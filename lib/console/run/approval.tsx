import type { JSX } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Approval, Result } from '../../client/index.ts';
import { client } from '../api.ts';
import { ApprovalCard } from '../approvals/card.tsx';
import { useLoad } from '../hooks/use-load.ts';
import { Banner, LoadBoundary } from '../parts/states.tsx';
import { canRequest, describeRequiredPermission } from '../user.ts';

interface Props {
  run: Result;
  onDecided(): void;
}

/** `pendingId` differs from `approval.id` if the call belongs to a child run. */
type ApprovalEntry = [pendingId: string, approval: Approval];

/** Renders a card for each approval that `run` has waited for since it was displayed. Cards are only appended. */
export function ApprovalCards(props: Props): JSX.Element {
  if (canRequest('getApproval')) return <CardList key={props.run.runId} {...props} />;
  return (
    <>
      {listPendingApprovals(props.run).map(({ id, tool }) => (
        <Banner key={id} tone="caution">
          <code>{tool}</code> is waiting for approval. {describeRequiredPermission('Deciding this call', 'decide')}
        </Banner>
      ))}
    </>
  );
}

function listPendingApprovals(run: Result): Result['pending'] {
  return run.pending.filter(({ kind }) => kind === 'approval');
}

function CardList({ run, onDecided }: Props): JSX.Element {
  const [approvals, setApprovals] = useState(new Map<string, Approval>());
  const pendingIds = listPendingApprovals(run).map(({ id }) => id);
  const newIds = pendingIds.filter((id) => !approvals.has(id));
  return (
    <>
      {[...approvals].map(([pendingId, approval]) => (
        <ApprovalCard
          key={pendingId}
          approval={approval}
          isListed={pendingIds.includes(pendingId)}
          showsRunLink={approval.runId !== run.runId}
          onDecided={onDecided}
        />
      ))}
      {newIds.length > 0 && (
        <ApprovalLoader
          key={`new ${newIds}`}
          runId={run.runId}
          pendingIds={newIds}
          onLoad={(entries) => setApprovals(new Map([...approvals, ...entries]))}
        />
      )}
    </>
  );
}

interface LoaderProps {
  runId: string;
  pendingIds: string[];
  onLoad(entries: ApprovalEntry[]): void;
}

/** Loads all of `pendingIds` before any is displayed, so that a slow response cannot insert a card above another. */
function ApprovalLoader({ runId, pendingIds, onLoad }: LoaderProps): JSX.Element {
  const loadEntry = async (id: string): Promise<ApprovalEntry> => [id, await client.getApproval(runId, id)];
  const loadState = useLoad(() => Promise.all(pendingIds.map(loadEntry)));
  useLayoutEffect(() => loadState.value && onLoad(loadState.value), [loadState.value]);
  return <LoadBoundary loadState={loadState}>{() => null}</LoadBoundary>;
}
