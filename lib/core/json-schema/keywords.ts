import { isNumeric, isObject, type Json, type JsonObject, type JsonSchema } from '../util/json.ts';

export type SchemaPath = (string | number)[];

export const JSON_TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
export const COMBINATORS = ['allOf', 'anyOf', 'oneOf'];
export const REFERENCE_KEYWORDS = ['$ref', '$dynamicRef', '$recursiveRef'];

/** The constraint on the value of a keyword. */
interface KeywordRule {
  expected: string;
  isValid(value: Json): boolean;
  /** `schemas` if the value is a schema or a list of schemas, and `map` if it maps names to schemas. */
  subschemaLayout?: 'schemas' | 'map';
}

export const isSchema = (value: Json): boolean => isObject(value) || typeof value === 'boolean';
export const toList = (value: Json | undefined): Json[] => (value === undefined ? [] : [value].flat());
export const toObject = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});

const isString = (value: Json): boolean => typeof value === 'string';
const isStringList = (value: Json): boolean => Array.isArray(value) && value.every(isString);
const isNonEmptyList = (value: Json): boolean => Array.isArray(value) && value.length > 0;
const isTypeDeclaration = (value: Json): boolean =>
  toList(value).length > 0 && toList(value).every((type) => typeof type === 'string' && JSON_TYPES.includes(type));

function defineKeywords(
  names: string,
  expected: string,
  isValid: KeywordRule['isValid'],
  subschemaLayout?: KeywordRule['subschemaLayout'],
): [string, KeywordRule][] {
  return names.split(' ').map((name) => [name, { expected, isValid, subschemaLayout }]);
}

/** The validation and annotation keywords of drafts 04 to 2020-12 and of OpenAPI. */
export const KEYWORDS = new Map<string, KeywordRule>([
  ...defineKeywords('type', `one of ${JSON_TYPES.join(', ')}, or a list of them`, isTypeDeclaration),
  ...defineKeywords('title description format pattern $ref $dynamicRef $recursiveRef', 'a string', isString),
  ...defineKeywords('const default example examples', 'a value', () => true),
  ...defineKeywords('enum', 'a list of one or more values', isNonEmptyList),
  ...defineKeywords('required', 'a list of property names', isStringList),
  ...defineKeywords(
    'dependentRequired',
    'a map of lists of names',
    (value) => isObject(value) && Object.values(value).every(isStringList),
  ),
  ...defineKeywords('uniqueItems nullable', 'true or false', (value) => typeof value === 'boolean'),
  ...defineKeywords('minimum maximum', 'a number', isNumeric),
  ...defineKeywords(
    'exclusiveMinimum exclusiveMaximum',
    'a number',
    (value) => isNumeric(value) || typeof value === 'boolean',
  ),
  ...defineKeywords('multipleOf', 'a number above 0', (value) => isNumeric(value) && value > 0),
  ...defineKeywords(
    'minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains',
    'an integer, 0 or more',
    (value) => hasType(value, 'integer') && Number(value) >= 0,
  ),
  ...defineKeywords('items', 'a schema', (value) => isSchema(value) || Array.isArray(value), 'schemas'),
  ...defineKeywords('not if then else contains propertyNames', 'a schema', isSchema, 'schemas'),
  ...defineKeywords('additionalProperties additionalItems', 'true, false or a schema', isSchema, 'schemas'),
  ...defineKeywords('unevaluatedProperties unevaluatedItems', 'true, false or a schema', isSchema, 'schemas'),
  ...defineKeywords('allOf anyOf oneOf prefixItems', 'a list of one or more schemas', isNonEmptyList, 'schemas'),
  ...defineKeywords('properties patternProperties $defs definitions', 'a map from names to schemas', isObject, 'map'),
  ...defineKeywords('dependencies dependentSchemas', 'a map from names to schemas', isObject, 'map'),
]);

/** Returns a copy of `schema` with `replaceChild` applied to each direct subschema. */
export function mapSubschemas(schema: JsonSchema, replaceChild: (child: Json, path: SchemaPath) => Json): JsonSchema {
  return mapValues(schema, (value, keyword) => {
    const rule = KEYWORDS.get(keyword);
    if (!rule?.subschemaLayout || !rule.isValid(value)) return value;
    if (rule.subschemaLayout === 'map') {
      return mapValues(toObject(value), (child, name) =>
        keyword === 'dependencies' && isStringList(child) ? child : replaceChild(child, [keyword, name]),
      );
    }
    return Array.isArray(value)
      ? value.map((child, i) => replaceChild(child, [keyword, i]))
      : replaceChild(value, [keyword]);
  });
}

export function listSubschemas(schema: JsonSchema): [child: Json, path: SchemaPath][] {
  const entries: [Json, SchemaPath][] = [];
  mapSubschemas(schema, (child, path) => entries.push([child, path]));
  return entries;
}

export function mapValues(object: JsonObject, replaceValue: (value: Json, key: string) => Json): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, replaceValue(value, key)]));
}

export function filterKeys(object: JsonObject, shouldKeep: (key: string, value: Json) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([key, value]) => shouldKeep(key, value)));
}

export function omitKeys(object: JsonObject, ...keys: string[]): JsonObject {
  return filterKeys(object, (key) => !keys.includes(key));
}

/** Returns the JSON Schema type of `value`. */
export function getJsonType(value: Json): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  return Number.isInteger(value) || typeof value === 'bigint' ? 'integer' : typeof value;
}

export function hasType(value: Json, type: Json | undefined): boolean {
  return type === getJsonType(value) || (type === 'number' && getJsonType(value) === 'integer');
}

/** Caches the result of `computeValue` for the lifetime of each schema object. Schemas are never mutated. */
export function memoizeBySchema<Result>(computeValue: (schema: JsonSchema) => Result): (schema: JsonSchema) => Result {
  const cache = new WeakMap<JsonSchema, { result: Result }>();
  return (schema) => {
    const entry = cache.get(schema) ?? { result: computeValue(schema) };
    cache.set(schema, entry);
    return entry.result;
  };
}
