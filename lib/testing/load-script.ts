import Type from 'typebox';
import { type Diagnostic, throwIfDiagnostics } from '../compiler/diagnostics.ts';
import { readSource, readValidatedFile } from '../compiler/parse/source.ts';
import { compileReplies } from './replies.ts';
import type { ObjectScript } from './script.ts';

const CLOSED_OBJECT = { additionalProperties: false };

const callSchema = Type.Object(
  { tool: Type.String(), input: Type.Optional(Type.Unknown()), if: Type.Optional(Type.String()) },
  CLOSED_OBJECT,
);

export const replySchema = Type.Object(
  {
    text: Type.Optional(Type.String()),
    json: Type.Optional(Type.Unknown()),
    calls: Type.Optional(Type.Array(callSchema)),
    reasoning: Type.Optional(Type.String()),
    stop: Type.Optional(Type.Enum(['truncated', 'refused'])),
    serviceTier: Type.Optional(Type.String()),
    error: Type.Optional(
      Type.Enum(['throttled', 'unavailable', 'auth', 'access', 'quota', 'context_full', 'no_capacity']),
    ),
    times: Type.Optional(Type.Integer({ minimum: 1 })),
    repeat: Type.Optional(Type.Integer({ minimum: 1 })),
    delayMs: Type.Optional(Type.Integer({ minimum: 0, maximum: 3_600_000 })),
  },
  CLOSED_OBJECT,
);

export const scriptSchema = Type.Object(
  {
    replies: Type.Array(replySchema),
    cycle: Type.Optional(Type.Boolean()),
    tools: Type.Optional(Type.Record(Type.String(), replySchema)),
  },
  CLOSED_OBJECT,
);

/** Reads a script from YAML or JSON. The thrown error has each diagnostic's file, line, message and suggestion. */
export function loadScript(file: string): ObjectScript {
  const script = readValidatedFile(file, scriptSchema) as ObjectScript;
  const { findPosition: locatePath } = readSource(file);
  const diagnostics: Diagnostic[] = [];
  compileReplies(script, (path, message, suggestion) => diagnostics.push({ ...locatePath(path), message, suggestion }));
  throwIfDiagnostics(diagnostics);
  return script;
}
