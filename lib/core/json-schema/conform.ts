import { isTooDeep, MAX_DEPTH } from '../util/depth.ts';
import { isObject, type Json, type JsonObject, type JsonSchema, tryParseJson } from '../util/json.ts';
import { listAlternatives } from './alternatives.ts';
import { isSubschemaMatch } from './declared.ts';
import { filterKeys, hasType, mapValues, toList, toObject } from './keywords.ts';
import { normalizeSchema } from './normalize.ts';
import { compilePattern } from './pattern.ts';
import { listSchemaViolations } from './validate.ts';

/** Limits the total time for unions: each validation has its own timeout, and a value may need thousands of them. */
const UNION_TIMEOUT_MS = 2000;

const alternativesBySubschema = new WeakMap<JsonSchema, JsonSchema[]>();
const patternsByAlternative = new WeakMap<JsonSchema, [ReturnType<typeof compilePattern>, Json][]>();

/**
 * Returns `value` with the encoding errors of models and their servers corrected, at any depth:
 * - a null for an optional property that cannot be null is removed;
 * - JSON text is parsed where `root` excludes a string and allows the type of the parsed value;
 * - a `bigint` becomes its digits where `root` allows a string and no number.
 *
 * A valid `value` is returned unchanged. The result may still be invalid.
 */
export function conformValue(root: JsonSchema, value: Json): Json {
  if (listSchemaViolations(root, value).length === 0 || isTooDeep(value)) return value;
  const { schema } = normalizeSchema(root);
  const deadlineMs = performance.now() + UNION_TIMEOUT_MS;
  // Each branch of a union visits the same children, which would take exponential time in a recursive schema.
  const results = new Map<Json, Map<Json, Json>>();

  const getAlternatives = (node: Json): JsonSchema[] => {
    if (!isObject(node)) return node === false ? [] : [{}];
    return alternativesBySubschema.getOrInsertComputed(node, () =>
      listAlternatives(node, schema).map((alternative) => alternative.schema),
    );
  };
  const findAlternatives = (node: Json, item: Json): JsonSchema[] =>
    getAlternatives(node).filter(({ type }) => type === undefined || hasType(item, type));
  const allowsType = (node: Json, item: Json): boolean => findAlternatives(node, item).length > 0;

  const conformNode = (node: Json, item: Json, depth: number): Json => {
    if (!isObject(node)) return item;
    if (typeof item === 'object' && item !== null) {
      return results
        .getOrInsertComputed(node, () => new Map())
        .getOrInsertComputed(item, () => conformContainer(node, item, depth));
    }
    if (allowsType(node, item)) return item;
    if (typeof item === 'bigint') return allowsType(node, '') ? String(item) : item;
    const parsedValue = typeof item === 'string' ? parseJsonString(item, MAX_DEPTH - depth) : undefined;
    if (parsedValue === undefined) return item;
    const conformedValue = conformNode(node, parsedValue, depth);
    return allowsType(node, conformedValue) ? conformedValue : item;
  };

  const conformContainer = (node: JsonSchema, item: Json[] | JsonObject, depth: number): Json => {
    const alternatives = findAlternatives(node, item).filter(
      (alternative) => !hasDifferentDiscriminator(alternative, item),
    );
    const candidates = alternatives.map((alternative) => conformChildren(alternative, item, depth + 1));
    if (candidates.length < 2) return candidates[0] ?? item;
    const isMatch = (candidate: Json): boolean =>
      performance.now() < deadlineMs && isSubschemaMatch(schema, node, candidate);
    return [item, ...candidates].find(isMatch) ?? item;
  };

  const conformChildren = (alternative: JsonSchema, item: Json[] | JsonObject, depth: number): Json => {
    if (Array.isArray(item)) {
      return item.map((entry, index) =>
        conformNode(toList(alternative.prefixItems)[index] ?? alternative.items ?? true, entry, depth),
      );
    }
    const presentProperties = filterKeys(
      item,
      (name, entry) =>
        entry !== null ||
        toList(alternative.required).includes(name) ||
        allowsType(getPropertySchema(alternative, name), null),
    );
    return mapValues(presentProperties, (entry, name) =>
      conformNode(getPropertySchema(alternative, name), entry, depth),
    );
  };

  return conformNode(schema, value, 0);
}

/** Whether a string `const` of `alternative` differs in `item`, which excludes a branch without validating it. */
function hasDifferentDiscriminator(alternative: JsonSchema, item: Json): boolean {
  return Object.entries(toObject(alternative.properties)).some(([name, property]) => {
    const [expected, actual] = [toObject(property).const, toObject(item)[name]];
    return typeof expected === 'string' && typeof actual === 'string' && actual !== expected;
  });
}

function getPropertySchema(alternative: JsonSchema, name: string): Json {
  const properties = toObject(alternative.properties);
  if (Object.hasOwn(properties, name)) return properties[name] as Json;
  const patterns = patternsByAlternative.getOrInsertComputed(alternative, () =>
    Object.entries(toObject(alternative.patternProperties)).map(([source, schema]) => [compilePattern(source), schema]),
  );
  return patterns.find(([pattern]) => pattern?.test(name))?.[1] ?? alternative.additionalProperties ?? true;
}

function parseJsonString(text: string, maxDepth: number): Json | undefined {
  const value = tryParseJson(text);
  // Parsing a number such as "1e400" would lose precision.
  const isRounded = typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded || isTooDeep(value, maxDepth) ? undefined : value;
}
