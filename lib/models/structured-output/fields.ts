import { getJsonType, hasType, mapValues, toObject } from '../../core/json-schema/keywords.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { isObject, type Json, type JsonObject, type JsonSchema, stringifyJson } from '../../core/util/json.ts';
import { findNearestName } from '../../core/util/suggest.ts';

const FIELD_TYPES = new Map<string, JsonSchema>([
  ...['string', 'number', 'integer', 'boolean', 'object', 'array'].map((type) => [type, { type }] as const),
  ['text', { type: 'string' }],
  ['list', { type: 'array' }],
  ['date', { type: 'string', format: 'date' }],
  ['datetime', { type: 'string', format: 'date-time' }],
]);

const FIELD_KEYS = ['type', 'description', 'required', 'enum', 'options', 'items', 'fields'];

/** Returns the schema of an object that has `fields` and no additional properties. */
export function compileFields(fields: Json, context: CompileContext): JsonSchema {
  const fieldsByName = toObject(fields);
  if (Object.keys(fieldsByName).length === 0) {
    context.reportDiagnostic(
      '`fields` is empty.',
      'Specify a name and a type for each field, such as `summary: string`.',
    );
  }
  return {
    type: 'object',
    properties: mapValues(fieldsByName, (field, name) => compileField(field, context.getChild(name))),
    required: Object.keys(fieldsByName).filter((name) => toObject(fieldsByName[name]).required !== false),
    additionalProperties: false,
  };
}

function compileField(field: Json, context: CompileContext): JsonSchema {
  if (Array.isArray(field)) {
    context.reportDiagnostic(
      'A field cannot be a list.',
      'Write { enum: [a, b] } for a choice, or `string[]` for a list.',
    );
    return {};
  }
  if (!isObject(field)) return compileTypeName(field, context);
  checkKeys(field, context);
  const { description, fields, items } = field;
  const choicesKey = 'enum' in field ? 'enum' : 'options';
  const choices = field[choicesKey];
  const schema = compileTypeName(field.type ?? inferType(field, choices), context.getChild('type'));
  if (description) schema.description = description;
  if (items !== undefined) {
    if (schema.type !== 'array')
      context.getChild('items').reportDiagnostic('`items` requires an array type.', 'Set `type: array`.');
    schema.items = compileField(items, context.getChild('items'));
  }
  if (fields === undefined && choices === undefined) return schema;

  // On a list, `fields` and the choices describe each item.
  if (schema.type === 'array') schema.items ??= { type: inferType(field, choices) };
  const target = toObject(schema.items ?? schema);
  if (choices !== undefined) {
    const areChoicesValid =
      Array.isArray(choices) && choices.length > 0 && choices.every((value) => hasType(value, target.type));
    const suggestion = 'List values of that type, and quote any string that looks like a number.';
    if (!areChoicesValid)
      context
        .getChild(choicesKey)
        .reportDiagnostic(`\`${choicesKey}\` must be a non-empty list of ${target.type} values.`, suggestion);
    target.enum = choices;
  }
  if (fields !== undefined) {
    if (target.type !== 'object')
      context.getChild('fields').reportDiagnostic('`fields` requires an object type.', 'Set `type: object`.');
    Object.assign(target, compileFields(fields, context.getChild('fields')));
  }
  return schema;
}

function inferType(field: JsonObject, choices: Json | undefined): string {
  if (field.items !== undefined) return 'array';
  if (field.fields !== undefined) return 'object';
  const type = getJsonType(Array.isArray(choices) ? (choices[0] ?? '') : '');
  return type === 'integer' ? 'number' : type;
}

function compileTypeName(type: Json, context: CompileContext): JsonSchema {
  const name = typeof type === 'string' ? type.trim().toLowerCase() : '';
  if (name.endsWith('[]')) return { type: 'array', items: compileTypeName(name.slice(0, -2), context) };
  const schema = FIELD_TYPES.get(name);
  if (!schema) {
    const suggestion = `Use one of ${[...FIELD_TYPES.keys()].join(', ')}; describe a field as { type: string, description: … }.`;
    context.reportDiagnostic(`${stringifyJson(type)} is not a field type.`, suggestion);
  }
  return { type: 'string', ...schema };
}

function checkKeys(field: JsonObject, context: CompileContext): void {
  for (const key of Object.keys(field).filter((key) => !FIELD_KEYS.includes(key))) {
    const suggestion = `The most similar key is \`${findNearestName(key, FIELD_KEYS)}\`. Define nested fields in \`fields\`; other constraints require \`schema\`.`;
    context.getChild(key).reportDiagnostic(`\`${key}\` is not a valid field key.`, suggestion);
  }
  if (typeof (field.required ?? true) !== 'boolean') {
    context
      .getChild('required')
      .reportDiagnostic('`required` must be a boolean.', 'Write false for an optional field.');
  }
  if (typeof (field.description ?? '') !== 'string') {
    context.getChild('description').reportDiagnostic('`description` must be a string.', 'Enclose the value in quotes.');
  }
  if ('enum' in field && 'options' in field) {
    context.getChild('options').reportDiagnostic('`options` is an alias of `enum`.', 'Set only one of them.');
  }
}
