import type { Usage } from '../../core/messages/usage.ts';
import { updateCorrectionFlag } from '../../retrieval/memory/correction-flag.ts';
import { computeMemoryId } from '../../retrieval/memory/identity.ts';
import { summarizeRun } from '../../retrieval/memory/run-summary.ts';
import { getUniqueId, type Run } from '../../runs/log/run.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { openRunMemory } from '../lifecycle/run-memory.ts';
import type { Services } from '../services.ts';

/** Saves an ended run in its agent's long-term memory. Idempotent while the run is unchanged. */
export async function saveRunMemory(services: Services, run: Run): Promise<void> {
  const { created } = run;
  if (!run.closed || !run.agentSnapshot || created.dryRun) return;
  const { manifest, getScriptedUrl } = await services.getDeployedDefinition(created);
  const { longTerm: longTermMemory } = manifest;
  if (!longTermMemory) return;

  const content = summarizeRun(run, manifest.task);
  if (Object.keys(content).length === 0) return;

  let usage: Usage | undefined;
  const memoryStore = await openRunMemory(services, run, longTermMemory, {
    table: services.table,
    now: services.now,
    getSecret: (name) => services.getSecret(name),
    scriptedUrl: getScriptedUrl?.(run),
    recordUsage(chargedUsage) {
      usage = chargedUsage;
    },
  });
  if ('missingKeyPart' in memoryStore)
    return services.log('run not remembered', { runId: run.id, lacking: memoryStore.missingKeyPart });
  const id = computeMemoryId(getUniqueId(run));
  try {
    const embeddingError = await memoryStore.saveMemory({
      id,
      kind: 'run',
      runId: getUniqueId(run),
      createdAt: created.at,
      keptUntil: created.at + (longTermMemory.retentionMs ?? created.retentionMs),
      content,
    });
    if (embeddingError) services.log('run remembered by keywords alone', { runId: run.id, error: embeddingError });
    // The run may have been labelled before this save.
    if ((longTermMemory.retentionMs ?? 0) > created.retentionMs) await updateCorrectionFlag(services, run);
    // The caller receives the result before this save, so the tenant may have been deleted in the meantime.
    if (created.keys?.tenant && !(await services.runs.find(run.id))) await memoryStore.deleteMemory(id);
  } finally {
    if (usage) await commitRecord(services, run, () => usage && { type: 'charged', usage });
  }
}
