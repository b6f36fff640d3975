import type { RunSummary, RunsQuery } from '../../client/index.ts';
import { paginateList } from '../../client/paginate.ts';
import { buildSummaryItem, matchesFilter } from '../../runs/projections/summaries.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { printAgentHint } from '../output/agent-hint.ts';
import { printRunTable } from '../output/run-table.ts';
import { printJson, printStderr } from '../output/terminal.ts';
import { findStageHint } from '../stage.ts';
import type { TargetOptions } from '../target.ts';
import { withInspectionTarget } from './inspect.ts';

const PAGE_SIZE = 100;

interface ListOptions extends TargetOptions, Omit<RunsQuery, 'cursor'> {
  limit: number;
  json?: boolean;
}

export function printRunList(env: Environment, options: ListOptions): Promise<number> {
  const { agent, tenant, entity, search, since, until, verdict, label, labelled, status, needsAttention } = options;
  const { limit, json } = options;
  return withInspectionTarget(env, options, async ({ client }, endedRuns) => {
    const stateFilter = { status, needsAttention };
    // The API filters on the stored summaries, whose state is stale for `endedRuns`.
    const storedFilter = endedRuns.size > 0 ? {} : stateFilter;
    const query = { agent, tenant, entity, search, since, until, verdict, label, labelled, ...storedFilter };
    const listedRuns: RunSummary[] = [];
    const pages = paginateList((cursor) => client.listRuns({ ...query, cursor, limit: Math.min(PAGE_SIZE, limit) }));
    for await (const page of pages) {
      const summaries = page.runs
        .map((storedSummary) => {
          const run = endedRuns.get(storedSummary.runId);
          return run ? { ...storedSummary, ...buildSummaryItem(run, false).summary } : storedSummary;
        })
        .filter((summary) => matchesFilter({ summary }, stateFilter));
      if (listedRuns.push(...summaries.slice(0, limit - listedRuns.length)) === limit) break;
    }
    if (json) printJson(listedRuns);
    else if (listedRuns.length === 0)
      printStderr(`No runs. ${(!options.stack && findStageHint(env, options.stage)) || ''}`.trim());
    else printRunTable(listedRuns, process.stdout.columns);
    if (agent && listedRuns.length === 0) await printAgentHint(client, agent);
  });
}
