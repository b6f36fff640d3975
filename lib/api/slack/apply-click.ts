import { lookup } from 'node:dns';
import type { SlackTarget } from '../../core/manifest/tool.ts';
import { decideCall } from '../../engine/approvals/decide-call.ts';
import { isButtonSignatureValid } from '../../engine/approvals/notifiers/slack/buttons.ts';
import { buildTextMessage } from '../../engine/approvals/notifiers/slack/message.ts';
import { recordSlackMessage } from '../../engine/approvals/notifiers/slack/record-message.ts';
import { postToWebhook } from '../../engine/approvals/notifiers/webhook.ts';
import { requestSlackUpdate } from '../../engine/lifecycle/request-slack-update.ts';
import { runBestEffort } from '../../engine/lifecycle/side-effects.ts';
import type { LifecycleServices } from '../../engine/services.ts';
import { ConflictError } from '../../runs/conflict.ts';
import type { Run } from '../../runs/log/run.ts';
import { findCallByApprovalId } from '../../runs/projections/pending.ts';
import { isRunId } from '../access.ts';
import type { ApiOptions } from '../options.ts';
import type { ButtonClick } from './click.ts';

/** An ephemeral message for the user who clicked, unless `replacesMessage` is true. */
interface ClickResponse {
  text: string;
  replacesMessage?: boolean;
}

/** Decides the call of a verified `click`, or posts the reason for its rejection to `click.responseUrl`. */
export async function applyClick(
  { services, readSecret: getSecret }: ApiOptions,
  target: SlackTarget,
  click: ButtonClick,
): Promise<void> {
  const logError = ({ message }: Error): void =>
    services.log('slack click failed', { runId: click.button.runId, error: message }, 'warn');
  const clickResponse = await decideClickedCall(services, target, click).catch((error: Error): ClickResponse => {
    logError(error);
    return { text: 'An error occurred, and your decision may not be recorded. Click again: a call is decided once.' };
  });
  if (!clickResponse || !click.responseUrl) return;
  const { text, replacesMessage = false } = clickResponse;
  await postToWebhook(
    { getSecret, lookup },
    { webhook: click.responseUrl, allowPrivate: target.allowPrivate },
    {
      ...buildTextMessage(text),
      replace_original: replacesMessage,
      ...(!replacesMessage && { response_type: 'ephemeral' }),
    },
  ).catch(logError);
}

async function decideClickedCall(
  services: LifecycleServices,
  { approvers }: SlackTarget,
  click: ButtonClick,
): Promise<ClickResponse | undefined> {
  const { action, button, userId, userName } = click;
  if (!approvers.includes(userId))
    return {
      text: `You cannot decide this call: your Slack user id, ${userId}, is not in the tool's "approvers". Your decision was not recorded.`,
    };
  const run = isRunId(button.runId) ? await services.runs.find(button.runId) : undefined;
  if (!run || !isButtonSignatureValid(run, action, button))
    return { text: 'This request cannot be decided: its run was deleted, or has expired.', replacesMessage: true };

  const by = userName ? `${userName} (Slack ${userId})` : `Slack ${userId}`;
  try {
    const decidedRun = await decideCall(services, run.id, button.approvalId, { approved: action === 'approve', by });
    await runBestEffort(services, decidedRun, () => recordClickedMessage(services, decidedRun, click));
    return undefined;
  } catch (error) {
    if (!(error instanceof ConflictError)) throw error;
    await runBestEffort(services, run, async () =>
      requestSlackUpdate(services, await recordClickedMessage(services, run, click), Infinity),
    );
    return { text: `Your decision was not recorded. ${error.message}` };
  }
}

/** Records the message if its sender crashed or lost Slack's response, so that it is updated like any other. */
async function recordClickedMessage(
  services: LifecycleServices,
  runSnapshot: Run,
  { button: { approvalId, targetId }, channel, ts }: ButtonClick,
): Promise<Run> {
  const call = findCallByApprovalId(runSnapshot, approvalId);
  if (!call || !channel || !ts) return runSnapshot;
  return recordSlackMessage(services, runSnapshot, { callId: call.id, approvalId, targetId, channel, ts });
}
