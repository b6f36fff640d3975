import { parseJson } from '../core/util/json.ts';
import type { Catalog, LifecycleServices } from '../engine/services.ts';
import { deliverEvent } from './deliver.ts';

export interface QueueMessage {
  messageId: string;
  body: string;
}

/** Delivers SQS `messages`, and returns the ids of the failed messages so that SQS redelivers them. */
export async function deliverBatch(
  services: LifecycleServices,
  catalog: Catalog,
  messages: QueueMessage[],
): Promise<{ batchItemFailures: { itemIdentifier: string }[] }> {
  const failures = await Promise.all(
    messages.map(async ({ messageId, body }) => {
      try {
        await deliverEvent(services, catalog, parseJson(body));
        return [];
      } catch (error) {
        // The message of a `SyntaxError` quotes the body, which must not be logged.
        const reason = error instanceof SyntaxError ? 'The message body is not valid JSON.' : (error as Error).message;
        services.log('message failed', { messageId, error: reason }, 'warn');
        return [{ itemIdentifier: messageId }];
      }
    }),
  );
  return { batchItemFailures: failures.flat() };
}
