import { type Static, Type } from 'typebox';
import { normalizeEntity } from '../core/alerts/entities.ts';
import { parseSeverityLabel } from '../core/alerts/severity.ts';
import { durationSchema, secretRefSchema } from '../core/manifest/common-schemas.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { Template } from '../core/manifest/template.ts';
import {
  type AlertMapping,
  type DedupeConfig,
  ENTITY_TYPES,
  type EntityType,
  SEVERITIES,
  SIGNATURE_SCHEMES,
  type Trigger,
  type WebhookTrigger,
} from '../core/manifest/trigger.ts';
import { checkCondition } from '../core/templates/compile.ts';
import { findQueryError } from '../core/templates/query.ts';
import { getRootIdentifiers, parseExpression, ROOT_SCOPE } from '../core/templates/syntax.ts';
import { type Json, type JsonObject, stringifyJson } from '../core/util/json.ts';
import { compileSchedule, scheduleSchema } from './define-schedule.ts';
import { compileIncident, incidentSchema } from './incidents/define.ts';
import { compilePattern } from './pattern.ts';

/** EventBridge's default quota. */
const MAX_PATTERN_LENGTH = 2048;

const EVENT_PATTERNS = {
  guardduty: { source: ['aws.guardduty'], 'detail-type': ['GuardDuty Finding'] },
  securityhub: {
    source: ['aws.securityhub'],
    'detail-type': [
      'Security Hub Findings - Imported',
      'Security Hub Findings - Custom Action',
      'Findings Imported V2',
    ],
  },
};

const optionalStringSchema = Type.Optional(Type.String());
const optionalStringsSchema = Type.Optional(Type.Union([Type.String(), Type.Array(Type.String())]));
const optionalDurationSchema = Type.Optional(durationSchema);

const dedupeSchema = Type.Object({
  key: optionalStringsSchema,
  window: Type.Union([
    durationSchema,
    Type.Object({
      default: durationSchema,
      informational: optionalDurationSchema,
      low: optionalDurationSchema,
      medium: optionalDurationSchema,
      high: optionalDurationSchema,
      critical: optionalDurationSchema,
    }),
  ]),
});

const verifySchema = Type.Object(
  {
    hmac: Type.Optional(secretRefSchema),
    token: Type.Optional(secretRefSchema),
    scheme: Type.Optional(Type.Enum(SIGNATURE_SCHEMES)),
    header: Type.Optional(Type.String({ pattern: '^[A-Za-z0-9_.-]+$' })),
    prefix: optionalStringSchema,
    encoding: Type.Optional(Type.Enum(['hex', 'base64'])),
    algorithm: Type.Optional(Type.Enum(['sha256', 'sha512', 'sha1'])),
  },
  {
    description: 'How the sender authenticates, such as { hmac: { secret: my-key } } or { token: { secret: my-key } }.',
  },
);

const filterSchemas = {
  minSeverity: Type.Optional(Type.Enum(SEVERITIES)),
  where: optionalStringSchema,
  dedupe: Type.Optional(dedupeSchema),
  incident: Type.Optional(incidentSchema),
  dryRun: Type.Optional(Type.Boolean()),
};
const entitySchemas = Object.fromEntries(ENTITY_TYPES.map((type) => [type, optionalStringsSchema]));
const alertSchema = Type.Optional(
  Type.Object({
    id: optionalStringSchema,
    account: optionalStringSchema,
    region: optionalStringSchema,
    severity: optionalStringSchema,
    type: optionalStringSchema,
    resource: optionalStringSchema,
    title: optionalStringSchema,
    entities: Type.Optional(Type.Object(entitySchemas as Record<EntityType, typeof optionalStringsSchema>)),
  }),
);

export const triggersSchema = Type.Array(
  Type.Union([
    Type.Object({ type: Type.Literal('guardduty'), ...filterSchemas }),
    Type.Object({ type: Type.Literal('securityhub'), ...filterSchemas }),
    Type.Object({
      type: Type.Literal('eventbridge'),
      pattern: Type.Record(Type.String(), Type.Unknown()),
      alert: alertSchema,
      ...filterSchemas,
    }),
    Type.Object({
      type: Type.Literal('webhook'),
      verify: verifySchema,
      forEach: optionalStringSchema,
      alert: alertSchema,
      ...filterSchemas,
    }),
    scheduleSchema,
  ]),
);

type TriggerDefinition = Static<typeof triggersSchema>[number];

/** `context` is the compile context of the `triggers` list. */
export function compileTriggers(definitions: TriggerDefinition[], context: CompileContext): Trigger[] {
  return definitions.map((definition, index) => compileTrigger(definition, context.getChild(index)));
}

function compileTrigger(definition: TriggerDefinition, context: CompileContext): Trigger {
  if (definition.type === 'schedule') return compileSchedule(definition, context);
  const { minSeverity, where, dedupe } = definition;
  if (where !== undefined)
    checkCondition(where, { names: ['input', 'alert'], reportDiagnostic: context.getChild('where').reportDiagnostic });
  const commonFields = {
    minSeverity,
    where,
    dedupe: dedupe && compileDedupe(dedupe, context.getChild('dedupe')),
    incident: definition.incident && compileIncident(definition.incident, context.getChild('incident')),
    dryRun: definition.dryRun || undefined,
    alert: 'alert' in definition ? compileAlert(definition.alert ?? {}, context.getChild('alert')) : undefined,
  };
  if (definition.type === 'webhook') {
    const verification = compileVerify(definition.verify, context.getChild('verify'));
    const { forEach } = definition;
    if (forEach !== undefined) checkForEach(forEach, context.getChild('forEach'));
    return {
      type: 'webhook',
      ...commonFields,
      verify: verification,
      forEach,
      needs: [{ kind: 'secret', name: verification.secret }],
    };
  }
  const pattern =
    definition.type === 'eventbridge'
      ? validatePattern(definition.pattern as JsonObject, context.getChild('pattern'))
      : EVENT_PATTERNS[definition.type];
  return { type: definition.type, ...commonFields, pattern, needs: [] };
}

