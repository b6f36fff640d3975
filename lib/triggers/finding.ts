import { completeAlert, normalizeTitle } from '../core/alerts/complete-alert.ts';
import { buildEntities } from '../core/alerts/entities.ts';
import {
  createFieldGetter,
  getEventBody,
  type ParsedFinding,
  parseFindingEvent,
  parseFindingRecord,
} from '../core/alerts/formats.ts';
import { normalizeAlertId } from '../core/alerts/identifiers.ts';
import { parseSeverityLabel } from '../core/alerts/severity.ts';
import type { Template, TemplateScope } from '../core/manifest/template.ts';
import type { Alert, AlertMapping } from '../core/manifest/trigger.ts';
import { listTemplateReferences, MissingValueError, renderValue, resolveReference } from '../core/templates/render.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import { isNumeric, isObject, type Json, type JsonObject } from '../core/util/json.ts';
import { EVENT_SOURCE } from '../engine/lifecycle/run-event.ts';

/** A parsed security finding, or any other single trigger event. */
export interface Finding extends Pick<ParsedFinding, 'service' | 'closedStatus'> {
  input: Json;
  alert: Alert;
  /** Identical for all updates of one finding. */
  findingIdentity: Json;
  /** `findingIdentity` without normalizing Security Hub's product ARN, as version 0.1 stored it in group keys. */
  rawFindingIdentity: Json;
  /** Identical for all deliveries of one update. */
  idempotencyKey: Json;
  /** True if the event has no id or timestamp, so that the same content may later be a new event. */
  isAnonymous: boolean;
}

/** Splits an `event` that lists findings into one event per finding. */
export function splitFindings(event: Json): Json[] {
  if (!isObject(event)) return [event];
  const container = isObject(event.detail) ? event.detail : event;
  const key = 'findings' in container ? 'findings' : 'Findings';
  const findings = container[key];
  if (!Array.isArray(findings) || !findings.some(parseFindingRecord)) return [event];
  return findings
    .map((finding) => ({ ...container, [key]: [finding] }))
    .map((singleFinding) => (container === event ? singleFinding : { ...event, detail: singleFinding }));
}

/**
 * `input` is one result of {@link splitFindings}. The envelope supplies only the fields that the finding omits.
 * `messageId` is a webhook sender's id for `input`, which identifies it if it is not a finding and has no mapped id.
 */
export function readFinding(input: Json, mapping: AlertMapping = {}, messageId?: string): Finding {
  const body = getEventBody(input);
  const getEnvelopeField = createFieldGetter(body === input ? null : input);
  const getBodyField = createFieldGetter(body);
  const parsedFinding = parseFindingEvent(input);
  const content = getStableContent(input);
  const defaultFields = {
    id:
      toScalarString(parsedFinding?.id ?? getBodyField('id') ?? getEnvelopeField('id')) ??
      messageId ??
      computeFingerprint(content),
    account: toScalarString(parsedFinding?.account ?? getEnvelopeField('account')),
    region: toScalarString(parsedFinding?.region ?? getEnvelopeField('region')),
    severity: parsedFinding
      ? (parsedFinding.severity ?? null)
      : parseSeverityLabel(getBodyField('severity') ?? createFieldGetter(input)('severity')),
    type: toScalarString(parsedFinding?.type ?? getEnvelopeField('detail-type')),
    resource: toScalarString(parsedFinding?.resource ?? getEnvelopeField('resources.0')),
  };
  const defaultAlert = completeAlert(defaultFields, input);

  const scope = { input, context: {}, alert: defaultAlert };
  const mappedId = toScalarString(renderCompleteValue(mapping.id, scope));
  const alert = Object.keys(mapping).length > 0 ? applyAlertMapping(mapping, scope) : defaultAlert;

  // A GuardDuty finding keeps its identity when Security Hub forwards it with its ARN as the id.
  const normalizedId = normalizeAlertId(alert.id);
  const issuer = normalizedId === alert.id ? (parsedFinding?.issuer ?? null) : null;
  const buildIdentity = (issuerId: Json): Json => [alert.account, alert.region, issuerId, normalizedId];
  const rawFindingIdentity = buildIdentity(issuer);
  // Security Hub names one product `product/…` in ASFF and `productv2/…` in OCSF.
  const findingIdentity = buildIdentity(
    typeof issuer === 'string' ? issuer.replace(':productv2/', ':product/') : issuer,
  );
  // Each use of a custom action is a separate request by an operator.
  const customAction = getBodyField('actionName') && [getBodyField('actionName'), getEnvelopeField('time')];
  return {
    input,
    alert,
    service: parsedFinding?.service,
    closedStatus: parsedFinding?.closedStatus,
    findingIdentity,
    rawFindingIdentity,
    idempotencyKey: parsedFinding
      ? [rawFindingIdentity, parsedFinding.version, parsedFinding.closedStatus ?? null, customAction]
      : mappedId
        ? rawFindingIdentity
        : messageId
          ? ['message', messageId]
          : content,
    isAnonymous: !parsedFinding && !mappedId && !messageId && !getEnvelopeField('time'),
  };
}

function applyAlertMapping(mapping: AlertMapping, scope: { input: Json; context: JsonObject; alert: Alert }): Alert {
  const { input, alert: defaultAlert } = scope;
  const getMappedField = (field: Exclude<keyof Alert, 'entities'>): string | null =>
    toScalarString(renderCompleteValue(mapping[field], scope));
  const fields = {
    id: getMappedField('id') ?? defaultAlert.id,
    account: getMappedField('account') ?? defaultAlert.account,
    region: getMappedField('region') ?? defaultAlert.region,
    severity: mapping.severity ? parseSeverityLabel(getMappedField('severity')) : defaultAlert.severity,
    type: getMappedField('type') ?? defaultAlert.type,
    resource: getMappedField('resource') ?? defaultAlert.resource,
    title: normalizeTitle(getMappedField('title')),
  };
  // The default title and entities depend on the mapped fields.
  const alert = completeAlert(fields, input);
  const entities = buildEntities(
    (type) => mapping.entities?.[type]?.map((template) => renderCompleteValue(template, scope)) ?? alert.entities[type],
  );
  return { ...alert, entities };
}

/** Returns null unless every reference has a value: a missing value would give unrelated alerts the same key. */
export function renderCompleteValue(template: Template | undefined, scope: TemplateScope): Json {
  if (!template) return null;
  try {
    const isBlank = (value: Json): boolean => value === null || (typeof value === 'string' && !value.trim());
    const isComplete = !listTemplateReferences(template).some((reference) =>
      isBlank(resolveReference(reference, scope)),
    );
    return isComplete ? renderValue(template, scope) : null;
  } catch (error) {
    if (error instanceof MissingValueError) return null;
    throw error;
  }
}

/** Omits the fields that change when an event is published again or replayed. */
function getStableContent(input: Json): Json {
  if (!isObject(input) || !('detail-type' in input)) return input;
  const { id: _id, 'replay-name': _replay, ...content } = input;
  const getField = createFieldGetter(input);
  if (input.source !== EVENT_SOURCE || !getField('detail.runId')) return content;
  // Stored idempotency keys depend on a missing `instanceId` being omitted.
  const instanceId = getField('detail.instanceId');
  return [getField('detail.runId'), getField('detail.revision'), ...(instanceId ? [instanceId] : [])];
}

function toScalarString(value: Json): string | null {
  return typeof value === 'string' || isNumeric(value) ? String(value) : null;
}
