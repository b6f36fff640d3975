import type { Manifest } from '../../core/manifest/workflow.ts';
import { getMemoryNamespace } from '../../retrieval/memory/identity.ts';
import type { TenantAccess } from '../../runs/files/files.ts';
import type { RunCreatedRecord, RunInput } from '../../runs/log/records.ts';
import { type Run, toTemplateScope } from '../../runs/log/run.ts';
import { findSessionId, resolveSessionScope } from '../../runs/sessions/identity.ts';
import type { SessionName } from '../../runs/sessions/sessions.ts';
import { type FindTenantTemplate, MAX_TENANT_CHARS, readOwner, resolveTenant } from '../../runs/tenants/tenant.ts';
import { isUnresolvedTenant, toTenantKey } from '../../runs/tenants/tenant-key.ts';
import type { Catalog, DeployedDefinition, Services } from '../services.ts';
import { InvalidInputError } from './input.ts';

/** The ownership fields of a run. A workflow passes them to its child runs. */
export type Tenancy = Pick<RunCreatedRecord, 'tenant'> & Required<Pick<RunCreatedRecord, 'keys'>>;

export interface KeyedRequest extends RunInput, Pick<RunCreatedRecord, 'caller' | 'parent'> {
  id: string;
  /** The tenancy of the parent workflow, or of the run whose event triggered this one. */
  inheritedTenancy?: Tenancy;
}

/**
 * Derives a run's tenant, memory key and session from the unmasked `request`. `maskedRequest` is the stored form, and
 * supplies only the tenant's display name. `sessionError` explains why a session id resolves to no session.
 */
export function deriveRunKeys(
  { manifest, getScriptedUrl }: DeployedDefinition<Manifest>,
  request: KeyedRequest,
  maskedRequest: RunInput,
): Tenancy & { sessionName?: SessionName; sessionError?: string } {
  const { tenant, keys } = request.inheritedTenancy?.keys.tenant
    ? request.inheritedTenancy
    : deriveTenancy(manifest, request, maskedRequest);
  const tenantError = isUnresolvedTenant(keys.tenant) ? describeUnresolvedTenant(keys.tenantTemplate) : undefined;
  if (manifest.kind !== 'agent')
    return { tenant, keys, sessionError: request.sessionId?.trim() ? tenantError : undefined };
  const { name: agent, longTerm: longTermMemory, session } = manifest;
  const { caller, parent } = request;
  const memory =
    longTermMemory &&
    getMemoryNamespace(longTermMemory, { agent, caller, scripted: Boolean(getScriptedUrl) }, toTemplateScope(request));
  const tenancy = { tenant, keys: { ...keys, memory } };

  const sessionId = session && findSessionId(session, request);
  if (!sessionId) return tenancy;
  if (request.history) throw new InvalidInputError('Specify a session id or a history, not both.');
  const sessionScope = resolveSessionScope(session, request);
  if (tenantError) return { ...tenancy, sessionError: tenantError };
  if ('missingReference' in sessionScope) {
    const reason = `memory.session.id reads ${sessionScope.missingReference}, which is missing or is neither a string nor a number`;
    return {
      ...tenancy,
      sessionError: `The session has no owner: ${reason}. Provide that value, or omit the session id.`,
    };
  }
  const sessionName = { caller, workflow: parent?.workflow, agent, sessionId, tenantKey: keys.tenant, ...sessionScope };
  return { ...tenancy, sessionName };
}

/** Returns the tenancy that `deriveRunKeys` stored with `run`, or derives it for a run from release 0.1.0. */
export async function readTenancy(services: Services, run: Run): Promise<Tenancy> {
  const { created } = run;
  if (created.keys) return { tenant: created.tenant, keys: created.keys };
  const { manifest } = await services.getDeployedDefinition<Manifest>(created);
  const { tenant, tenantKey } = await readOwner(services.runs, run, () => manifest.tenant);
  const longTermMemory = manifest.kind === 'agent' ? manifest.longTerm : undefined;
  const memory = longTermMemory && getMemoryNamespace(longTermMemory, created, toTemplateScope(created));
  return { tenant, keys: { tenant: tenantKey, tenantTemplate: manifest.tenant, memory } };
}

/** Returns the tenant of the run that `request` will start, so that its attachments can be validated first. */
export function getTenantAccess({ tenant: template }: Manifest, request: RunInput, runId: string): TenantAccess {
  return { tenantKey: toTenantKey(resolveTenant(template, request), runId), findTemplate: () => template };
}

export function getTenantTemplates(catalog: Catalog): FindTenantTemplate {
  return (agent) => catalog.get(agent)?.manifest.tenant;
}

function describeUnresolvedTenant(template: Manifest['tenant']): string {
  const source = template ? 'The "tenant" template' : 'context.tenant or context.tenantId';
  const suggestion = template
    ? 'Provide the values that it references.'
    : 'Correct or omit it, or add a "tenant" template.';
  return `A session requires a valid tenant. ${source} must resolve to a number, or a string of 1 to ${MAX_TENANT_CHARS} characters. ${suggestion}`;
}

function deriveTenancy({ tenant: template }: Manifest, request: KeyedRequest, maskedRequest: RunInput): Tenancy {
  const tenant = resolveTenant(template, request);
  const isStorable = tenant && tenant === resolveTenant(template, maskedRequest);
  return {
    tenant: isStorable ? tenant : undefined,
    keys: { tenant: toTenantKey(tenant, request.id), tenantTemplate: template },
  };
}
