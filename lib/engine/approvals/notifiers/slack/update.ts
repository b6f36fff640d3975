import pMap from 'p-map';
import type { Manifest } from '../../../../core/manifest/workflow.ts';
import { buildSlackMessageKey, buildSlackPostKey } from '../../../../io/storage/keys.ts';
import { addEarlierOutcome } from '../../../../runs/earlier-attempt.ts';
import type { FailedSlackPost } from '../../../../runs/log/records.ts';
import type { Run, SlackMessage } from '../../../../runs/log/run.ts';
import { listPostsToRetry } from '../../../../runs/log/slack-messages.ts';
import { findApproval } from '../../../../runs/projections/approval.ts';
import { listOutdatedMessages, runWithMessageLease } from '../../../../runs/slack-updates.ts';
import type { Services, SlackUpdateRequest } from '../../../services.ts';
import { NotificationRejectedError } from '../retry.ts';
import { postMessage, updateMessage } from './client.ts';
import { buildSlackMessage } from './message.ts';
import { recordSlackMessage } from './record-message.ts';
import { findSlackTarget } from './targets.ts';

const UPDATE_CONCURRENCY = 4;
/** After these errors, no later update of the message can succeed either. */
const PERMANENT_ERRORS = ['message_not_found', 'cant_update_message', 'edit_window_closed', 'is_inactive'];

/**
 * Makes each Slack message of a run display the current state of its approval, retries the run's failed posts, and then
 * deletes `marker`. An error is logged, not thrown: the marker remains, so reconciliation requests the update again.
 */
export async function updateSlackMessages(services: Services, { runId, marker }: SlackUpdateRequest): Promise<void> {
  const logError = (error: Error): false => {
    services.log('slack update failed', { runId, error: error.message }, 'warn');
    return false;
  };
  try {
    // Other writers skip a leased message, so the lease holder reads the run again after each update.
    for (let hasUpdated = true; hasUpdated;) {
      const run = await services.runs.find(runId);
      const messages = run ? [...(await listOutdatedMessages(services.table, run)), ...listPostsToRetry(run)] : [];
      if (!run || messages.length === 0) return void (await services.table.delete(marker));
      const results = await pMap(messages, (message) => sendMessage(services, run, message).catch(logError), {
        concurrency: UPDATE_CONCURRENCY,
      });
      hasUpdated = results.includes(true);
    }
  } catch (error) {
    logError(error as Error);
  }
}

/** Returns false if another writer is responsible for `message`. */
async function sendMessage(services: Services, run: Run, message: SlackMessage | FailedSlackPost): Promise<boolean> {
  const { manifest } = await services.getDeployedDefinition<Manifest>(run.created);
  const { callId, targetId, approvalId } = message;
  const target = findSlackTarget(manifest, targetId);
  const approval = findApproval(run, approvalId, services.now());
  const content = approval && buildSlackMessage(run, await addEarlierOutcome(services.runs, approval), targetId);
  if (!('ts' in message))
    return runWithMessageLease(services, run, buildSlackPostKey(run.id, approvalId, targetId), 1, async () => {
      if (!target || !content) throw new Error(`The Slack target of approval ${approvalId} is no longer deployed.`);
      const address = await postMessage(services, target, content);
      await recordSlackMessage(services, run, { callId, approvalId, targetId, ...address });
    });
  return runWithMessageLease(services, run, buildSlackMessageKey(run.id, message), message.revision, async () => {
    // A deployment has removed the target, and with it the token that could update the message.
    if (!target || !content) return;
    await updateMessage(services, target, message, content).catch((error: Error) => {
      if (!(error instanceof NotificationRejectedError && PERMANENT_ERRORS.includes(error.reason))) throw error;
    });
  });
}
