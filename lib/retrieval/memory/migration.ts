import pMap from 'p-map';
import type { LongTermMemory } from '../../core/manifest/memory.ts';
import type { TextTemplate } from '../../core/manifest/template.ts';
import { parseJson } from '../../core/util/json.ts';
import { DAY_MS, toEpochSeconds } from '../../core/util/time.ts';
import {
  buildMemoryMigrationKey,
  buildMemoryPartitionKey,
  buildTenantErasureKey,
  MEMORY_SORT_KEY_END,
  MEMORY_SORT_KEY_PREFIX,
} from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import type { RunCreatedRecord } from '../../runs/log/records.ts';
import { getUniqueId } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import type { Stores } from '../../runs/stores.ts';
import { type FindTenantTemplate, getDefaultTenantExpression, readOwner } from '../../runs/tenants/tenant.ts';
import { addToTenantIndex } from '../../runs/tenants/tenant-index.ts';
import { isUnresolvedTenant } from '../../runs/tenants/tenant-key.ts';
import type { Memory } from './memory.ts';
import type { MemoryItem } from './store.ts';

const BATCH_SIZE = 100;
const CONCURRENCY = 16;
const PROGRESS_TTL_MS = 365 * DAY_MS;
/** The maximum `retention` of an agent, which is also the default retention of its memories. */
const ERASURE_TTL_MS = 3650 * DAY_MS;
/** The placeholder tenant key for memories whose run has an unresolved tenant. No run reads that partition. */
export const UNRESOLVED_TENANT_KEY = 'unresolved';

interface MigrationProgressItem extends TableItem {
  /** The sort key of the last examined memory. Undefined when the migration is complete. */
  after?: string;
}

export interface LegacyMemoryNamespace {
  /** From `getMemoryNamespace`. */
  key: string;
  agent: string;
  findTemplate: FindTenantTemplate;
  /** The tenant for memories whose run is no longer stored. Set it only if `scope` determines the tenant. */
  fallbackTenantKey?: string;
}

/**
 * Moves each memory to the tenant of the run that wrote it. Release 0.1.0 stored the memories of all tenants under
 * `namespace.key`, which is now the partition for runs with no tenant. An interrupted call repeats at most one batch.
 */
export async function migrateLegacyMemories(stores: Stores, namespace: LegacyMemoryNamespace): Promise<void> {
  const template = namespace.findTemplate(namespace.agent);
  await migratePartition(stores, namespace, namespace.key);
  // A template may resolve the tenants that the default rule could not.
  if (template)
    await migratePartition(stores, namespace, buildMemoryPartitionKey(namespace.key, UNRESOLVED_TENANT_KEY));
}

/** A legacy memory whose run has expired is not in the tenant index. This marker makes the migration delete it. */
export async function recordTenantErasure({ table, now }: Stores, tenantKey: string): Promise<void> {
  await table.put({ ...buildTenantErasureKey(tenantKey), expiresAt: toEpochSeconds(now() + ERASURE_TTL_MS) });
}

async function migratePartition(stores: Stores, namespace: LegacyMemoryNamespace, pk: string): Promise<void> {
  const { table } = stores;
  const progressKey = buildMemoryMigrationKey(pk, namespace.findTemplate(namespace.agent));
  const progress = await table.get<MigrationProgressItem>(progressKey);
  if (progress && !progress.after) return;

  const { fallbackTenantKey } = namespace;
  const isErased = fallbackTenantKey && (await table.get(buildTenantErasureKey(fallbackTenantKey)));
  const migrateBatch = async (batch: MemoryItem[], lastSortKey: string | undefined): Promise<void> => {
    const migrateItem = async (item: MemoryItem): Promise<void> => {
      const tenantKey = await findTenantKey(stores.runs, namespace, item);
      if (isErased && tenantKey === fallbackTenantKey) await deleteMemoryItems(table, item);
      else await moveMemory(table, item, namespace.key, tenantKey);
    };
    await pMap(
      batch.filter((item) => !item.version),
      migrateItem,
      { concurrency: CONCURRENCY },
    );
    await table.put<MigrationProgressItem>({
      ...progressKey,
      after: lastSortKey,
      expiresAt: toEpochSeconds(stores.now() + PROGRESS_TTL_MS),
    });
  };
  const items = table.query<MemoryItem>({
    KeyConditionExpression: 'pk = :pk AND sk BETWEEN :from AND :to',
    ExpressionAttributeValues: {
      ':pk': pk,
      ':from': progress?.after ?? MEMORY_SORT_KEY_PREFIX,
      ':to': MEMORY_SORT_KEY_END,
    },
  });
  const batch: MemoryItem[] = [];
  for await (const item of items) if (batch.push(item) === BATCH_SIZE) await migrateBatch(batch.splice(0), item.sk);
  await migrateBatch(batch, undefined);
}

async function findTenantKey(
  runs: RunStore,
  namespace: LegacyMemoryNamespace,
  item: MemoryItem,
): Promise<string | undefined> {
  const { runId: uniqueId }: Memory = parseJson(item.body);
  const run = await runs.find(uniqueId.split('-')[0] as string);
  if (!run || getUniqueId(run) !== uniqueId) return namespace.fallbackTenantKey;
  const { tenantKey } = await readOwner(runs, run, namespace.findTemplate);
  return isUnresolvedTenant(tenantKey) ? UNRESOLVED_TENANT_KEY : tenantKey;
}

async function moveMemory(table: Table, item: MemoryItem, key: string, tenantKey: string | undefined): Promise<void> {
  const pk = buildMemoryPartitionKey(key, tenantKey);
  if (!tenantKey || pk === item.pk) return;
  const indexItem = await table.get({ pk: item.pk, sk: item.card });
  if (tenantKey !== UNRESOLVED_TENANT_KEY) await addToTenantIndex(table, tenantKey, { pk, expiresAt: item.expiresAt });
  await table.put({ ...item, pk });
  if (indexItem) await table.put({ ...indexItem, pk });
  await deleteMemoryItems(table, item);
}

async function deleteMemoryItems(table: Table, item: MemoryItem): Promise<void> {
  await table.delete({ pk: item.pk, sk: item.card });
  await table.delete(item);
}

/** Whether `scope` contains every reference that determines the tenant. */
export function isScopedByTenant(
  { scope }: LongTermMemory,
  template: TextTemplate | undefined,
  createdRecord: RunCreatedRecord,
): boolean {
  const expressions = template ? listExpressions(template) : [getDefaultTenantExpression(createdRecord)];
  return new Set(expressions).isSubsetOf(new Set(listExpressions(scope ?? [])));
}

function listExpressions(template: TextTemplate): string[] {
  return template.flatMap((part) => (typeof part === 'string' ? [] : [part.expression]));
}
