import { computeHash } from '../../core/util/hash.ts';
import type { Run } from '../log/run.ts';
import type { Stores } from '../stores.ts';

const RUNS_PER_FOLD = 64;

/**
 * Folds one batch for about one in {@link RUNS_PER_FOLD} ended runs, so that few runs are pending when a report is
 * requested. Runs are sampled by the hash of `run.id`, which requires no table request.
 */
export async function foldBatchOccasionally(stores: Stores, run: Run): Promise<void> {
  if (!run.closed || Number.parseInt(computeHash(run.id).slice(-4), 16) % RUNS_PER_FOLD !== 0) return;
  const { foldPendingRuns } = await import('./fold.ts');
  await foldPendingRuns(stores, { deadlineMs: 0 });
}