function checkForEach(expression: string, context: CompileContext): void {
  const suggestion = 'Specify a JMESPath expression over "input", without {{ }}, such as input.alerts.';
  const syntaxError = findQueryError(expression);
  if (syntaxError) {
    context.reportDiagnostic(`"forEach" is not valid JMESPath: ${syntaxError}.`, suggestion);
    return;
  }
  for (const name of getRootIdentifiers(parseExpression(expression)))
    if (name !== 'input' && name !== ROOT_SCOPE)
      context.reportDiagnostic(`"forEach" reads "${name}", which is not in scope.`, suggestion);
}

function validatePattern(pattern: JsonObject, context: CompileContext): JsonObject {
  compilePattern(pattern, (path, message, suggestion) =>
    context.getChild(...path).reportDiagnostic(message, suggestion),
  );
  const { length } = stringifyJson(pattern);
  if (length > MAX_PATTERN_LENGTH) {
    context.reportDiagnostic(
      `The pattern has ${length} characters, which exceeds the EventBridge limit of ${MAX_PATTERN_LENGTH}.`,
      'Split it over several triggers, or move part of it to "where".',
    );
  }
  return pattern;
}

function compileDedupe({ key, window }: Static<typeof dedupeSchema>, context: CompileContext): DedupeConfig {
  const template = key === undefined ? undefined : context.getChild('key').compileTemplate(key as Json);
  if (template && 'literal' in template) {
    context
      .getChild('key')
      .reportDiagnostic(
        '"dedupe.key" contains no reference, so all alerts would be in one group.',
        'Specify a template, such as "{{alert.type}} {{alert.resource}}".',
      );
  }
  if (typeof window !== 'object')
    return { key: template, windowMs: { default: context.getChild('window').parseDuration(window) } };
  const windows = Object.entries(window).map(([name, value]) => [
    name,
    context.getChild('window', name).parseDuration(value),
  ]);
  return { key: template, windowMs: Object.fromEntries(windows) };
}

function compileAlert({ entities, ...fields }: Static<typeof alertSchema>, context: CompileContext): AlertMapping {
  const mapping: AlertMapping = Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [name, context.getChild(name).compileTemplate(value)]),
  );
  const { id, severity } = mapping;
  if (id && 'literal' in id)
    context
      .getChild('id')
      .reportDiagnostic(
        '"alert.id" contains no reference, so all alerts would have the same id.',
        'Specify a template, such as "{{input.id}}".',
      );
  if (severity && 'literal' in severity && !parseSeverityLabel(severity.literal)) {
    context
      .getChild('severity')
      .reportDiagnostic(
        `"${fields.severity}" is not a severity.`,
        `Specify a reference in {{ }}, or one of ${SEVERITIES.join(', ')}.`,
      );
  }
  if (!entities) return mapping;
  const entityTemplates = ENTITY_TYPES.flatMap((type) =>
    entities[type] === undefined
      ? []
      : [[type, compileEntity(type, entities[type], context.getChild('entities', type))]],
  );
  return { ...mapping, entities: Object.fromEntries(entityTemplates) };
}

/** Each item of a list is its own template, so that a missing value omits only that item. */
function compileEntity(type: EntityType, definition: string | string[], context: CompileContext): Template[] {
  if (Array.isArray(definition))
    return definition.flatMap((item, index) => compileEntity(type, item, context.getChild(index)));
  const template = context.compileTemplate(definition);
  if ('literal' in template && (/^input[.[]/.test(definition) || !normalizeEntity(type, definition)))
    context.reportDiagnostic(
      `"${definition}" is not an entity of type ${type}.`,
      'Specify a reference in {{ }}, such as "{{input.source}}".',
    );
  return [template];
}

function compileVerify(definition: Static<typeof verifySchema>, context: CompileContext): WebhookTrigger['verify'] {
  const { hmac, token, scheme, encoding = 'hex', algorithm = 'sha256' } = definition;
  if (!hmac === !token)
    context.reportDiagnostic(
      '"verify" requires either "hmac" or "token", but not both.',
      'Specify one of them, such as hmac: { secret: my-key }.',
    );
  else if (token && scheme)
    context.getChild('scheme').reportDiagnostic('"scheme" does not apply to "token".', 'Remove it, or use "hmac".');
  else if (token && (definition.encoding || definition.algorithm))
    context.reportDiagnostic('"encoding" and "algorithm" do not apply to "token".', 'Remove them, or use "hmac".');
  const secret = (hmac ?? token)?.secret ?? '';
  if (scheme) {
    for (const key of ['header', 'prefix', 'encoding', 'algorithm'] as const)
      if (definition[key] !== undefined)
        context
          .getChild(key)
          .reportDiagnostic(
            `"${key}" conflicts with the scheme ${scheme}, which defines it.`,
            `Remove "${key}" or "scheme".`,
          );
    return { secret, scheme };
  }
  const defaults = hmac
    ? { header: 'X-Hub-Signature-256', prefix: `${algorithm}=` }
    : { header: 'Authorization', prefix: 'Bearer ' };
  const { header = defaults.header } = definition;
  const { prefix = header.toLowerCase() === defaults.header.toLowerCase() ? defaults.prefix : '' } = definition;
  return { secret, header, prefix, hmac: hmac && { algorithm, encoding } };
}
