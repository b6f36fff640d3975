import { useEffect, useRef, useState } from 'preact/hooks';
import { ApiError, type Approval } from '../../client/index.ts';
import { isApprovalFinal } from '../../core/approvals/approval.ts';
import { client } from '../api.ts';
import { useVisible } from '../hooks/use-visible.ts';

const POLL_INTERVAL_MS = 1000;
const DELETED_STATE = { isDeleted: true, error: new Error('The run of this call was deleted, or has expired.') };

interface ApprovalState {
  approval: Approval;
  /** Set if the last read failed, so `approval` may be stale. */
  error?: Error;
  isDeleted?: boolean;
}

export interface LiveApproval extends ApprovalState {
  refreshApproval(): Promise<void>;
}

/**
 * Keeps `initialApproval` current. `isListed` is whether the parent's list of undecided approvals has it. The approval
 * is polled only while that differs from its status, or an outcome may change, so most waiting cards send no request.
 */
export function useApproval(initialApproval: Approval, isListed: boolean): LiveApproval {
  const [state, setState] = useState<ApprovalState>({ approval: initialApproval });
  const isVisible = useVisible();
  const requestCount = useRef(0);

  async function refreshApproval(): Promise<void> {
    const requestNumber = ++requestCount.current;
    const change = await readApproval(initialApproval);
    // A slow response from before a decision must not replace a later one.
    if (requestNumber === requestCount.current) setState(({ approval }) => ({ approval, ...change }));
  }

  const shouldPoll = isVisible && mayBeStale(state, isListed);
  useEffect(() => {
    if (!shouldPoll) return undefined;
    let isActive = true;
    async function pollApproval(): Promise<void> {
      if (!isActive) return;
      await refreshApproval();
      setTimeout(pollApproval, POLL_INTERVAL_MS);
    }
    pollApproval();
    return () => {
      isActive = false;
    };
  }, [shouldPoll]);
  return { ...state, refreshApproval };
}

async function readApproval({ runId, id, requestedAt }: Approval): Promise<Partial<ApprovalState>> {
  try {
    const approval = await client.getApproval(runId, id);
    // A later run may have the id of an expired one, and a different call with the same approval id.
    return approval.requestedAt === requestedAt ? { approval } : DELETED_STATE;
  } catch (error) {
    return error instanceof ApiError && error.status === 404 ? DELETED_STATE : { error: error as Error };
  }
}

/** Resuming a run changes a withdrawn approval or a cancelled call, and an operator can resolve an unknown outcome. */
function mayBeStale({ approval, error, isDeleted }: ApprovalState, isListed: boolean): boolean {
  if (error) return !isDeleted;
  const { status, earlierAttempt } = approval;
  if (isListed) return status !== 'pending' || (earlierAttempt !== undefined && earlierAttempt.succeeded === undefined);
  return !isApprovalFinal(approval) || ['unknown', 'cancelled'].includes(approval.outcome?.status ?? '');
}
