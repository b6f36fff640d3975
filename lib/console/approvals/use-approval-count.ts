import { useState } from 'preact/hooks';
import { client } from '../api.ts';
import { useLoad } from '../hooks/use-load.ts';
import { canRequest } from '../user.ts';

const MIN_POLL_INTERVAL_MS = 4000;
/** A request reads the summary of every run that has an approval, so the interval grows with their number. */
const POLL_INTERVAL_PER_APPROVAL_MS = 20;

/** Returns the number of undecided approvals. While `isInboxOpen`, the inbox sets it from its own requests. */
export function useApprovalCount(isInboxOpen: boolean): [count: number, setCount: (count: number) => void] {
  const [count, setCount] = useState(0);
  async function updateCount(): Promise<void> {
    if (!isInboxOpen && canRequest('listApprovals')) setCount((await client.listApprovals({ limit: 1 })).total);
  }
  useLoad(updateCount, MIN_POLL_INTERVAL_MS + count * POLL_INTERVAL_PER_APPROVAL_MS);
  return [count, setCount];
}
