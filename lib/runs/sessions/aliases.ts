import type { SessionMemory } from '../../core/manifest/agent.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import {
  buildSessionAliasPrefix,
  buildSessionItemKey,
  buildSessionPartitionKey,
  SESSION_ALIAS_PREFIX,
} from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import type { RunInput } from '../log/records.ts';
import { getDefaultTenantExpression } from '../tenants/tenant.ts';
import { findPlainSessionId, listIdentifiedExpressions } from './identity.ts';
import { computeSessionKey, type SessionName } from './sessions.ts';

/**
 * A session's key also includes its tenant, its scope and the escaping of its id. Its alias is stored under the plain
 * id alone, so that a request that omits them is distinguishable from a request for a nonexistent session.
 */
interface SessionAlias extends TableItem {
  key: string;
  tenantKey?: string;
  scopeHash: string;
  /** Whether the id itself determines the tenant, or the scope, which a request may then omit. */
  impliesTenant: boolean;
  impliesScope: boolean;
}

interface AliasedSession {
  name: SessionName;
  /** The session id without escaping. */
  plainId: string;
  /** The request of one of the session's runs. */
  request: RunInput;
  expiresAt: number;
}

export async function addSessionAlias(
  table: Table,
  session: SessionMemory,
  { name, plainId, request, expiresAt }: AliasedSession,
): Promise<void> {
  const { tenantKey, scope = [], workflow } = name;
  const key = computeSessionKey(name);
  const plainKey = getPlainKey({ ...name, sessionId: plainId });
  // No API route accesses a workflow's sessions.
  if (key === plainKey || workflow) return;
  const isDerived = findPlainSessionId(session, { ...request, sessionId: undefined }) === plainId;
  const identifiedExpressions = isDerived ? listIdentifiedExpressions(session, request) : [];
  await table.put<SessionAlias>({
    pk: buildSessionPartitionKey(plainKey),
    sk: buildSessionAliasPrefix(tenantKey) + key,
    key,
    tenantKey,
    scopeHash: computeFingerprint(scope),
    impliesTenant: identifiedExpressions.includes(getDefaultTenantExpression(request)),
    impliesScope: identifiedExpressions.length > 0,
    expiresAt,
  });
}

/**
 * Returns the keys of the stored sessions that `name` identifies. Returns undefined if there are none, but a tenant or
 * scope that `name` omits could identify one. With `isOwnerComplete`, an omitted tenant or scope means that there is
 * none.
 */
export async function findSessionKeys(
  table: Table,
  name: SessionName,
  { isOwnerComplete }: { isOwnerComplete: boolean },
): Promise<string[] | undefined> {
  const { tenantKey, scope = [] } = name;
  const scopeHash = computeFingerprint(scope);
  const prefix = tenantKey || isOwnerComplete ? buildSessionAliasPrefix(tenantKey) : SESSION_ALIAS_PREFIX;
  const aliases = await Array.fromAsync(
    table.queryPartition<SessionAlias>(buildSessionPartitionKey(getPlainKey(name)), { prefix }),
  );
  const isScopeOmitted = scope.length === 0 && !isOwnerComplete;
  const candidates = aliases.filter((alias) => isScopeOmitted || alias.scopeHash === scopeHash);
  const keys = candidates
    .filter((alias) => alias.tenantKey === tenantKey || alias.impliesTenant)
    .filter((alias) => alias.scopeHash === scopeHash || alias.impliesScope)
    .map(({ key }) => key);
  if (await table.get(buildSessionItemKey(computeSessionKey(name)))) keys.unshift(computeSessionKey(name));
  return keys.length === 0 && candidates.length > 0 ? undefined : [...new Set(keys)];
}

/** Returns the key under which release 0.1.0 stored the sessions of all tenants and scopes with this id. */
export function getPlainKey({ caller, workflow, agent, sessionId }: SessionName): string {
  return computeSessionKey({ caller, workflow, agent, sessionId });
}
