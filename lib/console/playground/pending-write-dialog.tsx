import type { JSX } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { ApiError } from '../../client/index.ts';
import { client } from '../api.ts';

type DialogChoice = 'keep' | 'cancel' | 'back';

interface ConfirmationRequest {
  toolNames: string[];
  resolve(choice: DialogChoice): void;
}

/** Resolves to false if the user dismisses the dialog, so that `runId` remains displayed. */
type ConfirmLeavingRun = (runId: string | undefined) => Promise<boolean>;

/** Asks whether to keep or cancel a run that waits for approval, before another one replaces it on the screen. */
export function usePendingWriteDialog(): [dialog: JSX.Element | undefined, confirmLeavingRun: ConfirmLeavingRun] {
  const [confirmation, setConfirmation] = useState<ConfirmationRequest>();
  const confirmLeavingRun: ConfirmLeavingRun = async (runId) => {
    const toolNames = runId ? await listPendingTools(runId) : [];
    if (!runId || toolNames.length === 0) return true;
    const choice = await new Promise<DialogChoice>((resolve) => setConfirmation({ toolNames, resolve }));
    setConfirmation(undefined);
    if (choice === 'cancel') await client.cancel(runId);
    return choice !== 'back';
  };
  return [confirmation && <PendingWriteDialog {...confirmation} />, confirmLeavingRun];
}

async function listPendingTools(runId: string): Promise<string[]> {
  const run = await client.getRun(runId).catch((error: Error) => {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  });
  return [...new Set(run?.pending.flatMap(({ tool }) => tool ?? []))];
}

function PendingWriteDialog({ toolNames, resolve }: ConfirmationRequest): JSX.Element {
  const dialogRef = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => dialogRef.current?.showModal(), []);
  const renderButton = (choice: DialogChoice, label: string, className?: string): JSX.Element => (
    // The dialog may open under the pointer, between the two clicks of a double click.
    <button type="button" class={className} onClick={({ detail }) => detail < 2 && dialogRef.current?.close(choice)}>
      {label}
    </button>
  );
  return (
    <dialog
      ref={dialogRef}
      class="card pending-write"
      aria-labelledby={titleId}
      onClose={({ currentTarget }) => resolve((currentTarget.returnValue || 'back') as DialogChoice)}
    >
      <div class="stack">
        <h2 id={titleId}>A call is waiting for approval</h2>
        <p>
          The current run is waiting to call <span class="mono">{toolNames.join(', ')}</span>. If you keep it, it stays
          under Approvals until it is decided or expires.
        </p>
        <div class="row">
          {renderButton('back', 'Go back')}
          {renderButton('cancel', 'Cancel it')}
          {renderButton('keep', 'Keep it waiting', 'primary')}
        </div>
      </div>
    </dialog>
  );
}
