import { type Static, Type } from 'typebox';
import type { AgentManifest, SessionMemory } from '../../core/manifest/agent.ts';
import { durationSchema } from '../../core/manifest/common-schemas.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { compileDuration } from '../duration.ts';

export const sessionSchema = Type.Union([
  Type.Boolean(),
  Type.Object({
    turns: Type.Optional(
      Type.Integer({
        minimum: 1,
        maximum: 100,
        description: 'Specify the number of previous session turns that a run receives.',
      }),
    ),
    ttl: Type.Optional(durationSchema),
    id: Type.Optional(Type.String()),
    whenBusy: Type.Optional(Type.Enum(['reject', 'queue'])),
    summarize: Type.Optional(
      Type.Boolean({ description: 'Set this to keep a rolling summary of the turns that leave the window.' }),
    ),
  }),
]);

export const interactiveSchema = Type.Union([
  Type.Boolean(),
  Type.Object({ idleTimeout: Type.Optional(durationSchema) }),
]);

export function compileSession(
  definition: Static<typeof sessionSchema> | undefined,
  retentionMs: number,
  context: CompileContext,
): SessionMemory | undefined {
  if (!definition) return undefined;
  const { turns = 10, ttl, id, whenBusy, summarize } = definition === true ? {} : definition;
  const ttlMs = compileDuration('3650d', ttl ?? '24h', context.getChild('ttl'));
  if (ttl !== undefined && ttlMs > retentionMs) {
    context
      .getChild('ttl')
      .reportDiagnostic(
        `"ttl" (${ttlMs} ms) exceeds "retention" (${retentionMs} ms), and session turns are deleted with their runs.`,
        'Increase "retention", or decrease "ttl".',
      );
  }
  return {
    turns,
    ttlMs,
    whenBusy,
    id: id === undefined ? undefined : context.getChild('id').compileTemplate(id),
    ...(summarize && { summarize }),
  };
}

export function compileInteractive(
  definition: Static<typeof interactiveSchema> | undefined,
  context: CompileContext,
): AgentManifest['interactive'] {
  if (!definition) return undefined;
  const { idleTimeout = '24h' } = definition === true ? {} : definition;
  return { idleMs: compileDuration('21d', idleTimeout, context.getChild('idleTimeout')) };
}
