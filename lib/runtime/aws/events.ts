import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { stringifyJson } from '../../core/util/json.ts';
import type { RunEvent } from '../../engine/lifecycle/run-event.ts';
import { createClientConfig } from './client-config.ts';

export function createEventPublisher(): (event: RunEvent) => Promise<void> {
  const client = new EventBridgeClient(createClientConfig());
  return async ({ source, 'detail-type': DetailType, detail }) => {
    const { Entries } = await client.send(
      new PutEventsCommand({ Entries: [{ Source: source, DetailType, Detail: stringifyJson(detail) }] }),
    );
    if (Entries?.[0]?.ErrorCode) throw new Error(`EventBridge rejected the event: ${Entries[0].ErrorMessage}`);
  };
}
