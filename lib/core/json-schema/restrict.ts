import { isObject, type Json, type JsonSchema, stringifyJson } from '../util/json.ts';
import { type Alternative, appendKeywordNotes, listAlternatives, replaceDescription } from './alternatives.ts';
import { filterKeys, listSubschemas, mapValues, omitKeys, toList, toObject } from './keywords.ts';
import { ABSENT_BRANCH } from './restore.ts';
import type { SchemaSize, SchemaSubset } from './subsets.ts';

const MAX_DEPTH = 10;
const MAX_NODES = 5000;

/** Matches the keywords that apply to each type. */
const KEYWORD_PATTERNS_BY_TYPE: Record<string, RegExp> = {
  string: /^(enum|format|pattern|m..Length)$/,
  number: /^(enum|m..imum|exclusiveM..imum|multipleOf)$/,
  boolean: /^enum$/,
  array: /^(enum|m..Items|uniqueItems|prefixItems|contains|m..Contains)$/,
  object: /^(enum|m..Properties|propertyNames|patternProperties|dependent.*)$/,
};
const UNIVERSAL_KEYWORD_PATTERN = /^(default|examples|not|if|then|else)$/;

/**
 * Restricts the normalized schema `root` to `subset`: inlines references and moves unsupported keywords to
 * descriptions. `isLossy` is true if a strict provider would reject the result, or exclude values that `root` is meant
 * to allow.
 */
export function restrictSchema(root: JsonSchema, subset: SchemaSubset): { schema: JsonSchema; isLossy: boolean } {
  let isLossy = false;
  let nodeCount = 0;

  function convertNode(source: Json, visitedRefs: string[], depth: number): JsonSchema | undefined {
    const { description, ...node } = toObject(source);
    const alternatives =
      ++nodeCount > MAX_NODES ? [{ schema: {}, visitedRefs }] : listAlternatives(source && node, root, visitedRefs);
    if (alternatives.length === 0) return undefined;
    const convertedAlternatives = alternatives.map((alternative) => convertAlternative(alternative, depth));
    const schema = buildUnion(
      [...new Map(convertedAlternatives.map((alternative) => [stringifyJson(alternative), alternative])).values()],
      subset,
    );
    // Gemini's OpenAPI subset allows no sibling keyword of `anyOf`.
    const [firstBranch, ...otherBranches] = subset.usesNullable ? toList(schema.anyOf).map(toObject) : [];
    if (firstBranch)
      return { anyOf: [replaceDescription(firstBranch, description, firstBranch.description), ...otherBranches] };
    return replaceDescription(schema, description, schema.description);
  }

  function convertAlternative({ schema, visitedRefs }: Alternative, depth: number): JsonSchema {
    const { type } = schema;
    if (type === 'null') return { type };
    const typeKeywordPattern = KEYWORD_PATTERNS_BY_TYPE[type === 'integer' ? 'number' : String(type)];
    const rules = filterKeys(
      schema,
      (key) => UNIVERSAL_KEYWORD_PATTERN.test(key) || typeKeywordPattern?.test(key) === true,
    );
    const supportedRules = filterKeys(rules, subset.supportsKeyword);
    const baseSchema = replaceDescription(type ? { type, ...supportedRules } : {}, schema.description ?? schema.title);
    const result = appendKeywordNotes(baseSchema, omitKeys(rules, ...Object.keys(supportedRules)));
    if (type !== 'array' && type !== 'object') {
      isLossy ||= !type;
      return result;
    }
    isLossy ||= depth > MAX_DEPTH || 'enum' in schema || 'prefixItems' in schema;
    const convertChild = (child: Json): JsonSchema | undefined =>
      depth > MAX_DEPTH ? {} : convertNode(child, visitedRefs, depth + 1);
    if (type === 'object') return { ...result, ...convertObject(schema, convertChild) };
    const items = convertChild(schema.prefixItems ? {} : (schema.items ?? {}));
    isLossy ||= !items;
    return { ...result, items: items ?? {} };
  }

  function convertObject(schema: JsonSchema, convertChild: (child: Json) => JsonSchema | undefined): JsonSchema {
    const convertedProperties = mapValues(toObject(schema.properties), (child) => convertChild(child) ?? false);
    const properties = filterKeys(convertedProperties, (_, child) => child !== false);
    const required = toList(schema.required).filter((name) => Object.hasOwn(properties, String(name)));
    if (!subset.isStrict)
      return filterKeys({ properties, required }, (_, value) => Object.keys(value ?? {}).length > 0);
    isLossy ||= allowsUndeclaredKeys(schema, root);
    if (!subset.requiresAllProperties) return { properties, required, additionalProperties: false };
    return {
      properties: mapValues(properties, (child, name) =>
        required.includes(name) ? child : addAbsentBranch(toObject(child)),
      ),
      required: Object.keys(properties),
      additionalProperties: false,
    };
  }

  const schema = convertNode(root, [], 1) ?? {};
  const size = measureSchema(schema);
  const isTooLarge = Object.entries(subset.limits ?? {}).some(
    ([metric, limit]) => size[metric as keyof SchemaSize] > limit,
  );
  return { schema, isLossy: isLossy || isTooLarge || schema.type !== 'object' };
}

