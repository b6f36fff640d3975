import type { SessionMemory } from '../../core/manifest/agent.ts';
import { buildSessionItemKey } from '../../io/storage/keys.ts';
import type { Stores } from '../stores.ts';
import { type FindTenantTemplate, readOwner } from '../tenants/tenant.ts';
import { isUnresolvedTenant } from '../tenants/tenant-key.ts';
import { addSessionAlias, getPlainKey } from './aliases.ts';
import { findSessionId, resolveSessionScope } from './identity.ts';
import {
  addSessionRedirect,
  computeSessionKey,
  SESSION_VERSION,
  type SessionItem,
  type SessionName,
} from './sessions.ts';

/**
 * Moves each run of a legacy session to the session that the run would have now. Release 0.1.0 keyed a session by
 * `legacyName` alone, so several tenants and scopes may have shared it. Does nothing if there is no such session.
 */
export async function splitLegacySession(
  stores: Stores,
  legacyName: Omit<SessionName, 'tenantKey' | 'scope'>,
  session: SessionMemory,
  findTemplate: FindTenantTemplate,
): Promise<void> {
  const { caller, workflow, agent } = legacyName;
  const legacyKey = getPlainKey(legacyName);
  const legacyItem = await stores.table.get<SessionItem>(buildSessionItemKey(legacyKey));
  if (!legacyItem || legacyItem.version) return;

  const runIdsByKey = new Map<string, string[]>();
  for (const run of await Promise.all(legacyItem.runIds.map((id) => stores.runs.find(id)))) {
    if (!run) continue;
    const { tenantKey } = await readOwner(stores.runs, run, findTemplate);
    const scopeResult = resolveSessionScope(session, run.created);
    if (isUnresolvedTenant(tenantKey) || 'missingReference' in scopeResult) continue;
    // The stored input is masked, so it may no longer produce the id.
    const sessionId = findSessionId(session, run.created) ?? legacyName.sessionId;
    const name = { caller, workflow, agent, sessionId, tenantKey, ...scopeResult };
    runIdsByKey.getOrInsert(computeSessionKey(name), []).push(run.id);
    const aliasedSession = {
      name,
      plainId: legacyName.sessionId,
      request: run.created,
      expiresAt: legacyItem.expiresAt,
    };
    await addSessionAlias(stores.table, session, aliasedSession);
  }

  const buildItem = (key: string, runIds: string[]): SessionItem => {
    const lastRunId = runIds.at(-1) as string;
    const attempt = lastRunId === legacyItem.lastRunId ? legacyItem.attempt : undefined;
    return {
      ...legacyItem,
      ...buildSessionItemKey(key),
      runIds,
      lastRunId,
      attempt,
      isRunStored: true,
      version: SESSION_VERSION,
    };
  };
  for (const [key, runIds] of runIdsByKey) {
    if (key === legacyKey) continue;
    const item = buildItem(key, runIds);
    await stores.table.put(item, { expression: 'attribute_not_exists(pk)' });
    await addSessionRedirect(stores.table, legacyKey, key, item);
  }
  // Update the legacy item last, so that an interrupted split is repeated.
  const remainingRunIds = runIdsByKey.get(legacyKey);
  const legacyCondition = { expression: 'attribute_exists(pk) AND attribute_not_exists(version)' };
  await (remainingRunIds
    ? stores.table.put(buildItem(legacyKey, remainingRunIds), legacyCondition)
    : stores.table.delete(legacyItem, legacyCondition));
}
