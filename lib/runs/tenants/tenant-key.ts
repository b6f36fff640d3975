import { computeHash } from '../../core/util/hash.ts';
import { stringifyJson } from '../../core/util/json.ts';

const UNRESOLVED_PREFIX = 'unresolved-';

/** Tenants are compared by hash, since `redact` may forbid storing the name. */
export function hashTenant(tenant: string): string {
  return computeHash(stringifyJson(tenant));
}

/** An unresolved (null) `tenant` gets a key that is unique to `runId`. */
export function toTenantKey(tenant: string | null | undefined, runId: string): string | undefined {
  if (tenant === undefined) return undefined;
  return tenant === null ? `${UNRESOLVED_PREFIX}${runId}` : hashTenant(tenant);
}

export function isUnresolvedTenant(tenantKey: string | undefined): boolean {
  return tenantKey?.startsWith(UNRESOLVED_PREFIX) ?? false;
}
