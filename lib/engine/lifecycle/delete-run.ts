import { findValue } from '../../core/templates/render.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { computeMemoryId, getMemoryNamespace } from '../../retrieval/memory/identity.ts';
import { isScopedByTenant, migrateLegacyMemories, UNRESOLVED_TENANT_KEY } from '../../retrieval/memory/migration.ts';
import { MemoryStore, type MemoryStoreAccess } from '../../retrieval/memory/store.ts';
import { deleteAlerts } from '../../runs/alerts.ts';
import { ConflictError } from '../../runs/conflict.ts';
import { deleteDeltas } from '../../runs/deltas.ts';
import { deleteFeedbackEntries } from '../../runs/feedback/feedback-index.ts';
import { claimFile, deleteFile } from '../../runs/files/files.ts';
import { listCreatedFileIds } from '../../runs/files/legacy-owner.ts';
import { removeIncidentRun } from '../../runs/incidents/store.ts';
import { toKeyPart } from '../../runs/key-parts.ts';
import type { RunKeys } from '../../runs/log/records.ts';
import { getUniqueId, listOpenCalls, type Run, toTemplateScope } from '../../runs/log/run.ts';
import { deleteSearchEntries } from '../../runs/search/delete-entries.ts';
import { foldPendingRuns } from '../../runs/statistics/fold.ts';
import { markDeletedRun } from '../../runs/statistics/pending.ts';
import type { Stores } from '../../runs/stores.ts';
import { readOwner } from '../../runs/tenants/tenant.ts';
import { isUnresolvedTenant } from '../../runs/tenants/tenant-key.ts';
import type { Catalog } from '../services.ts';
import { getTenantTemplates } from './run-keys.ts';

const MAX_FOLD_MS = 10_000;

/** Calls {@link deleteRunData}, and removes the run from the report counters. */
export async function deleteRun(stores: Stores, catalog: Catalog, id: string): Promise<boolean> {
  const isDeleted = await deleteRunData(stores, catalog, id);
  await foldPendingRuns(stores, { deadlineMs: stores.now() + MAX_FOLD_MS });
  return isDeleted;
}

/** Deletes an ended run, with its blobs, the files that its tools created, its memory entry and its child runs. */
export async function deleteRunData(stores: Stores, catalog: Catalog, id: string): Promise<boolean> {
  const run = await stores.runs.find(id);
  if (run) {
    const isWriting = listOpenCalls(run).some(({ claim }) => claim && claim.deadline > stores.now());
    if (!run.closed || isWriting)
      throw new ConflictError(
        `Run ${id} is still open or has a write in progress. Cancel it, and wait for its writes to finish.`,
      );
    for (const childRunId of run.children.keys()) await deleteRunData(stores, catalog, childRunId);
    for (const fileId of listCreatedFileIds(run)) await deleteFile(stores, fileId);
    if (!run.created.keys) await claimLegacyUploads(stores, catalog, run);
    await deleteDeltas(stores, run);
    const { tenantKey } = await readOwner(stores.runs, run, getTenantTemplates(catalog));
    await deleteRunMemory(stores, catalog, run, tenantKey);
    await deleteFeedbackEntries(stores.table, run, tenantKey);
    await deleteAlerts(stores.table, run);
    await deleteSearchEntries(stores.table, run);
    await removeIncidentRun(stores.table, run);
    if (!(await stores.runs.writeTombstone(run))) return deleteRunData(stores, catalog, id);
  }
  await markDeletedRun(stores, id);
  return stores.runs.purgeRunData(id);
}

async function deleteRunMemory(
  stores: Stores,
  catalog: Catalog,
  run: Run,
  tenantKey: string | undefined,
): Promise<void> {
  const { keys } = run.created;
  const namespace = keys ? keys.memory : await migrateLegacyNamespace(stores, catalog, run, tenantKey);
  if (!namespace || 'lacking' in namespace) return;
  const partitionTenant = isUnresolvedTenant(tenantKey) ? UNRESOLVED_TENANT_KEY : tenantKey;
  const memoryStore = new MemoryStore(
    namespace.key,
    undefined,
    { table: stores.table } as MemoryStoreAccess,
    partitionTenant,
  );
  await memoryStore.deleteMemory(computeMemoryId(getUniqueId(run)));
}

/**
 * Migrates the memory namespace of a run from release 0.1.0. The run's notes outlive it, and only the run identifies
 * their tenant.
 */
async function migrateLegacyNamespace(
  stores: Stores,
  catalog: Catalog,
  { created }: Run,
  tenantKey: string | undefined,
): Promise<RunKeys['memory']> {
  const manifest = catalog.get(created.agent)?.manifest;
  if (manifest?.kind !== 'agent' || !manifest.longTerm) return undefined;
  // That release keyed memories by the stored request, masked values included.
  const namespace = getMemoryNamespace(manifest.longTerm, created, toTemplateScope(created), (reference, scope) => {
    const value = findValue(reference, scope);
    return typeof value === 'string' ? value.trim() || undefined : toKeyPart(value);
  });
  if ('lacking' in namespace) return undefined;
  const canIdentifyTenant =
    isScopedByTenant(manifest.longTerm, manifest.tenant, created) && !isUnresolvedTenant(tenantKey);
  await migrateLegacyMemories(stores, {
    key: namespace.key,
    agent: created.agent,
    findTemplate: getTenantTemplates(catalog),
    fallbackTenantKey: canIdentifyTenant ? tenantKey : undefined,
  });
  return namespace;
}

/** Records the tenant of the uploads that a run from release 0.1.0 received, because only that run identifies it. */
async function claimLegacyUploads(stores: Stores, catalog: Catalog, run: Run): Promise<void> {
  const findTemplate = getTenantTemplates(catalog);
  const { caller, tenantKey } = await readOwner(stores.runs, run, findTemplate);
  const fileIds = tenantKey ? new Set(stringifyJson(run.created).match(/file_[0-9a-f]{32}/g)) : [];
  for (const id of fileIds) await claimFile(stores, caller, id, { tenantKey, findTemplate });
}
