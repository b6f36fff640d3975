import { isSameVerdict } from '../core/alerts/verdict.ts';
import { stringifyJson } from '../core/util/json.ts';
import { listValidLabels } from '../runs/feedback/valid-labels.ts';
import { VERDICT_FILTER_FIELDS } from '../runs/projections/summaries.ts';
import { type RunSearch, type SearchAccess, searchRuns } from '../runs/search/search-runs.ts';
import { HttpError } from './http-error.ts';
import type { RequestContext } from './options.ts';

/** The number of the newest runs whose agents' verdicts are read, if no definition is deployed. */
const SAMPLED_RUN_COUNT = 50;

/**
 * Throws a 400 if the `verdict` or `label` of `query` is none of the known verdicts, and no accessible run has it.
 * A value that an earlier definition allowed therefore stays valid.
 */
export async function checkVerdictFilters(
  requestContext: RequestContext,
  query: RunSearch,
  access: SearchAccess,
): Promise<void> {
  const { caller, tenantKey, agent } = query;
  for (const name of VERDICT_FILTER_FIELDS) {
    const value = query[name];
    if (value === undefined) continue;
    const validValues = await listKnownVerdicts(requestContext, query, access);
    if (validValues.length === 0 || validValues.some((validValue) => isSameVerdict(validValue, value))) continue;
    const page = await searchRuns(
      requestContext.services,
      { caller, tenantKey, agent, [name]: value, limit: 1 },
      access,
    );
    if (page.runs.length === 0 && !page.afterPosition)
      throw new HttpError(
        400,
        `No run has the ${name} ${stringifyJson(value)}. The valid values are: ${validValues.join(', ')}.`,
      );
  }
}

async function listKnownVerdicts(
  { services, getCatalog }: RequestContext,
  { caller, tenantKey, agent }: RunSearch,
  access: SearchAccess,
): Promise<string[]> {
  const manifests = [...getCatalog().values()]
    .map(({ manifest }) => manifest)
    .filter(({ name }) => !agent || name === agent);
  if (manifests.length > 0) return [...new Set(manifests.flatMap(({ verdict }) => verdict?.values ?? []))];
  // The catalog of the local CLI is empty.
  const { runs } = await searchRuns(services, { caller, tenantKey, agent, limit: SAMPLED_RUN_COUNT }, access);
  const newestRunIds = new Map(runs.toReversed().map((summary) => [summary.agent, summary.runId]));
  const newestRuns = await Promise.all(newestRunIds.values().map((runId) => services.runs.find(runId)));
  return [...new Set(newestRuns.flatMap((run) => (run && listValidLabels(run, undefined)) ?? []))];
}