function buildUnion(alternatives: JsonSchema[], subset: SchemaSubset): JsonSchema {
  const valueSchemas = subset.usesNullable ? alternatives.filter(({ type }) => type !== 'null') : alternatives;
  const branches =
    valueSchemas.length < alternatives.length
      ? valueSchemas.map((alternative) => ({ ...alternative, nullable: true }))
      : alternatives;
  return branches.length > 1 ? { anyOf: branches } : (branches[0] ?? { nullable: true });
}

function addAbsentBranch(schema: JsonSchema): JsonSchema {
  const { description, ...otherKeywords } = schema;
  const branches = toList(otherKeywords.anyOf ?? otherKeywords);
  if (branches.some((branch) => toObject(branch).type === 'null')) return schema;
  return replaceDescription({ anyOf: [...branches, ABSENT_BRANCH] }, description);
}

/** Whether `schema` allows or requires undeclared keys, which `additionalProperties: false` would exclude. */
function allowsUndeclaredKeys(schema: JsonSchema, root: JsonSchema): boolean {
  const declaredProperties = toObject(schema.properties);
  const additionalSchema = schema.additionalProperties ?? schema.unevaluatedProperties;
  if (additionalSchema || schema.patternProperties) return true;
  if (additionalSchema === undefined && Object.keys(declaredProperties).length === 0) return true;
  const conditionalSchemas = [schema.then, schema.else, ...Object.values(toObject(schema.dependentSchemas))];
  const names = [
    schema,
    ...conditionalSchemas.flatMap((part) =>
      listAlternatives(part ?? {}, root).map((alternative) => alternative.schema),
    ),
  ]
    .flatMap((part) => [...Object.keys(toObject(part.properties)), ...toList(part.required)])
    .concat(Object.values(toObject(schema.dependentRequired)).flat());
  return names.some((name) => !Object.hasOwn(declaredProperties, String(name)));
}

function measureSchema(root: JsonSchema): SchemaSize {
  const size = {
    propertyCount: 0,
    optionalCount: 0,
    unionCount: 0,
    enumValueCount: 0,
    characterCount: 0,
    escapedCount: 0,
  };
  const queue = [root];
  for (const schema of queue) {
    const names = Object.keys(toObject(schema.properties));
    const strings = [...names, ...toList(schema.enum)].map(String);
    size.propertyCount += names.length;
    size.optionalCount += names.length - toList(schema.required).length;
    size.unionCount += schema.anyOf ? 1 : 0;
    size.enumValueCount += toList(schema.enum).length;
    size.characterCount += strings.join('').length;
    size.escapedCount += strings.filter((text) => stringifyJson(text) !== `"${text}"`).length;
    for (const [child] of listSubschemas(schema)) if (isObject(child)) queue.push(child);
  }
  return size;
}
