import { stringifyJson } from '../../../core/util/json.ts';
import type { JsonNotification } from './json-notification.ts';
import { sendWithRetries } from './retry.ts';

export async function publishToSns(topicArn: string, notification: JsonNotification): Promise<void> {
  const { PublishCommand, SNSClient } = await import('@aws-sdk/client-sns');
  const client = new SNSClient({ region: topicArn.split(':')[3], maxAttempts: 1 });
  const input = {
    TopicArn: topicArn,
    Subject: `Approval needed: ${notification.agent} ${notification.tool}`.slice(0, 99),
    MessageStructure: 'json',
    Message: stringifyJson({ default: stringifyJson(notification), email: notification.text, sms: notification.text }),
  };
  await sendWithRetries((abortSignal) => client.send(new PublishCommand(input), { abortSignal }));
}
