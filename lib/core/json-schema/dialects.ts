import type { Provider } from '../manifest/model.ts';
import { isObject, type Json, type JsonSchema, stringifyJson } from '../util/json.ts';
import { appendKeywordNotes, listAlternatives, replaceDescription } from './alternatives.ts';
import { COMBINATORS, filterKeys, mapSubschemas, memoizeBySchema, omitKeys, toList, toObject } from './keywords.ts';
import { normalizeSchema } from './normalize.ts';
import { removeAbsentNulls } from './restore.ts';
import { restrictSchema } from './restrict.ts';
import { GEMINI_TOOL_SUBSET, NATIVE_SUBSETS } from './subsets.ts';

export type SchemaDialect = keyof typeof NATIVE_SUBSETS | 'tool';

export interface OutputConstraint {
  schema: JsonSchema;
  /** Converts a model's output back to the shape of the original schema, without validating it. */
  restoreOutput(value: Json): Json;
}

const WRAPPER_PROPERTY = 'answer';
const KEYWORDS_REJECTED_AT_ROOT = ['$ref', 'enum', 'const', 'not', ...COMBINATORS];
/** Claude rejects a tool that has a top-level property whose name does not match this pattern. */
const PARAMETER_NAME_PATTERN = /^[\w.-]{1,64}$/;

/** Converts `schema` to the form that `provider` accepts as the parameters of a non-strict tool. */
export function toToolParameters(schema: JsonSchema, provider: Provider): JsonSchema {
  return provider === 'gemini' ? toGeminiParameters(schema) : toObjectParameters(schema);
}

/**
 * Builds an object-rooted schema for structured output in `dialect`. Returns undefined if the conversion is lossy. The
 * `tool` dialect always succeeds: its schema is a forced tool's input, which also goes through `toToolParameters`.
 */
export function buildOutputConstraint(source: JsonSchema, dialect: SchemaDialect): OutputConstraint | undefined {
  const root = normalizeSchema(source).schema;
  const [alternative, ...otherAlternatives] = listAlternatives(root, root).map(({ schema }) => schema);
  const propertyNames = dialect === 'tool' ? Object.keys(toObject(alternative?.properties)) : [];
  const isObjectRoot =
    otherAlternatives.length === 0 &&
    alternative?.type === 'object' &&
    propertyNames.every((name) => PARAMETER_NAME_PATTERN.test(name));
  const objectSchema = isObjectRoot ? root : wrapSchema(root);
  const unwrapValue = (value: Json): Json =>
    !isObjectRoot && isObject(value) && value[WRAPPER_PROPERTY] !== undefined ? value[WRAPPER_PROPERTY] : value;
  if (dialect === 'tool') return { schema: toObjectParameters(objectSchema), restoreOutput: unwrapValue };
  if (!alternative) return undefined;
  const { schema, isLossy } = restrictSchema(objectSchema, NATIVE_SUBSETS[dialect]);
  return isLossy ? undefined : { schema, restoreOutput: (value) => unwrapValue(removeAbsentNulls(schema, value)) };
}

function wrapSchema({ $defs, ...schema }: JsonSchema): JsonSchema {
  const wrapper = { type: 'object', properties: { [WRAPPER_PROPERTY]: schema }, required: [WRAPPER_PROPERTY] };
  return { ...wrapper, additionalProperties: false, ...($defs ? { $defs } : {}) };
}

const toObjectParameters = memoizeBySchema((source): JsonSchema => {
  const root = normalizeSchema(source).schema;
  // Normalizing again removes the definitions that were merged into the new root.
  const flattenedSchema = KEYWORDS_REJECTED_AT_ROOT.some((keyword) => keyword in root)
    ? normalizeSchema(mergeRootAlternatives(root)).schema
    : root;
  // The tool's name and description replace the root's title.
  return cleanSchema({
    ...omitKeys(flattenedSchema, 'title'),
    type: 'object',
    properties: flattenedSchema.properties ?? {},
  });
});

const toGeminiParameters = memoizeBySchema(
  (source): JsonSchema => ({
    properties: {},
    ...restrictSchema(toObjectParameters(source), GEMINI_TOOL_SUBSET).schema,
  }),
);

/** Builds one object schema with the union of the alternatives' properties and the intersection of their `required`. */
function mergeRootAlternatives(root: JsonSchema): JsonSchema {
  const alternatives = listAlternatives(root, root)
    .map(({ schema }) => schema)
    .filter(({ type }) => type === 'object');
  const $defs = root.$defs ?? {};
  const [firstAlternative = {}] = alternatives;
  if (alternatives.length <= 1) {
    const rejectedKeywords = filterKeys(firstAlternative, (keyword) => KEYWORDS_REJECTED_AT_ROOT.includes(keyword));
    return appendKeywordNotes({ ...omitKeys(firstAlternative, ...KEYWORDS_REJECTED_AT_ROOT), $defs }, rejectedKeywords);
  }
  const variants = new Map<string, Map<string, Json>>();
  for (const [name, child] of alternatives.flatMap((alternative) => Object.entries(toObject(alternative.properties)))) {
    variants.getOrInsert(name, new Map()).set(stringifyJson(child), child);
  }
  const properties = Object.fromEntries(
    [...variants].map(([name, schemasByJson]) => {
      const anyOf = [...schemasByJson.values()];
      return [name, anyOf.length > 1 ? { anyOf } : (anyOf[0] ?? {})];
    }),
  );
  const requiredLists = alternatives.map((alternative) => toList(alternative.required));
  const required = toList(firstAlternative.required).filter((name) =>
    requiredLists.every((list) => list.includes(name)),
  );
  const schema = replaceDescription({ properties, required, $defs }, root.description);
  const hasDifferentRequired = requiredLists.some((list) => list.length > required.length);
  return appendKeywordNotes(
    schema,
    hasDifferentRequired ? { anyOf: requiredLists.map((list) => ({ required: list })) } : {},
  );
}

/** `key` is the name of the property or definition that has the schema `source`. */
function cleanSchema(source: JsonSchema, key?: Json): JsonSchema {
  const schema = mapSubschemas(source, (child, path) => (isObject(child) ? cleanSchema(child, path[1]) : child));
  // Pydantic derives a title from each name, such as "User Id" from `user_id`.
  const normalizeName = (name: Json = ''): string => String(name).toLowerCase().replace(/[ _-]/g, '');
  if (schema.description || normalizeName(schema.title) === normalizeName(key)) delete schema.title;
  // OpenAI rejects an array schema without `items`.
  if (toList(schema.type).includes('array')) schema.items ??= {};
  return schema;
}
