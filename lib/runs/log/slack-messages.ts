import type { FailedSlackPost, RunRecord, SlackMessageRef } from './records.ts';
import { getRunCall, isAwaitingDecision, listUndecidedCalls, type Run, type RunCall } from './run.ts';

/**
 * Updates `run.slackMessages` for `record`, which is already applied to `run`. Returns true if the record makes the
 * content of a message outdated.
 */
export function trackSlackMessages(run: Run, record: RunRecord, recordNumber: number): boolean {
  const newMessages = 'slackMessages' in record ? record.slackMessages : undefined;
  if (!newMessages && !run.slackMessages) return false;
  const messages = (run.slackMessages ?? []).map((message) =>
    isApprovalChange(run, record, message.callId) ? { ...message, revision: recordNumber } : message,
  );
  for (const message of newMessages ?? []) {
    // The approval may have been decided, withdrawn or renewed between the post and this record.
    const call = getRunCall(run, message.callId);
    const isUnchangedSincePost = isAwaitingDecision(call) && !call.renewalCount && !run.closed;
    messages.push({ ...message, revision: isUnchangedSincePost ? 0 : recordNumber });
  }
  run.slackMessages = messages;
  return messages.some(({ revision }) => revision === recordNumber);
}

export function isSameMessage(first: SlackMessageRef, second: SlackMessageRef): boolean {
  return first.channel === second.channel && first.ts === second.ts;
}

/** Lists the posts to retry: those that failed for a pending approval, and whose target still has no message. */
export function listPostsToRetry(run: Run): FailedSlackPost[] {
  return listUndecidedCalls(run).flatMap((call) => listFailedPosts(run, call));
}

/** Returns undefined if every notification of `call` has been delivered, even if only by a retry. */
export function describeNotificationErrors(run: Run, call: RunCall): string | undefined {
  const errors = [call.notification, ...listFailedPosts(run, call)].flatMap((result) => result?.error ?? []);
  return errors.join('; ') || undefined;
}

function listFailedPosts({ slackMessages = [] }: Run, { notification }: RunCall): FailedSlackPost[] {
  return (notification?.failedPosts ?? []).filter(
    ({ approvalId, targetId }) =>
      !slackMessages.some((message) => message.approvalId === approvalId && message.targetId === targetId),
  );
}

function isApprovalChange(run: Run, record: RunRecord, callId: string): boolean {
  switch (record.type) {
    case 'decided':
    case 'rescreened':
    case 'finished':
      return record.callId === callId;
    case 'resolved': {
      const { isSuperseded = false, approval } = getRunCall(run, callId);
      return isSuperseded || [callId, approval?.earlierAttempt?.callId].includes(record.callId);
    }
    case 'closed':
    case 'resumed':
      return !getRunCall(run, callId).result;
    default:
      return false;
  }
}
