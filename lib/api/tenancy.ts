import { isDeepStrictEqual } from 'node:util';
import { mapValues } from '../core/json-schema/keywords.ts';
import type { TextTemplate } from '../core/manifest/template.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { findValue } from '../core/templates/render.ts';
import { type JsonObject, toText } from '../core/util/json.ts';
import { getTenantTemplates } from '../engine/lifecycle/run-keys.ts';
import type { DeployedDefinition } from '../engine/services.ts';
import type { Run } from '../runs/log/run.ts';
import { type ResourceOwner, readOwner, resolveTenant } from '../runs/tenants/tenant.ts';
import { hashTenant, isUnresolvedTenant } from '../runs/tenants/tenant-key.ts';
import { HttpError } from './http-error.ts';
import type { RequestContext } from './options.ts';

type Requester = Pick<RequestContext, 'identity' | 'getCatalog'>;

/**
 * Returns the tenants in the caller's credentials, by the default rule or by any deployed `tenant` template.
 * Returns undefined if there are none: the caller has no tenant restriction. A claim with an invalid value also
 * restricts the caller.
 */
export function findCredentialTenants({ identity: { context }, getCatalog }: Requester): string[] | undefined {
  if (!context) return undefined;
  const tenants = [undefined, ...[...getCatalog().values()].map(({ manifest }) => manifest.tenant)]
    .filter((template) => !template || dependsOnContext(template, context))
    .map((template) => resolveTenant(template, { input: {}, context }))
    .filter((tenant) => tenant !== undefined);
  return tenants.length > 0 ? [...new Set(tenants)].filter((tenant) => tenant !== null) : undefined;
}

/** A tenant-restricted caller may access its tenant's resources, and its own resources that have no tenant. */
export function createTenantFilter(requester: Requester): (owner: ResourceOwner) => boolean {
  const tenantKeys = findCredentialTenants(requester)?.map(hashTenant);
  if (!tenantKeys) return () => true;
  return ({ caller, tenantKey }) =>
    tenantKey && !isUnresolvedTenant(tenantKey) ? tenantKeys.includes(tenantKey) : caller === requester.identity.caller;
}

/** Throws a 403 if the caller is restricted to a tenant other than `tenant`. */
export function checkTenantAccess(requester: Requester, tenant: string | null | undefined): void {
  if (tenant && findCredentialTenants(requester)?.includes(tenant) === false)
    throw new HttpError(403, 'The request specifies a tenant other than the one in your credentials.');
}

/** Returns the key of `requestedTenant`, or else of the only tenant in the caller's credentials. */
export function selectTenantKey(requester: Requester, requestedTenant: string | undefined): string | undefined {
  checkTenantAccess(requester, requestedTenant);
  const tenants = findCredentialTenants(requester);
  const tenant = requestedTenant ?? (tenants?.length === 1 ? tenants[0] : undefined);
  return tenant && hashTenant(tenant);
}

/**
 * Returns the tenant key of an upload. If `requestedTenant` is unset and any agent resolves no tenant for the caller,
 * the upload has no tenant until it is attached, so that any agent can use it.
 */
export function selectUploadTenantKey(requester: Requester, requestedTenant: string | undefined): string | undefined {
  const request = { input: {}, context: requester.identity.context ?? {} };
  const hasTenant = ({ manifest }: DeployedDefinition<Manifest>): boolean =>
    resolveTenant(manifest.tenant, request) !== undefined;
  return requestedTenant || requester.getCatalog().values().every(hasTenant)
    ? selectTenantKey(requester, requestedTenant)
    : undefined;
}

export function readRunOwner({ services, getCatalog }: RequestContext, run: Run): ReturnType<typeof readOwner> {
  return readOwner(services.runs, run, getTenantTemplates(getCatalog()));
}

function dependsOnContext(template: TextTemplate, context: JsonObject): boolean {
  // A claim may equal the template's default, as `shared` does for `{{context.org ?? 'shared'}}`.
  const alteredContext = mapValues(context, (value) => (value === null ? null : `${toText(value)}+`));
  const readValues = (context: JsonObject): unknown[] =>
    template.map((part) => typeof part !== 'string' && findValue(part, { input: {}, context }));
  return [context, alteredContext].some((candidate) => !isDeepStrictEqual(readValues(candidate), readValues({})));
}
