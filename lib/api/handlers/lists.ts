import type { Json } from '../../core/util/json.ts';
import { getTenantTemplates } from '../../engine/lifecycle/run-keys.ts';
import type { Run } from '../../runs/log/run.ts';
import { getLatestAnswerText } from '../../runs/projections/answer-text.ts';
import { listFeedback } from '../../runs/projections/feedback.ts';
import { type SearchAccess, searchRuns } from '../../runs/search/search-runs.ts';
import { hashTenant } from '../../runs/tenants/tenant-key.ts';
import { canReadCalls, canReviewRuns, isOperator } from '../access.ts';
import { type RunsQuery, runsQuery } from '../contract/schemas.ts';
import type { RunPage } from '../contract/types.ts';
import { decodeCursor, encodeCursor } from '../cursor.ts';
import { createJsonResponse } from '../json-response.ts';
import type { CallerIdentity, RequestContext } from '../options.ts';
import { readQuery } from '../request.ts';
import { checkTenantAccess, createTenantFilter, findCredentialTenants } from '../tenancy.ts';
import { parseTimeRange } from '../time-range.ts';
import { checkVerdictFilters } from '../verdict-filters.ts';

export async function listRuns(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity } = requestContext;
  const caller = isOperator(identity) ? undefined : identity.caller;
  return createJsonResponse(await readRunPage(requestContext, readQuery(honoContext, runsQuery), caller));
}

/** With `caller`, the page has only the runs that it started. */
export async function readRunPage(
  requestContext: RequestContext,
  { tenant, since, until, cursor, limit = 50, ...fields }: RunsQuery & { isInIncident?: boolean },
  caller?: string,
): Promise<RunPage> {
  const { services } = requestContext;
  checkTenantAccess(requestContext, tenant);
  const query = {
    ...fields,
    ...parseTimeRange({ since, until }, services.now()),
    caller,
    tenantKey: tenant && hashTenant(tenant),
    afterPosition: cursor ? decodeCursor(cursor) : undefined,
    limit,
  };
  const access = createSearchAccess(requestContext);
  const { runs, afterPosition } = await searchRuns(services, query, access);
  if (afterPosition) return { runs, cursor: encodeCursor(afterPosition) };
  if (runs.length === 0) await checkVerdictFilters(requestContext, query, access);
  return { runs, cursor: null };
}

function createSearchAccess(requestContext: RequestContext): SearchAccess {
  const { identity, getCatalog } = requestContext;
  const tenantKeys = findCredentialTenants(requestContext)?.map(hashTenant);
  return {
    canAccess: createTenantFilter(requestContext),
    restriction: tenantKeys && { tenantKeys, caller: identity.caller },
    getReadableContent: (run) => getReadableContent(identity, run),
    findTemplate: getTenantTemplates(getCatalog()),
  };
}

/** Applies the rules of `getInput` and `buildVisibleResult`, so that a match reveals nothing that they omit. */
function getReadableContent(identity: CallerIdentity, run: Run): Json {
  const { input, alert = null, parent } = run.created;
  return [
    !parent || canReadCalls(identity, run) ? input : null,
    alert,
    getLatestAnswerText(run),
    run.closed?.output ?? null,
    listFeedback(run).map(({ label = null, comment = null }) => [label, canReviewRuns(identity) ? comment : null]),
  ];
}
