import pMap from 'p-map';
import { getTenantTemplates } from '../../engine/lifecycle/run-keys.ts';
import { addEarlierOutcome } from '../../runs/earlier-attempt.ts';
import { READ_CONCURRENCY } from '../../runs/log/store.ts';
import { findApproval, listOwnApprovals } from '../../runs/projections/approval.ts';
import { listChildIdsWithApprovals } from '../../runs/projections/pending.ts';
import { listUndecidedApprovals } from '../../runs/search/list-approvals.ts';
import { canReadCalls, getAccessibleCallOwner, getAccessibleRun } from '../access.ts';
import { approvalsQuery } from '../contract/approvals.ts';
import type { ApprovalPage } from '../contract/types.ts';
import { decodeCursor, encodeCursor } from '../cursor.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { getPathParameter, readQuery } from '../request.ts';
import { createTenantFilter } from '../tenancy.ts';

export async function listApprovals(requestContext: RequestContext): Promise<Response> {
  const { honoContext, services, getCatalog } = requestContext;
  const { order = 'newest', limit = 50, cursor } = readQuery(honoContext, approvalsQuery);
  const { afterPosition, ...page } = await listUndecidedApprovals(
    services,
    { order, limit, afterPosition: cursor ? decodeCursor(cursor) : undefined },
    { canAccess: createTenantFilter(requestContext), findTemplate: getTenantTemplates(getCatalog()) },
  );
  const nextCursor = afterPosition ? encodeCursor(afterPosition) : null;
  return createJsonResponse({ ...page, cursor: nextCursor } satisfies ApprovalPage);
}

export async function listRunApprovals(requestContext: RequestContext): Promise<Response> {
  const { runs, now } = requestContext.services;
  const run = await getAccessibleRun(requestContext, canReadCalls);
  const childIds = new Set(listChildIdsWithApprovals(run));
  const children = await pMap(childIds, (id) => runs.find(id), { concurrency: READ_CONCURRENCY });
  const approvals = await pMap(
    [run, ...children].flatMap((owner) => (owner ? listOwnApprovals(owner, now()) : [])),
    (approval) => addEarlierOutcome(runs, approval),
    { concurrency: READ_CONCURRENCY },
  );
  return createJsonResponse({ approvals: approvals.sort((a, b) => a.requestedAt.localeCompare(b.requestedAt)) });
}

export async function getApproval(requestContext: RequestContext): Promise<Response> {
  const { honoContext, services } = requestContext;
  const pendingId = getPathParameter(honoContext, 'pendingId');
  const { run, localId } = await getAccessibleCallOwner(requestContext, pendingId);
  const approval = findApproval(run, localId, services.now());
  if (!approval) throw new HttpError(404, `Run ${getPathParameter(honoContext, 'id')} has no approval ${pendingId}.`);
  return createJsonResponse(await addEarlierOutcome(services.runs, approval));
}
