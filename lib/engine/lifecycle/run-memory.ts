import type { LongTermMemory } from '../../core/manifest/memory.ts';
import { isScopedByTenant, migrateLegacyMemories } from '../../retrieval/memory/migration.ts';
import { MemoryStore, type MemoryStoreAccess } from '../../retrieval/memory/store.ts';
import type { Run } from '../../runs/log/run.ts';
import { isUnresolvedTenant } from '../../runs/tenants/tenant-key.ts';
import type { Services } from '../services.ts';
import { readTenancy } from './run-keys.ts';

/**
 * Returns the memory store of `run`. If a part of its key has no value, returns `missingKeyPart`, which names that
 * part.
 */
export async function openRunMemory(
  services: Services,
  run: Run,
  memoryConfig: LongTermMemory,
  access: MemoryStoreAccess,
): Promise<MemoryStore | { missingKeyPart: string }> {
  const { keys } = await readTenancy(services, run);
  const { tenant: tenantKey, tenantTemplate, memory } = keys;
  if (isUnresolvedTenant(tenantKey)) return { missingKeyPart: 'its tenant' };
  // The agent had no long-term memory when the run was submitted.
  if (!memory) return { missingKeyPart: 'its memory key' };
  if ('lacking' in memory) return { missingKeyPart: memory.lacking };
  await migrateLegacyMemories(services, {
    key: memory.key,
    agent: run.created.agent,
    findTemplate: () => tenantTemplate,
    fallbackTenantKey: isScopedByTenant(memoryConfig, tenantTemplate, run.created) ? tenantKey : undefined,
  });
  return new MemoryStore(memory.key, memoryConfig.embeddings, access, tenantKey);
}
