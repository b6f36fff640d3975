import { stringifyJson } from '../../core/util/json.ts';
import { DAY_MS, toUtcDate } from '../../core/util/time.ts';
import { getTenantTemplates } from '../../engine/lifecycle/run-keys.ts';
import { advanceBackfill } from '../../runs/search/backfill.ts';
import type { Counter } from '../../runs/statistics/counters.ts';
import { ALERT_DIMENSIONS, isAlertDimension, RUN_DIMENSIONS } from '../../runs/statistics/dimensions.ts';
import { foldPendingRuns } from '../../runs/statistics/fold.ts';
import { type CounterFilter, type ReportCounters, readReportCounters } from '../../runs/statistics/report-counters.ts';
import { hashTenant } from '../../runs/tenants/tenant-key.ts';
import { MAX_REPORT_GROUPS, type Report, type ReportQuery, reportQuery } from '../contract/report.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { createTotalsBuilder, sortEntriesByCount } from '../report-totals.ts';
import { readQuery } from '../request.ts';
import { checkTenantAccess, findCredentialTenants } from '../tenancy.ts';
import { parseTimeRange } from '../time-range.ts';

const DEFAULT_DAY_COUNT = 30;
/** Leaves time to read the counters within the response timeouts of HTTP clients and proxies. */
const MAX_COUNTING_MS = 10_000;
const MAX_READ_COUNTERS = 100_000;
/** A read is repeated if a concurrent fold changed the counters. */
const MAX_READ_ATTEMPTS = 3;

export async function getReport(requestContext: RequestContext): Promise<Response> {
  const { honoContext, services, getCatalog, maxWaitMs } = requestContext;
  const filter = parseFilter(requestContext, readQuery(honoContext, reportQuery));
  const findTemplate = getTenantTemplates(getCatalog());
  const deadlineMs = services.now() + Math.min(maxWaitMs, MAX_COUNTING_MS);
  const isBackfilled = await advanceBackfill(services, findTemplate, deadlineMs);
  for (let attempt = 1; ; attempt++) {
    const { isFinished, hasSkippedRuns } = await foldPendingRuns(services, { findTemplate, deadlineMs });
    const counters = await readReportCounters(services, filter, checkReadCount);
    if (!counters.isConsistent && attempt < MAX_READ_ATTEMPTS) continue;
    const isComplete = isBackfilled && isFinished && !hasSkippedRuns && counters.isConsistent;
    if (isComplete && counters.totals.length === 0) checkAgentExists(requestContext, filter.agent);
    return createJsonResponse(buildReport(filter, counters, isComplete));
  }
}

function parseFilter(requestContext: RequestContext, query: ReportQuery): CounterFilter {
  const { agent, tenant, groupBy } = query;
  checkTenantAccess(requestContext, tenant);
  const nowMs = requestContext.services.now();
  const { sinceMs, untilMs = Math.max(nowMs, sinceMs ?? 0) } = parseTimeRange(query, nowMs);
  return {
    agent,
    tenantKeys: (tenant ? [tenant] : findCredentialTenants(requestContext))?.map(hashTenant),
    since: toUtcDate(sinceMs ?? Math.max(0, untilMs - (DEFAULT_DAY_COUNT - 1) * DAY_MS)),
    until: toUtcDate(untilMs),
    groupBy: groupBy === undefined ? undefined : parseGroupBy(groupBy),
  };
}

function parseGroupBy(text: string): CounterFilter['groupBy'] {
  const field = text.replace(/^(alert\.)?(entities\.)?/, '');
  const dimension = isAlertDimension(field) ? field : RUN_DIMENSIONS.find((name) => name === text);
  if (dimension) return dimension;
  const validNames = [...RUN_DIMENSIONS, ...ALERT_DIMENSIONS].join(', ');
  throw new HttpError(400, `"groupBy" is ${stringifyJson(text)}. Use one of: ${validNames}.`);
}

/** Call it only for an empty report, because an agent that is no longer deployed may still have runs. */
function checkAgentExists({ getCatalog }: RequestContext, agent: string | undefined): void {
  const names = [...getCatalog().keys()].sort();
  if (agent && names.length > 0 && !names.includes(agent))
    throw new HttpError(400, `"agent" is ${stringifyJson(agent)}. Use one of: ${names.join(', ')}.`);
}

function checkReadCount(counterCount: number): void {
  if (counterCount > MAX_READ_COUNTERS)
    throw new HttpError(
      400,
      `The report requires more than ${MAX_READ_COUNTERS} counters. Shorten the period, select a "tenant", or set "groupBy" to a field with fewer values.`,
    );
}

function buildReport(filter: CounterFilter, { totals, groups }: ReportCounters, isComplete: boolean): Report {
  const { agent, since, until, groupBy } = filter;
  const buildTotals = createTotalsBuilder(totals);
  const countersByDay = Map.groupBy(totals, ({ day }) => day);
  const values = groups && sortGroupValues(groups, groupBy);
  const omittedGroupCount = (values?.length ?? 0) - MAX_REPORT_GROUPS;
  return {
    agent,
    since,
    until,
    incomplete: isComplete ? undefined : true,
    ...buildTotals(totals),
    days: [...countersByDay.keys()].sort().map((day) => ({ day, ...buildTotals(countersByDay.get(day) ?? []) })),
    groupBy,
    groups: values?.slice(0, MAX_REPORT_GROUPS).map((value) => ({ value, ...buildTotals(groups?.get(value) ?? []) })),
    omittedGroupCount: omittedGroupCount > 0 ? omittedGroupCount : undefined,
  };
}

function sortGroupValues(groups: Map<string | null, Counter[]>, groupBy: CounterFilter['groupBy']): (string | null)[] {
  if (groupBy === 'day') return [...groups.keys()].sort();
  const countRuns = (counters: Counter[]): number => counters.reduce((sum, { counts }) => sum + (counts.runs ?? 0), 0);
  const runCounts = groups.entries().map(([value, counters]): [string | null, number] => [value, countRuns(counters)]);
  return sortEntriesByCount(runCounts).map(([value]) => value);
}
