import { buildMemoryPartitionKey, MEMORY_SORT_KEY_PREFIX } from '../../io/storage/keys.ts';
import { readRunReview } from '../../runs/feedback/run-review.ts';
import { getUniqueId, type Run } from '../../runs/log/run.ts';
import type { Stores } from '../../runs/stores.ts';
import { computeMemoryId } from './identity.ts';

/**
 * Stores whether a label corrects `run` in that run's memory, if it has one. A memory can outlive its run, and the
 * label with it, so a search falls back on this flag.
 */
export async function updateCorrectionFlag({ table, runs }: Stores, run: Run): Promise<void> {
  const { memory: namespace, tenant: tenantKey } = run.created.keys ?? {};
  if (!namespace || 'lacking' in namespace) return;
  const { isCorrected = false } = await readRunReview(runs, run.id);
  const key = {
    pk: buildMemoryPartitionKey(namespace.key, tenantKey),
    sk: MEMORY_SORT_KEY_PREFIX + computeMemoryId(getUniqueId(run)),
  };
  await table.update(key, 'SET correctionFlag = :flag', {
    expression: 'attribute_exists(pk)',
    values: { ':flag': isCorrected ? 1 : 0 },
  });
}
