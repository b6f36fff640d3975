import type { Approval } from '../../core/approvals/approval.ts';
import type { JsonTarget, SlackTarget } from '../../core/manifest/tool.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { buildApprovalLink } from '../../runs/approval-link.ts';
import { addEarlierOutcome } from '../../runs/earlier-attempt.ts';
import { writePendingRunMarker } from '../../runs/log/pending-run-markers.ts';
import type { FailedSlackPost, SentNotifications, SlackMessageRef } from '../../runs/log/records.ts';
import { isAwaitingDecision, type Run, type RunCall } from '../../runs/log/run.ts';
import { listPostsToRetry } from '../../runs/log/slack-messages.ts';
import { buildApproval } from '../../runs/projections/approval.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { runBestEffort } from '../lifecycle/side-effects.ts';
import { findDeployedTool } from '../policy/deployed-tools.ts';
import type { Services } from '../services.ts';
import { buildJsonNotification } from './notifiers/json-notification.ts';
import { isTransientError } from './notifiers/retry.ts';
import { postMessage } from './notifiers/slack/client.ts';
import { buildSlackMessage } from './notifiers/slack/message.ts';
import { computeTargetId } from './notifiers/slack/targets.ts';
import { publishToSns } from './notifiers/sns.ts';
import { postToWebhook } from './notifiers/webhook.ts';

interface DeliveryResult {
  slackMessage?: SlackMessageRef;
  failedPost?: FailedSlackPost;
  /** Set if the delivery failed, and is not retried. */
  error?: string;
}

/**
 * Notifies the approvers of each of `calls` that is pending and has had no notification. The caller must record the
 * result. A delivery error is returned, not thrown: the call can still be decided.
 */
export async function sendNotifications(services: Services, run: Run, calls: RunCall[]): Promise<SentNotifications> {
  const unnotifiedCalls = run.closed ? [] : calls.filter((call) => isAwaitingDecision(call) && !call.notification);
  const results = await Promise.all(unnotifiedCalls.map((call) => notifyTargets(services, run, call)));
  const slackMessages = results.flatMap((result) => result.slackMessages ?? []);
  const notificationResults = results.flatMap((result) => result.notices);
  // Reconciliation retries the failed posts of a marked run. It deleted the marker of a run that ended and was resumed.
  if (notificationResults.some(({ failedPosts }) => failedPosts) || listPostsToRetry(run).length > 0)
    await writePendingRunMarker(services, run.id);
  return { notices: notificationResults, ...(slackMessages.length > 0 && { slackMessages }) };
}

/** Records `notifications`, unless there are none. It does so even if the run has ended. */
export async function recordNotifications(
  services: Services,
  run: Run,
  notifications: SentNotifications,
): Promise<void> {
  if (notifications.notices.length > 0)
    await commitRecord(services, run, () => ({ type: 'notified', ...notifications }));
}

/**
 * Notifies the approvers of `calls` while the run still has other work, which may delay its wait state by many minutes.
 * It never throws, because that state sends any notification that is not recorded.
 */
export function notifyBeforeWait(services: Services, run: Run, calls: RunCall[]): Promise<void> {
  return runBestEffort(services, run, async () =>
    recordNotifications(services, run, await sendNotifications(services, run, calls)),
  );
}

/** Calls {@link notifyBeforeWait} for a model's reply. Of its calls that run in parallel, only the first one does so. */
export async function notifySiblingApprovers(services: Services, run: Run, callId: string): Promise<void> {
  const calls = run.turns.at(-1)?.calls ?? [];
  if (calls.find(({ approval, refusal }) => !approval && !refusal)?.id === callId)
    await notifyBeforeWait(services, run, calls);
}

async function notifyTargets(services: Services, run: Run, call: RunCall): Promise<SentNotifications> {
  const { manifest } = await services.getDeployedDefinition<Manifest>(run.created);
  const tool = findDeployedTool(run, manifest, call);
  // A dry run notifies only about a tool with `dryRun: false`.
  const targets = tool && (!run.created.dryRun || tool.runsInDryRun) ? tool.approval.notify : [];
  if (targets.length === 0) return { notices: [] };
  const approval = await addEarlierOutcome(services.runs, buildApproval(run, call, services.now()));
  const deliveries = await Promise.all(
    targets.map((target) =>
      'slack' in target
        ? notifySlack(services, run, call, approval, target.slack)
        : notifyJsonTarget(services, run, approval, target),
    ),
  );
  for (const { failedPost, error = failedPost?.error } of deliveries)
    if (error) services.log('notice failed', { runId: run.id, callId: call.id, error }, 'warn');
  const error = deliveries.flatMap((delivery) => delivery.error ?? []).join('; ') || undefined;
  const failedPosts = deliveries.flatMap(({ failedPost }) => failedPost ?? []);
  return {
    notices: [{ callId: call.id, error, ...(failedPosts.length > 0 && { failedPosts }) }],
    slackMessages: deliveries.flatMap(({ slackMessage }) => slackMessage ?? []),
  };
}

async function notifySlack(
  services: Services,
  run: Run,
  call: RunCall,
  approval: Approval,
  target: SlackTarget,
): Promise<DeliveryResult> {
  const sourceName = run.agentSnapshot?.tools.find(({ name }) => name === call.tool)?.source ?? call.tool;
  const post = { callId: call.id, approvalId: approval.id, targetId: computeTargetId(sourceName, target) };
  try {
    const address = await postMessage(services, target, buildSlackMessage(run, approval, post.targetId));
    return { slackMessage: { ...post, ...address } };
  } catch (error) {
    const { message } = error as Error;
    return isTransientError(error) ? { failedPost: { ...post, error: message } } : { error: message };
  }
}

async function notifyJsonTarget(
  services: Services,
  run: Run,
  approval: Approval,
  target: JsonTarget,
): Promise<DeliveryResult> {
  const link = target.link && services.apiUrl ? buildApprovalLink(services.apiUrl, run, approval.id) : undefined;
  const notification = buildJsonNotification(run, approval, link);
  try {
    await ('sns' in target ? publishToSns(target.sns, notification) : postToWebhook(services, target, notification));
    return {};
  } catch (error) {
    return { error: (error as Error).message };
  }
}
