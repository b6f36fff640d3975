// The terms under which runs are indexed for search. Stored entries depend on each format.

import { listEntityCandidates, listSearchableValues } from '../../core/alerts/entities.ts';
import { normalizeAlertId } from '../../core/alerts/identifiers.ts';
import type { Alert } from '../../core/manifest/trigger.ts';
import { MASKS } from '../../core/masking/masks.ts';
import type { Run } from '../log/run.ts';
import { getMaskedRun } from '../masking/views.ts';
import { isUnresolvedTenant } from '../tenants/tenant-key.ts';
import type { IndexTerm } from './run-index.ts';

/** Equal to the maximum length of the `entity` filter. */
const MAX_VALUE_LENGTH = 2048;

/** The tenant of a run from release 0.1.0 depends on the deployed template, so those runs share one term. */
export const LEGACY_TENANT_TERM: IndexTerm = ['legacyTenant'];

/** The runs that a trigger added to an incident. */
export const INCIDENT_TERM: IndexTerm = ['incident'];

/** The indexed fields that can change during a run's retention. */
export interface IndexedState {
  verdict?: string | null;
  label?: string | null;
  needsAttention?: boolean;
}

export const toAgentTerm = (agent: string): IndexTerm => ['agent', agent];
export const toTenantTerm = (tenantKey: string): IndexTerm => ['tenant', tenantKey];
export const toEntityTerm = (value: string): IndexTerm => ['entity', value];

/** Returns the term of the run's session. A session key from release 0.1.0 may span tenants, so it has none. */
export function findSessionTerm({ created: { session, keys, parent } }: Run): IndexTerm | undefined {
  return session && keys && !parent ? ['session', session.key] : undefined;
}

/** Lists the terms that are fixed when `run` is created. */
export function listCreationTerms(run: Run): IndexTerm[] {
  const { agent, keys, alert, waitsForIncident } = getMaskedRun(run).created;
  const terms = [toAgentTerm(agent), ...listEntityValues(alert).map(toEntityTerm)];
  if (waitsForIncident) terms.push(INCIDENT_TERM);
  const sessionTerm = findSessionTerm(run);
  if (sessionTerm) terms.push(sessionTerm);
  if (!keys) return [...terms, LEGACY_TENANT_TERM];
  return keys.tenant && !isUnresolvedTenant(keys.tenant) ? [...terms, toTenantTerm(keys.tenant)] : terms;
}

/** Lists the terms of a run's state, or of a filter on it. `isLabelled` defaults to whether there is a `label`. */
export function listStateTerms(
  { verdict, label, needsAttention }: IndexedState,
  isLabelled = Boolean(label),
): IndexTerm[] {
  const terms = [
    verdict && ['verdict', verdict.toLowerCase()],
    label && ['label', label.toLowerCase()],
    isLabelled && ['labelled'],
    needsAttention && ['needsAttention'],
  ];
  return terms.filter((term) => Array.isArray(term));
}

/** Lists the lower-case values by which the `entity` filter finds `alert`. A value that contains a mask is omitted. */
export function listEntityValues(alert: Alert | undefined): string[] {
  if (!alert) return [];
  const { id, resource, entities } = alert;
  const values = listSearchableValues(entities);
  // A search for the ARN of an entity also tries the entity, so the ARN needs no entry of its own.
  if (resource && !listEntityCandidates(resource).some((value) => values.includes(value))) values.push(resource);
  return toDistinctValues([normalizeAlertId(id), ...values]);
}

/** Lists the values of {@link listEntityValues} that the `entity` filter `text` may denote. */
export function listEntityFilterValues(text: string): string[] {
  return toDistinctValues([text, normalizeAlertId(text.trim()), ...listEntityCandidates(text)]);
}

function toDistinctValues(values: string[]): string[] {
  return [...new Set(values.map((value) => value.trim().toLowerCase()))].filter(
    (value) => value && value.length <= MAX_VALUE_LENGTH && !MASKS.some((mask) => value.includes(mask)),
  );
}
