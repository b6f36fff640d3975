import type { TextTemplate } from '../../core/manifest/template.ts';
import { renderKey, toKeyPart } from '../key-parts.ts';
import type { RunInput } from '../log/records.ts';
import { type Run, toTemplateScope } from '../log/run.ts';
import type { RunStore } from '../log/store.ts';
import { toTenantKey } from './tenant-key.ts';

export const MAX_TENANT_CHARS = 256;

/** The owner of a run or a file. `tenantKey` is undefined for no tenant. */
export interface ResourceOwner {
  caller: string;
  tenantKey?: string;
}

/** Returns the currently deployed `tenant` template of an agent or workflow. */
export type FindTenantTemplate = (agent: string) => TextTemplate | undefined;

/**
 * Returns the tenant that `request` specifies, or undefined if it has none. Returns null if the tenant is unresolved:
 * `template`, or a tenant key that is present in `context`, has no usable value.
 */
export function resolveTenant(template: TextTemplate | undefined, request: RunInput): string | null | undefined {
  const { tenant, tenantId } = request.context;
  if (!template && tenant === undefined && tenantId === undefined) return undefined;
  const name = toKeyPart(template ? renderKey(template, toTemplateScope(request)) : (toKeyPart(tenant) ?? tenantId));
  return name && name.length <= MAX_TENANT_CHARS ? name : null;
}

/** Returns the expression that determines the tenant of a request if there is no template. */
export function getDefaultTenantExpression({ context }: RunInput): string {
  return toKeyPart(context.tenant) === undefined ? 'context.tenantId' : 'context.tenant';
}

/**
 * Returns the owner that was stored with the run. Release 0.1.0 stored none, so the tenant of its runs is resolved from
 * the stored request, and the tenant of a child run from its workflow's request.
 */
export async function readOwner(
  runs: RunStore,
  { id, created }: Pick<Run, 'id' | 'created'>,
  findTemplate: FindTenantTemplate,
): Promise<ResourceOwner & { tenant?: string }> {
  const { caller, keys, parent } = created;
  if (keys) return { caller, tenantKey: keys.tenant, tenant: created.tenant };
  const parentRun = parent && (await runs.find(parent.runId));
  const inheritedTenant = parentRun && resolveTenant(findTemplate(parentRun.created.agent), parentRun.created);
  const tenant = inheritedTenant ?? resolveTenant(findTemplate(created.agent), created);
  return { caller, tenantKey: toTenantKey(tenant, id), tenant: tenant ?? undefined };
}
