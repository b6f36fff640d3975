import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Result } from '../../client/index.ts';
import { client } from '../api.ts';
import { useSeenKeys } from '../hooks/use-seen-keys.ts';
import { ApprovalCards } from './approval.tsx';
import { Composer } from './composer.tsx';
import { listUnknownWriteIds, ResolutionForm } from './unknown-writes.tsx';

interface Props {
  run: Result;
  onChange(): void;
}

/** Renders the run's approvals, unknown writes and message form as an append-only list, so that no card moves. */
export function RunRequests({ run, onChange }: Props): JSX.Element {
  // Approvals that arrive together share a list, whose cards load together. It is named after its first approval.
  const { current: listIdByApprovalId } = useRef(new Map<string, string>());
  const newIds = run.pending.flatMap(({ kind, id }) => (kind === 'approval' && !listIdByApprovalId.has(id) ? id : []));
  for (const id of newIds) listIdByApprovalId.set(id, newIds[0] as string);
  const keys = useSeenKeys([
    ...listUnknownWriteIds(run).map((id) => `unknown ${id}`),
    ...run.pending.map(({ kind, id }) => (kind === 'approval' ? `approval ${listIdByApprovalId.get(id)}` : 'message')),
  ]);
  const renderRequest = (key: string): JSX.Element => {
    const [kind, id = ''] = key.split(' ');
    if (kind === 'message') return <MessageCard key={key} run={run} onChange={onChange} />;
    if (kind === 'unknown') return <ResolutionForm key={key} run={run} callId={id} onResolved={onChange} />;
    const pending = run.pending.filter((request) => listIdByApprovalId.get(request.id) === id);
    return <ApprovalCards key={key} run={{ ...run, pending }} onDecided={onChange} />;
  };
  return <>{keys.map(renderRequest)}</>;
}

function MessageCard({ run, onChange }: Props): JSX.Element {
  const request = run.pending.find(({ kind }) => kind === 'message');
  const sendMessage = (text: string, attachments: string[] | undefined, idempotencyKey: string): Promise<void> =>
    client.sendMessage(run.runId, { text, attachments }, { idempotencyKey }).then(onChange);
  return (
    <div class="card stack">
      {run.controlRestriction ? (
        <p class="muted">{run.controlRestriction}</p>
      ) : (
        <Composer runId={run.runId} sendMessage={request && sendMessage} />
      )}
    </div>
  );
}
