import type { SessionMemory } from '../../core/manifest/agent.ts';
import { isObject, type JsonObject, parseJson } from '../../core/util/json.ts';
import { getTenantTemplates } from '../../engine/lifecycle/run-keys.ts';
import { findSessionKeys } from '../../runs/sessions/aliases.ts';
import { resolveSessionScope } from '../../runs/sessions/identity.ts';
import { splitLegacySession } from '../../runs/sessions/migration.ts';
import { deleteSession as deleteStoredSession, readSession } from '../../runs/sessions/sessions.ts';
import { resolveTenant } from '../../runs/tenants/tenant.ts';
import { hashTenant } from '../../runs/tenants/tenant-key.ts';
import { getDeployedDefinition } from '../access.ts';
import { sessionQuery } from '../contract/schemas.ts';
import type { Session } from '../contract/types.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { getPathParameter, readQuery } from '../request.ts';
import { checkTenantAccess } from '../tenancy.ts';
import { buildVisibleResult } from '../views.ts';

export async function getSession(requestContext: RequestContext): Promise<Response> {
  const { sessionId, keys, memory } = await resolveSessionKeys(requestContext);
  const sessions = await Promise.all(keys.map((key) => readSession(requestContext.services, key, memory)));
  const runs = sessions.find((session) => session.length > 0);
  if (!runs) throw new HttpError(404, `The caller has no session ${sessionId}. It may have expired.`);
  const turns = await Promise.all(
    runs.map(async (run) => ({ input: run.created.input, result: await buildVisibleResult(requestContext, run) })),
  );
  return createJsonResponse({ sessionId, turns } satisfies Session);
}

export async function deleteSession(requestContext: RequestContext): Promise<Response> {
  for (const key of (await resolveSessionKeys(requestContext)).keys)
    await deleteStoredSession(requestContext.services, key);
  return requestContext.honoContext.body(null, 204);
}

async function resolveSessionKeys(
  requestContext: RequestContext,
): Promise<{ sessionId: string; keys: string[]; memory: SessionMemory }> {
  const { honoContext, identity, services, getCatalog } = requestContext;
  const { manifest } = getDeployedDefinition(requestContext, 'agent');
  const memory = manifest.kind === 'agent' && manifest.session;
  if (!memory)
    throw new HttpError(404, `${manifest.name} has no session memory. Add memory.session to its definition.`);
  const query = readQuery(honoContext, sessionQuery);
  const request = { input: {}, context: selectContext(requestContext, query.context) };
  checkTenantAccess(requestContext, query.tenant);
  const tenant = query.tenant ?? resolveTenant(manifest.tenant, request);
  if (tenant === null) throw new HttpError(400, `The sessions of ${manifest.name} belong to tenants. Pass ?tenant=.`);
  const sessionId = getPathParameter(honoContext, 'id').trim();
  const scope = resolveSessionScope(memory, { ...request, sessionId });
  if ('missingReference' in scope) {
    const suggestion = identity.context
      ? 'Your credentials must contain that value.'
      : 'Pass the context of its runs as ?context=<JSON>.';
    throw new HttpError(400, `The sessions of ${manifest.name} are scoped by ${scope.missingReference}. ${suggestion}`);
  }
  const sessionName = { caller: identity.caller, agent: manifest.name, sessionId };
  await splitLegacySession(services, sessionName, memory, getTenantTemplates(getCatalog()));
  const ownedSessionName = { ...sessionName, ...scope, tenantKey: tenant && hashTenant(tenant) };
  const keys = await findSessionKeys(services.table, ownedSessionName, { isOwnerComplete: Boolean(identity.context) });
  if (!keys) {
    const suggestion =
      'Pass its tenant as ?tenant=, or as ?context=<JSON> with the values that memory.session.id reads.';
    throw new HttpError(400, `The request does not identify the owner of session ${sessionId}. ${suggestion}`);
  }
  return { sessionId, memory, keys };
}

function selectContext({ identity }: RequestContext, json: string | undefined): JsonObject {
  if (json === undefined) return identity.context ?? {};
  if (identity.context)
    throw new HttpError(400, 'The context comes from your credentials. Omit "context" from the query.');
  try {
    const context = parseJson(json);
    if (isObject(context)) return context;
  } catch {
    // Invalid JSON falls through to the error below.
  }
  throw new HttpError(400, 'The query parameter "context" must be a JSON object.');
}
