// Slack has no conditional update, so one table item for each message orders its updates.

import { MINUTE_MS, toEpochSeconds } from '../core/util/time.ts';
import { buildRunPartitionKey, buildSlackMessageKey, SLACK_MESSAGE_PREFIX } from '../io/storage/keys.ts';
import type { ItemKey, Table, TableItem } from '../io/storage/table.ts';
import type { Run, SlackMessage } from './log/run.ts';
import type { Stores } from './stores.ts';

/** Exceeds the duration of an update with all of its retries. */
const LEASE_MS = MINUTE_MS;

interface SlackMessageItem extends TableItem {
  /** The latest revision of the message that a writer has sent, or has tried to send. */
  revision: number;
  /** In epoch milliseconds. Set until Slack has accepted `revision`. */
  leasedUntil?: number;
}

/** Lists the messages of `run` whose latest revision Slack has not accepted. Reads nothing if none has changed. */
export async function listOutdatedMessages(table: Table, run: Run): Promise<SlackMessage[]> {
  const changedMessages = run.slackMessages?.filter(({ revision }) => revision > 0) ?? [];
  if (changedMessages.length === 0) return [];
  const items = await Array.fromAsync(
    table.queryPartition<SlackMessageItem>(buildRunPartitionKey(run.id), { prefix: SLACK_MESSAGE_PREFIX }),
  );
  const acceptedRevisions = new Map(items.map(({ sk, revision, leasedUntil }) => [sk, leasedUntil ? 0 : revision]));
  return changedMessages.filter(
    (message) => (acceptedRevisions.get(buildSlackMessageKey(run.id, message).sk) ?? 0) < message.revision,
  );
}

/**
 * Calls `sendRequest` under the lease at `key`. Returns false, and does not call it, if another writer has the lease or
 * has reached `revision`. If `sendRequest` throws, the lease is left to expire: Slack may yet apply the request.
 */
export async function runWithMessageLease(
  { table, now }: Stores,
  run: Run,
  key: ItemKey,
  revision: number,
  sendRequest: () => Promise<void>,
): Promise<boolean> {
  const item = { ...key, expiresAt: toEpochSeconds(run.expiresAt), revision };
  const leasedUntil = now() + LEASE_MS;
  const isLeased = await table.put<SlackMessageItem>(
    { ...item, leasedUntil },
    {
      expression:
        'attribute_not_exists(pk) OR (revision < :revision AND attribute_not_exists(leasedUntil)) OR (revision <= :revision AND leasedUntil <= :now)',
      values: { ':revision': revision, ':now': now() },
    },
  );
  if (!isLeased) return false;
  await sendRequest();
  await table.put(item, { expression: 'leasedUntil = :leasedUntil', values: { ':leasedUntil': leasedUntil } });
  return true;
}
