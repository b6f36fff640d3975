import { type Static, Type } from 'typebox';
import { durationSchema } from '../../core/manifest/common-schemas.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { ENTITY_TYPES, type IncidentConfig } from '../../core/manifest/trigger.ts';

export const incidentSchema = Type.Object({
  entities: Type.Array(Type.Enum(ENTITY_TYPES), { minItems: 1 }),
  window: durationSchema,
});

export function compileIncident(
  { entities, window }: Static<typeof incidentSchema>,
  context: CompileContext,
): IncidentConfig {
  return { entityTypes: entities, windowMs: context.getChild('window').parseDuration(window) };
}
