import { Type } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { ToolEffect } from '../../core/manifest/tool.ts';
import { findQueryError } from '../../core/templates/query.ts';
import { authSchema } from '../network/auth-define.ts';
import { isSafeMethod } from '../network/method.ts';

const fieldsSchema = Type.Record(Type.String(), Type.Unknown());

/** The keys that `http` and `openapi` have in common. */
export const requestKeys = {
  headers: Type.Optional(fieldsSchema),
  query: Type.Optional(fieldsSchema),
  auth: Type.Optional(authSchema),
  select: Type.Optional(Type.String({ minLength: 1 })),
  allowPrivate: Type.Optional(Type.Boolean()),
  followRedirects: Type.Optional(Type.Boolean()),
};

export function checkSelect(select: string | undefined, context: CompileContext): void {
  const queryError = select === undefined ? undefined : findQueryError(select);
  if (queryError)
    context
      .getChild('select')
      .reportDiagnostic(queryError, 'Specify a JMESPath expression, such as data.items[].name.');
}

/** The author's `effect` applies here too, since it determines how the runner reports an unreadable response. */
export function resolveEffect(method: string, definition: object): ToolEffect {
  return (definition as { effect?: ToolEffect }).effect ?? (isSafeMethod(method) ? 'read' : 'write');
}
