import type { SlackMessageRef } from '../../../../runs/log/records.ts';
import type { Run } from '../../../../runs/log/run.ts';
import { isSameMessage } from '../../../../runs/log/slack-messages.ts';
import { commitRecord } from '../../../lifecycle/commit.ts';
import type { LifecycleServices } from '../../../services.ts';

/** Records `message` unless the run already has it, so that it is updated when its approval changes. */
export async function recordSlackMessage(
  services: LifecycleServices,
  runSnapshot: Run,
  message: SlackMessageRef,
): Promise<Run> {
  const { run } = await commitRecord(services, runSnapshot, ({ slackMessages }) =>
    slackMessages?.some((recordedMessage) => isSameMessage(recordedMessage, message))
      ? undefined
      : { type: 'notified', notices: [], slackMessages: [message] },
  );
  return run;
}
