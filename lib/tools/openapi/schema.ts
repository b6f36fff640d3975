import { isNumeric, isObject, type Json, type JsonObject, type JsonSchema } from '../../core/util/json.ts';
import { getRefTarget, resolveRefs, shortenDescription, toArrayOrEmpty, toObjectOrEmpty } from './document.ts';

const MAX_DESCRIPTION_CHARS = 240;
const JSON_SCHEMA_TYPES: Json[] = ['string', 'number', 'integer', 'boolean', 'array', 'object', 'null'];
const SUPPORTED_FORMATS: Json[] = ['date', 'date-time', 'email', 'uri', 'uuid', 'ipv4', 'ipv6'];
const BOUND_KEYWORD_PATTERN = /^(m(in|ax)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum|multipleOf)$/;

type RefConverter = (ref: string) => JsonSchema;

function isValidPattern(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, 'u'));
  } catch {
    return false;
  }
}

/** Converts the keywords that have no subschema to JSON Schema. Examples, titles and extensions are dropped. */
function convertAssertions(source: JsonObject): JsonSchema {
  const schema: JsonSchema = {};
  const isNullable = source.nullable === true || source['x-nullable'] === true;
  const declaredTypes = [source.type === 'file' ? 'string' : source.type].flat();
  const types = JSON_SCHEMA_TYPES.filter(
    (type) => declaredTypes.includes(type) || (type === 'null' && isNullable && source.type),
  );
  if (types.length > 0) schema.type = types.length === 1 ? (types[0] ?? null) : types;

  const description = shortenDescription(source.description, MAX_DESCRIPTION_CHARS);
  if (description) schema.description = description;
  const choices = toArrayOrEmpty(source.enum);
  if (choices.length > 0) schema.enum = [...new Set(isNullable ? [...choices, null] : choices)];
  if (source.const !== undefined) schema.const = source.const;
  if (source.default !== undefined) schema.default = source.default;
  if (source.format && SUPPORTED_FORMATS.includes(source.format)) schema.format = source.format;
  if (typeof source.pattern === 'string' && isValidPattern(source.pattern)) schema.pattern = source.pattern;
  if (source.uniqueItems === true) schema.uniqueItems = true;

  for (const [key, bound] of Object.entries(source)) {
    if (!BOUND_KEYWORD_PATTERN.test(key) || !isNumeric(bound)) continue;
    const exclusiveKeyword = `exclusiveM${key.slice(1)}`;
    schema[source[exclusiveKeyword] === true ? exclusiveKeyword : key] = bound;
  }
  return schema;
}

export function isReadOnly(spec: JsonObject, property: Json | undefined): boolean {
  return resolveRefs(spec, property).readOnly === true;
}

function convertSchema(spec: JsonObject, value: Json | undefined, convertRef: RefConverter): JsonSchema {
  const source = toObjectOrEmpty(value);
  const convertSubschema = (subschema: Json | undefined): JsonSchema => convertSchema(spec, subschema, convertRef);
  const schema = convertAssertions(source);

  const properties = toObjectOrEmpty(source.properties);
  const writableProperties = Object.entries(properties).filter(([, property]) => !isReadOnly(spec, property));
  if (writableProperties.length > 0)
    schema.properties = Object.fromEntries(writableProperties.map(([key, item]) => [key, convertSubschema(item)]));
  const required = toArrayOrEmpty(source.required).filter((key) => !isReadOnly(spec, properties[String(key)]));
  if (required.length > 0) schema.required = [...new Set(required.map(String))];
  if (isObject(source.additionalProperties))
    schema.additionalProperties = convertSubschema(source.additionalProperties);
  if (source.additionalProperties === false && !source.patternProperties) schema.additionalProperties = false;
  if (isObject(source.items) && !source.prefixItems) schema.items = convertSubschema(source.items);

  if (toArrayOrEmpty(source.allOf).length > 0) schema.allOf = toArrayOrEmpty(source.allOf).map(convertSubschema);
  // Alternatives often overlap, and `oneOf` would reject a value that matches two.
  const choices = toArrayOrEmpty(source.oneOf ?? source.anyOf);
  if (choices.length > 0) schema.anyOf = choices.map(convertSubschema);
  return typeof source.$ref === 'string' ? { ...convertRef(source.$ref), ...schema } : schema;
}

/**
 * Converts the OpenAPI object schema `root` to a self-contained JSON Schema. A `$ref` that is used once is inlined. One
 * that is used again, as in any cycle, is moved to `$defs`, so the result is never larger than its source.
 */
export function toStandaloneSchema(spec: JsonObject, root: JsonObject): JsonSchema {
  const useCounts = new Map<string, number>();
  const countUse: RefConverter = (ref) => {
    useCounts.set(ref, (useCounts.get(ref) ?? 0) + 1);
    return {};
  };
  convertSchema(spec, root, countUse);
  for (const ref of useCounts.keys()) convertSchema(spec, getRefTarget(spec, ref), countUse);

  const definitionNames = new Map<string, string>();
  const convertRef: RefConverter = (ref) => {
    if (useCounts.get(ref) === 1) return convertSchema(spec, getRefTarget(spec, ref), convertRef);
    if (!definitionNames.has(ref)) {
      const name = ref.replace(/.*\//, '').replace(/\W/g, '_');
      definitionNames.set(ref, [...definitionNames.values()].includes(name) ? `${name}-${definitionNames.size}` : name);
    }
    return { $ref: `#/$defs/${definitionNames.get(ref)}` };
  };
  const schema = convertSchema(spec, root, convertRef);
  const definitions: [string, JsonSchema][] = [];
  for (const [ref, name] of definitionNames)
    definitions.push([name, convertSchema(spec, getRefTarget(spec, ref), convertRef)]);
  return {
    type: 'object',
    properties: {},
    ...schema,
    ...(definitionNames.size > 0 && { $defs: Object.fromEntries(definitions) }),
  };
}
