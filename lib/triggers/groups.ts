import { isDeepStrictEqual } from 'node:util';
import { getSeverityRank } from '../core/alerts/severity.ts';
import type { Json } from '../core/util/json.ts';
import { DAY_MS, toEpochSeconds } from '../core/util/time.ts';
import { buildAlertGroupKey } from '../io/storage/keys.ts';
import type { ItemKey, Table, TableItem } from '../io/storage/table.ts';
import type { Run } from '../runs/log/run.ts';
import type { Stores } from '../runs/stores.ts';
import type { Finding } from './finding.ts';

/**
 * Run ids derive from groups and idempotency records, so these must outlive the runs, which TTL may delete days late.
 */
export const TTL_MARGIN_MS = 14 * DAY_MS;

export interface AlertGroup {
  key: ItemKey;
  windowMs: number;
}

export interface RunSelection {
  runId: string;
  /** Set if the event was grouped with an existing run. */
  joined?: boolean;
  /** Set if the run is to be assigned to this window of the group. */
  windowNumber?: number;
}

/** Refers to the run that handles the alerts with one dedupe key. It is written only after that run is created. */
export interface AlertGroupItem extends TableItem {
  /** Increments each time that a window opens. */
  windowNumber: number;
  severityRank: number;
  runId: string;
  endsAt: number;
}

/** Returns the identity that keys the finding's group: `rawFindingIdentity` while a group stored under it is open. */
export async function resolveFindingIdentity(
  { table, now }: Stores,
  namespace: string,
  { findingIdentity, rawFindingIdentity }: Pick<Finding, 'findingIdentity' | 'rawFindingIdentity'>,
): Promise<Json> {
  if (isDeepStrictEqual(findingIdentity, rawFindingIdentity)) return findingIdentity;
  const group = await table.get<AlertGroupItem>(buildAlertGroupKey(namespace, rawFindingIdentity));
  return group && group.endsAt > now() ? rawFindingIdentity : findingIdentity;
}

/** Assigns `run` to the group at `key`, unless the group already has a later window or a higher severity. */
export async function assignGroupRun(
  table: Table,
  key: ItemKey,
  run: Run,
  { windowNumber, windowMs }: { windowNumber: number; windowMs: number },
): Promise<void> {
  const severityRank = getSeverityRank(run.created.alert?.severity);
  const endsAt = Math.min(run.created.at + windowMs, run.expiresAt);
  const expiresAt = toEpochSeconds(run.expiresAt + TTL_MARGIN_MS);
  await table.put<AlertGroupItem>(
    { ...key, windowNumber, severityRank, runId: run.id, endsAt, expiresAt },
    {
      expression:
        'attribute_not_exists(pk) OR windowNumber < :window OR (windowNumber = :window AND severityRank < :rank)',
      values: { ':window': windowNumber, ':rank': severityRank },
    },
  );
}

export async function closeGroupWindow(table: Table, key: ItemKey): Promise<void> {
  await table.update(key, 'SET endsAt = :ended', { expression: 'attribute_exists(pk)', values: { ':ended': 0 } });
}
