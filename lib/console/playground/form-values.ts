import { isObject, type Json, type JsonObject, parseJson, stringifyJson } from '../../core/util/json.ts';

const EMPTY_VALUES: Record<string, Json> = { string: '', number: 0, integer: 0, boolean: false, null: null };

/** Builds a value that has the shape of `schema`, for the user to edit. */
export function buildPlaceholderValue(schema: Json | undefined): Json {
  if (!isObject(schema)) return {};
  const { examples, enum: choices, anyOf, oneOf, type, items, properties } = schema;
  const exampleValue = schema.default ?? schema.const ?? getFirstItem(examples) ?? getFirstItem(choices);
  if (exampleValue !== undefined) return exampleValue;
  if (!type && !properties) return anyOf || oneOf ? buildPlaceholderValue(getFirstItem(anyOf ?? oneOf)) : null;
  const typeName = String(getFirstItem(type) ?? type);
  if (typeName === 'array') return items ? [buildPlaceholderValue(items)] : [];
  if (typeName in EMPTY_VALUES) return EMPTY_VALUES[typeName] as Json;
  const fields = isObject(properties) ? Object.entries(properties) : [];
  return Object.fromEntries(fields.map(([name, field]) => [name, buildPlaceholderValue(field)]));
}

function getFirstItem(list: Json | undefined): Json | undefined {
  return Array.isArray(list) ? list[0] : undefined;
}

export function toFieldText(value: Json): string {
  return stringifyJson(value, 2);
}

/** Parses blank `text` as `{}`. */
export function parseJsonField(label: string, text: string): Json {
  try {
    return parseJson(text.trim() || '{}');
  } catch (error) {
    throw new Error(`${label} is not JSON: ${(error as Error).message}. Enclose a string in double quotes.`);
  }
}

export function parseObjectField(label: string, text: string): JsonObject {
  const value = parseJsonField(label, text);
  if (!isObject(value)) throw new Error(`${label} must be a JSON object, in braces.`);
  return value;
}
