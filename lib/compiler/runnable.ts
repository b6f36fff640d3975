import { type Static, Type } from 'typebox';
import { MANIFEST_VERSION, type ManifestBase } from '../core/manifest/agent.ts';
import { durationSchema } from '../core/manifest/common-schemas.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { JsonSchema } from '../core/util/json.ts';
import { compileTriggers, triggersSchema } from '../triggers/define.ts';
import { compileDuration } from './duration.ts';

const NAME_PATTERN = /^[\w-]{1,48}$/;
/** A new AWS account may have a Lambda concurrency quota of only 10. */
const DEFAULT_TRIGGER_CONCURRENCY = 10;

export const concurrencySchema = Type.Optional(
  Type.Integer({ minimum: 1, maximum: 1000, description: 'Specify the maximum number of concurrent runs.' }),
);

/** The keys that agents and workflows share. */
export const runnableSchema = Type.Object({
  $schema: Type.Optional(Type.String()),
  name: Type.Optional(Type.String()),
  description: Type.Optional(Type.String()),
  input: Type.Optional(Type.Union([Type.String(), Type.Record(Type.String(), Type.Unknown())])),
  tenant: Type.Optional(
    Type.String({ pattern: '\\S', description: 'Specify a reference in quotes, such as "{{context.org}}".' }),
  ),
  triggers: Type.Optional(triggersSchema),
  verdict: Type.Optional(Type.String({ description: 'Specify a JMESPath expression, such as output.decision.' })),
  retention: Type.Optional(durationSchema),
  redact: Type.Optional(Type.Union([Type.Array(Type.String({ minLength: 1 })), Type.Literal(false)])),
});

type RunnableDefinition = Partial<Static<typeof runnableSchema>> & { limits?: { maxConcurrentRuns?: number } };

export function compileRunnable(
  { validFields, invalidKeys }: { validFields: RunnableDefinition; invalidKeys: Set<unknown> },
  defaultName: string | undefined,
  context: CompileContext,
): Omit<ManifestBase, 'tools'> {
  const name = validFields.name ?? defaultName ?? '';
  if (!invalidKeys.has('name') && !NAME_PATTERN.test(name)) {
    context
      .getChild('name')
      .reportDiagnostic(
        name ? `"${name}" is not a valid name.` : 'The definition has no "name".',
        'Set "name" to at most 48 letters, digits, - and _.',
      );
  }
  const triggers =
    validFields.triggers?.length && !invalidKeys.has('triggers')
      ? compileTriggers(validFields.triggers, context.getChild('triggers'))
      : undefined;
  return {
    version: MANIFEST_VERSION,
    name,
    description: validFields.description,
    input:
      validFields.input === undefined
        ? undefined
        : context.getChild('input').compileSchema(validFields.input as JsonSchema | string),
    tenant: validFields.tenant === undefined ? undefined : context.getChild('tenant').compileText(validFields.tenant),
    triggers,
    redact: validFields.redact,
    limits: { maxConcurrentRuns: validFields.limits?.maxConcurrentRuns ?? (triggers && DEFAULT_TRIGGER_CONCURRENCY) },
    retentionMs: compileDuration('3650d', validFields.retention ?? '90d', context.getChild('retention')),
  };
}
