import { listSummaryItems } from '../../lib/runs/projections/summaries.ts';

/** Yields the stored summaries, which may have an older version, or be `queued` for a started run. */
export async function* listRuns(table, filter, nowMs) {
  for await (const { summary } of listSummaryItems(table, filter, nowMs)) yield summary;
}
