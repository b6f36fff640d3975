import { buildTenantPartitionKey } from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import { isUnresolvedTenant } from './tenant-key.ts';

/**
 * Records that the partition `pk` belongs to `tenantKey` until `expiresAt`. Files and memories can outlive the runs
 * that wrote them, so tenant erasure finds them in this index. Call this before writing to `pk`.
 */
export async function addToTenantIndex(
  table: Table,
  tenantKey: string | undefined,
  { pk, expiresAt }: Pick<TableItem, 'pk' | 'expiresAt'>,
): Promise<void> {
  if (!tenantKey || isUnresolvedTenant(tenantKey)) return;
  await table.put(
    { pk: buildTenantPartitionKey(tenantKey), sk: pk, expiresAt },
    { expression: 'attribute_not_exists(pk) OR expiresAt < :expiry', values: { ':expiry': expiresAt } },
  );
}

/** The `sk` of each entry is the `pk` of a partition that belongs to the tenant. */
export function readTenantIndex(table: Table, tenantKey: string): AsyncGenerator<TableItem> {
  return table.queryPartition(buildTenantPartitionKey(tenantKey));
}
