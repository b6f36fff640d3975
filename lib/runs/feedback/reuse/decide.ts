// Decides whether a run reuses a confirmed verdict. These functions are pure, and default to an assessment by the model.

import { MAX_ENTITIES_PER_TYPE } from '../../../core/alerts/entities.ts';
import { isSameVerdict } from '../../../core/alerts/verdict.ts';
import type { ReuseSettings } from '../../../core/manifest/agent.ts';
import { type Alert, ENTITY_TYPES, SEVERITIES, type Severity } from '../../../core/manifest/trigger.ts';
import { computeHash } from '../../../core/util/hash.ts';
import type { JsonObject } from '../../../core/util/json.ts';
import type { AssessmentReason, ReuseDecision } from '../../log/records.ts';

/** The verdict that one run asserts for its key: its label, or the verdict of a disputed sample. */
export interface Judgement {
  runId: string;
  /** From {@link hashVerdict}. */
  verdictHash: string;
  /** In epoch milliseconds. */
  judgedAt: number;
  /** True if a label agrees with the verdict of a run that succeeded. */
  isConfirmation: boolean;
}

/** A run whose verdict an analyst confirmed. Times are in epoch milliseconds. */
export interface ReuseSource {
  runId: string;
  verdict: string;
  alert: Alert;
  createdAt: number;
  confirmedAt: number;
  /** From `computeAnswerFingerprint`. */
  definition: string | undefined;
  hasWriteCall: boolean;
}

interface ReuseRequest extends Omit<ReuseSettings, 'key'> {
  alert: Alert;
  /** `alert` before masking. */
  unmaskedAlert: Alert;
  /** The earlier alerts of the run's incident, with their verdicts and labels. */
  incidentAlerts: JsonObject[];
  definition: string;
  /** A uniformly distributed number from 0, inclusive, to 1. */
  samplePoint: number;
  nowMs: number;
}

/** A label may be free text, and a judgement outlives its run, so only this hash is stored. */
export function hashVerdict(verdict: string): string {
  return computeHash(verdict.toLowerCase());
}

/**
 * Selects the first of `sources` that covers the alert of `request`. If none does, returns the reason for the first.
 * `judgements` are all those of the key.
 */
export function decideReuse(request: ReuseRequest, sources: ReuseSource[], judgements: Judgement[]): ReuseDecision {
  if (getSeverityRank(request.alert.severity) < 0) return { outcome: 'unknown_severity' };
  if (mayHideEntity(request)) return { outcome: 'hidden_entity' };
  const decisions = sources
    .filter(({ verdict }) => request.labels.some((label) => isSameVerdict(label, verdict)))
    .map((source) => decideForSource(request, source, judgements));
  return decisions.find(({ verdict }) => verdict !== undefined) ?? decisions[0] ?? { outcome: 'no_confirmation' };
}

function decideForSource(request: ReuseRequest, source: ReuseSource, judgements: Judgement[]): ReuseDecision {
  const { runId, verdict, createdAt } = source;
  // The order of the labels is irrelevant: only a run that was created after a contradiction can supersede it.
  const verdictHash = hashVerdict(verdict);
  const contradiction = judgements.find((other) => other.verdictHash !== verdictHash && other.judgedAt >= createdAt);
  if (contradiction) return { outcome: 'suspended', runId: contradiction.runId };
  const reason = findAssessmentReason(request, source);
  if (reason) return { outcome: reason, runId };
  return { outcome: request.samplePoint < request.sampleRate ? 'sampled' : 'reused', runId, verdict };
}

function findAssessmentReason(request: ReuseRequest, source: ReuseSource): AssessmentReason | undefined {
  const { alert, incidentAlerts, definition, ttlMs, nowMs } = request;
  if (nowMs >= source.confirmedAt + ttlMs) return 'expired';
  if (definition !== source.definition) return 'definition_changed';
  if (source.hasWriteCall) return 'source_wrote';
  if (getSeverityRank(source.alert.severity) < 0) return 'unknown_severity';
  if (getSeverityRank(alert.severity) > getSeverityRank(source.alert.severity)) return 'higher_severity';
  if (!collectEntities(alert).isSubsetOf(collectEntities(source.alert))) return 'new_entity';
  if (isEntityTypeMissing(alert, source.alert)) return 'missing_entity';
  // Alerts of different types may form an attack together, although the model dismissed each one alone.
  const hasSourceVerdict = ({ type, verdict, label }: JsonObject): boolean =>
    isSameVerdict(String(label ?? (type === alert.type ? verdict : null) ?? ''), source.verdict);
  return incidentAlerts.every(hasSourceVerdict) ? undefined : 'incident';
}

/** Returns -1 if `severity` is null or masked. */
function getSeverityRank(severity: Severity | null): number {
  return SEVERITIES.indexOf(severity as Severity);
}

/** Masking and the limit on entities both remove values, any of which may be new. */
function mayHideEntity({ alert, unmaskedAlert }: ReuseRequest): boolean {
  return (
    !collectEntities(unmaskedAlert).isSubsetOf(collectEntities(alert)) ||
    ENTITY_TYPES.some((type) => alert.entities[type].length >= MAX_ENTITIES_PER_TYPE)
  );
}

/** Normalization omits a value that looks invalid or like a placeholder, and an attacker can choose such a name. */
function isEntityTypeMissing(alert: Alert, sourceAlert: Alert): boolean {
  const collectTypes = (typedAlert: Alert): Set<string> => new Set(listTypedValues(typedAlert).map(([type]) => type));
  return !collectTypes(sourceAlert).isSubsetOf(collectTypes(alert));
}

function collectEntities(alert: Alert): Set<string> {
  return new Set(listTypedValues(alert).map(([type, value]) => `${type} ${value}`));
}

/** Includes the account, region and resource, because many resources, such as a function, have no entity type. */
function listTypedValues({ account, region, resource, entities }: Alert): [type: string, value: string][] {
  return Object.entries({ ...entities, account, region, resource }).flatMap(([type, values]) =>
    [values ?? []].flat().map((value): [string, string] => [type, value]),
  );
}
