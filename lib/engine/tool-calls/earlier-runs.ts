import type { Run } from '../../runs/log/run.ts';
import { getLatestAnswerText } from '../../runs/projections/answer-text.ts';
import { listCurrentSummaries } from '../../runs/projections/summary-migration.ts';
import { isUnresolvedTenant } from '../../runs/tenants/tenant-key.ts';
import { type EarlierRun, ToolError } from '../../tools/tool-runner.ts';
import { readTenancy } from '../lifecycle/run-keys.ts';
import type { Services } from '../services.ts';

/** Runs have no index by tenant. Without a limit, a tenant with few runs would read every row and time out. */
const MAX_SKIPPED_ROW_COUNT = 10_000;

/** Implements `CallContext.listEarlierRuns`. `maxSkippedRowCount` limits how many rows of other tenants are read. */
export async function* listEarlierRuns(
  services: Services,
  currentRun: Run,
  maxSkippedRowCount: number = MAX_SKIPPED_ROW_COUNT,
): AsyncGenerator<EarlierRun | 'truncated'> {
  const { runs } = services;
  const { created } = currentRun;
  const { keys } = await readTenancy(services, currentRun);
  if (isUnresolvedTenant(keys.tenant))
    throw new ToolError('This run cannot search earlier runs: its tenant is unresolved.');
  const { agent, caller } = created;
  let skippedCount = 0;
  for await (const { summary, tenantKey } of listCurrentSummaries(
    services,
    { agent, caller },
    () => keys.tenantTemplate,
  )) {
    if (tenantKey !== keys.tenant) {
      if (++skippedCount > maxSkippedRowCount) return yield 'truncated';
      continue;
    }
    const { runId, createdAt, status } = summary;
    // The outputs and tool calls of a scripted or dry run are simulated, so other runs must not read them.
    const isSimulatedRun = (summary.scripted && !created.scripted) || (summary.dryRun && !created.dryRun);
    if (!summary.stopReason || isSimulatedRun) continue;
    const readRun: EarlierRun['readContent'] = async () => {
      const run = await runs.read(runId);
      return { input: run.created.input, text: getLatestAnswerText(run), output: run.closed?.output ?? null };
    };
    yield { runId, createdAt, status, readContent: readRun };
  }
}
