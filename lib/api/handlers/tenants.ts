import { toKeyPart } from '../../runs/key-parts.ts';
import { MAX_TENANT_CHARS } from '../../runs/tenants/tenant.ts';
import { tenantDeletionQuery } from '../contract/schemas.ts';
import type { TenantDeletionProgress } from '../contract/types.ts';
import { decodeCursor, encodeCursor } from '../cursor.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { getPathParameter, readQuery } from '../request.ts';
import { checkTenantAccess } from '../tenancy.ts';

/** Shorter than the default response timeouts of HTTP clients and proxies. */
const MAX_DELETION_MS = 20_000;

export async function deleteTenant(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, services, getCatalog, maxWaitMs } = requestContext;
  const tenant = toKeyPart(getPathParameter(honoContext, 'tenant'));
  if (!tenant || tenant.length > MAX_TENANT_CHARS)
    throw new HttpError(
      400,
      `The tenant must have 1 to ${MAX_TENANT_CHARS} characters, and must not be blank or masked.`,
    );
  checkTenantAccess(requestContext, tenant);
  const { cursor } = readQuery(honoContext, tenantDeletionQuery);
  const { deleteTenant: deleteTenantData } = await import('../../engine/lifecycle/delete-tenant.ts');
  const progress = await deleteTenantData(services, getCatalog(), {
    tenant,
    actor: identity.name,
    afterPosition: cursor && decodeCursor(cursor),
    deadline: services.now() + Math.min(maxWaitMs, MAX_DELETION_MS),
  });
  if (progress.isFinished) {
    await services.compactTable?.();
    return honoContext.body(null, 204);
  }
  const body: TenantDeletionProgress = {
    finished: false,
    cursor: progress.afterPosition && encodeCursor(progress.afterPosition),
  };
  return createJsonResponse(body, 202);
}
