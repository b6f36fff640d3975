import Type, { type Static } from 'typebox';
import type { OutputSpec } from '../../core/manifest/agent.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { JsonObject, JsonSchema } from '../../core/util/json.ts';
import { compileFields } from './fields.ts';

const objectSchema = Type.Record(Type.String(), Type.Unknown());

/** The `output` of an agent, or of a tool that calls a model. */
export const outputSchema = Type.Object(
  {
    schema: Type.Optional(
      Type.Union([Type.String(), objectSchema], { description: 'A JSON Schema, or the path of one.' }),
    ),
    fields: Type.Optional(Type.Record(Type.String(), Type.Unknown(), { description: 'Field names and their types.' })),
    list: Type.Optional(Type.Boolean({ description: 'The answer is a list of objects that have these fields.' })),
    format: Type.Optional(Type.String({ description: 'The form of a text answer, in prose.' })),
  },
  { additionalProperties: false },
);

export type OutputDefinition = Static<typeof outputSchema>;

/** `context` is the compile context of the `output` key. */
export function compileOutput(definition: OutputDefinition, context: CompileContext): OutputSpec {
  const { schema, fields, list, format } = definition;
  const providedKeys = (['schema', 'fields', 'format'] as const).filter((key) => definition[key] !== undefined);
  if (providedKeys.length !== 1) {
    const message =
      providedKeys.length === 0 ? 'The output is empty.' : `The output has ${providedKeys.join(' and ')}.`;
    context.reportDiagnostic(message, 'Set exactly one of `schema`, `fields` and `format`.');
  }
  if (list && !fields) {
    context
      .getChild('list')
      .reportDiagnostic('`list` requires `fields`.', 'Remove `list`. With `schema`, specify `type: array`.');
  }
  if (schema !== undefined) return { schema: context.getChild('schema').compileSchema(schema as JsonSchema | string) };
  if (fields) {
    const object = compileFields(fields as JsonObject, context.getChild('fields'));
    return { schema: list ? { type: 'array', items: object } : object };
  }
  if (format !== undefined && /^(json)?$/i.test(format.trim())) {
    const suggestion = 'Describe a text answer, such as "A Markdown report"; for JSON, use `fields` or `schema`.';
    context.getChild('format').reportDiagnostic(`"${format.trim()}" does not describe a text answer.`, suggestion);
  }
  return { format: format?.trim() ?? '' };
}
