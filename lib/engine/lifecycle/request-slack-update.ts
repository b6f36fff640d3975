import { DAY_MS } from '../../core/util/time.ts';
import { buildSlackMarkerSortKey } from '../../io/storage/keys.ts';
import { writePendingRunMarker } from '../../runs/log/pending-run-markers.ts';
import type { Run } from '../../runs/log/run.ts';
import { listPostsToRetry } from '../../runs/log/slack-messages.ts';
import { listOutdatedMessages } from '../../runs/slack-updates.ts';
import type { LifecycleServices } from '../services.ts';

/** Ends the retries of an update that cannot succeed, as after its token is revoked or its agent is removed. */
const RETRY_PERIOD_MS = DAY_MS;

/**
 * Starts an update of the run's Slack messages, if one has been outdated for less than `maxAgeMs`, and does not wait
 * for it. The update deletes its marker when it succeeds. Until then, reconciliation calls this again.
 */
export async function requestSlackUpdate(
  services: LifecycleServices,
  run: Run,
  maxAgeMs = RETRY_PERIOD_MS,
): Promise<void> {
  const outdatedMessages = await listOutdatedMessages(services.table, run);
  const revision = Math.max(0, ...outdatedMessages.map((message) => message.revision));
  const latestChange = run.records[revision - 1];
  if (latestChange && services.now() - latestChange.at <= maxAgeMs) await startMarkedUpdate(services, run, revision);
}

/** Starts a retry of the run's failed posts, if any. Only reconciliation calls this, which rate-limits the retries. */
export async function requestSlackPostRetry(services: LifecycleServices, run: Run): Promise<void> {
  if (listPostsToRetry(run).length > 0) await startMarkedUpdate(services, run, 0);
}

async function startMarkedUpdate(services: LifecycleServices, run: Run, revision: number): Promise<void> {
  const { pk, sk } = await writePendingRunMarker(services, run.id, buildSlackMarkerSortKey(run.id, revision));
  // A thrown error would make reconciliation repeat the run's other side effects too.
  await services
    .startSlackUpdate(run.created.agent, { runId: run.id, marker: { pk, sk } })
    .catch((error: Error) => services.log('slack update failed', { runId: run.id, error: error.message }, 'warn'));
}
