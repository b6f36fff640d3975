import type { AgentManifest, ReuseSettings } from '../../core/manifest/agent.ts';
import { computeFingerprint, computeHash } from '../../core/util/hash.ts';
import { decideReuse } from '../../runs/feedback/reuse/decide.ts';
import { computeAnswerFingerprint } from '../../runs/feedback/reuse/key.ts';
import { hasExtraContext, readReuseHistory } from '../../runs/feedback/reuse/store.ts';
import {
  type AgentSnapshotRecord,
  type ReuseDecision,
  type RunClosedRecord,
  SUCCEEDED_OUTCOME,
} from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { getUnmaskedRun } from '../../runs/masking/views.ts';
import { getLatestAnswerText } from '../../runs/projections/answer-text.ts';
import type { Stores } from '../../runs/stores.ts';

/**
 * Returns the record that ends `run` with a confirmed answer, or else the result of `createSnapshot` with the reason
 * for the assessment. One record both decides and ends a reused run, so a resume cannot apply an outdated decision.
 */
export async function reuseOrCreateSnapshot(
  stores: Stores,
  run: Run,
  manifest: AgentManifest,
  settings: ReuseSettings,
  createSnapshot: () => Promise<AgentSnapshotRecord>,
): Promise<AgentSnapshotRecord | RunClosedRecord> {
  const definition = computeAnswerFingerprint(manifest);
  const { sourceRun, ...decision } = await selectSourceRun(stores, run, settings, definition);
  const reuse = { ...decision, definition };
  if (decision.outcome !== 'reused' || !sourceRun?.closed) return { ...(await createSnapshot()), reuse };
  return {
    type: 'closed',
    ending: SUCCEEDED_OUTCOME,
    output: sourceRun.closed.output,
    text: getLatestAnswerText(sourceRun),
    verdict: sourceRun.closed.verdict,
    manifest: computeFingerprint(manifest),
    reuse,
  };
}

async function selectSourceRun(
  stores: Stores,
  run: Run,
  settings: ReuseSettings,
  definition: string,
): Promise<ReuseDecision & { sourceRun?: Run }> {
  const { alert, reuseKey, incident, linkKey } = run.created;
  const { alert: unmaskedAlert } = getUnmaskedRun(run).created;
  if (!alert || !unmaskedAlert) return { outcome: 'no_alert' };
  if (!reuseKey) return { outcome: 'no_key' };
  if (hasExtraContext(run.created)) return { outcome: 'has_context' };
  const { sources, judgements } = await readReuseHistory(stores, reuseKey, settings.labels);
  // A sender can choose the run's id. `linkKey` is random and secret, and is the same in every retry.
  const samplePoint = Number.parseInt(computeHash(`sample ${linkKey}`).slice(0, 8), 16) / 2 ** 32;
  const incidentAlerts = incident?.alerts ?? [];
  const request = { ...settings, alert, unmaskedAlert, incidentAlerts, definition, samplePoint, nowMs: stores.now() };
  const decision = decideReuse(request, sources, judgements);
  return { ...decision, sourceRun: sources.find(({ runId }) => runId === decision.runId)?.run };
}
