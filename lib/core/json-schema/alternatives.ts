import { isDeepStrictEqual } from 'node:util';
import { type Json, type JsonSchema, stringifyJson } from '../util/json.ts';
import { COMBINATORS, getJsonType, hasType, omitKeys, toList, toObject } from './keywords.ts';
import { DEFS_PREFIX } from './normalize.ts';

const MAX_ALTERNATIVES = 64;
const MAX_EXPANSION_STEPS = 2000;
const MAX_NOTE_CHARS = 400;
const STRUCTURAL_KEYWORDS = ['type', 'properties', 'items', 'enum', 'const', '$ref', ...COMBINATORS];

/** One alternative of a schema: it has at most one type, and no top-level `$ref` or combinator. */
export interface Alternative {
  schema: JsonSchema;
  /** The `$ref` values that were resolved to reach `schema`. */
  visitedRefs: string[];
}

/**
 * Lists the alternatives that the normalized schema `node` allows, as an over-approximation. A `$ref` in `visitedRefs`,
 * or a union that exceeds the expansion limits, allows any value.
 */
export function listAlternatives(node: Json, root: JsonSchema, visitedRefs: string[] = []): Alternative[] {
  let stepCount = 0;

  function expandNode(source: Json, visitedRefs: string[]): Alternative[] {
    if (source === false) return [];
    if (++stepCount > MAX_EXPANSION_STEPS) return [{ schema: {}, visitedRefs }];
    const { $ref, allOf, anyOf, oneOf, $defs: _, const: constValue, ...ownKeywords } = toObject(source);
    let schema = constValue === undefined ? ownKeywords : { ...ownKeywords, enum: [constValue] };
    const parts = toList(allOf).map((part) => expandNode(part, visitedRefs));
    if (typeof $ref === 'string' && !visitedRefs.includes($ref)) {
      parts.push(expandNode(toObject(root.$defs)[$ref.slice(DEFS_PREFIX.length)] ?? {}, [...visitedRefs, $ref]));
    }
    for (const [keyword, branches] of Object.entries({ anyOf, oneOf })) {
      if (!Array.isArray(branches)) continue;
      // Branches that only add constraints, such as "a or b is required", do not justify one copy of the schema each.
      const hasStructuralBranch = branches.some((branch) =>
        STRUCTURAL_KEYWORDS.some((name) => name in toObject(branch)),
      );
      if (hasStructuralBranch) parts.push(branches.flatMap((branch) => expandNode(branch, visitedRefs)));
      else schema = appendKeywordNotes(schema, { [keyword]: branches });
    }
    return parts.reduce(combineAlternatives, [{ schema, visitedRefs }]);
  }

  return expandNode(node, visitedRefs).flatMap((alternative) =>
    splitSchemaByType(alternative.schema).map((schema) => ({ ...alternative, schema })),
  );
}

function combineAlternatives(left: Alternative[], right: Alternative[]): Alternative[] {
  if (left.length > 1 && left.length * right.length > MAX_ALTERNATIVES) return left;
  return left.flatMap((a) =>
    right.map((b) => ({
      schema: mergeSchemas(a.schema, b.schema),
      visitedRefs: [...new Set([...a.visitedRefs, ...b.visitedRefs])],
    })),
  );
}

function mergeSchemas(a: JsonSchema, b: JsonSchema, joinValues = joinKeyword): JsonSchema {
  const mergedEntries = new Map(Object.entries(a));
  for (const [key, value] of Object.entries(b)) {
    const existingValue = mergedEntries.get(key);
    mergedEntries.set(
      key,
      existingValue === undefined || isDeepStrictEqual(existingValue, value)
        ? value
        : joinValues(existingValue, value, key),
    );
  }
  return Object.fromEntries(mergedEntries);
}

function joinKeyword(a: Json, b: Json, keyword: string): Json {
  const [left, right] = [toList(a), toList(b)];
  const createTypeFilter = (types: Json[]) => (type: Json) =>
    types.includes(type) || (type === 'integer' && types.includes('number'));
  switch (keyword) {
    case 'type':
      return [...new Set([...left.filter(createTypeFilter(right)), ...right.filter(createTypeFilter(left))])];
    case 'enum':
      return left.filter((value) => right.some((otherValue) => isDeepStrictEqual(value, otherValue)));
    case 'required':
      return [...new Set([...left, ...right])];
    case 'description':
      return `${a} ${b}`;
    case 'properties':
      return mergeSchemas(toObject(a), toObject(b), (...subschemas) => ({ allOf: subschemas.slice(0, 2) }));
    case 'items':
      return { allOf: [a, b] };
    case 'then':
    case 'else':
      // `a` and `b` belong to different `if` keywords, so either, or neither, may apply.
      return { anyOf: [a, b, {}] };
    default:
      return a;
  }
}

function splitSchemaByType(schema: JsonSchema): JsonSchema[] {
  const types = inferTypes(schema);
  if (!types) return [schema];
  const distinctTypes = types.filter((type) => type !== 'integer' || !types.includes('number'));
  return distinctTypes.flatMap((type): JsonSchema[] => {
    if (!schema.enum) return [{ type, ...omitKeys(schema, 'type') }];
    const values = toList(schema.enum).filter((value) => hasType(value, type));
    return values.length > 0 ? [{ type, ...omitKeys(schema, 'type'), enum: values }] : [];
  });
}

/** Returns `schema.type` as a list, or else the types that its other keywords imply. */
function inferTypes(schema: JsonSchema): Json[] | undefined {
  if (schema.type) return toList(schema.type);
  if (schema.enum) return [...new Set(toList(schema.enum).map(getJsonType))];
  if (schema.properties || schema.required) return ['object'];
  return schema.items ? ['array'] : undefined;
}

/** Appends `keywords`, which a provider would reject, to the description so that the model can read them. */
export function appendKeywordNotes(schema: JsonSchema, keywords: JsonSchema): JsonSchema {
  const keywordDescriptions = Object.entries(keywords)
    .map(([keyword, value]) => `${keyword}: ${stringifyJson(value)}`)
    .filter((note) => note.length <= MAX_NOTE_CHARS && !note.includes(DEFS_PREFIX));
  return keywordDescriptions.length > 0
    ? replaceDescription(schema, schema.description, `(${keywordDescriptions.join(', ')})`)
    : schema;
}

export function replaceDescription(schema: JsonSchema, ...parts: (Json | undefined)[]): JsonSchema {
  const description = [...new Set(parts)].filter(Boolean).join(' ');
  return description ? { ...schema, description } : schema;
}
