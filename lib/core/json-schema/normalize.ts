import { isObject, type Json, type JsonSchema } from '../util/json.ts';
import {
  COMBINATORS,
  filterKeys,
  KEYWORDS,
  mapSubschemas,
  memoizeBySchema,
  omitKeys,
  REFERENCE_KEYWORDS,
  toList,
  toObject,
} from './keywords.ts';
import { createRefResolver } from './resolver.ts';

export const DEFS_PREFIX = '#/$defs/';

/**
 * Converts `root` to draft 2020-12, so that other modules handle one draft. A keyword is interpreted by its value's
 * type, since `$schema` is often missing or wrong. Ids, unused definitions and unknown or malformed keywords are
 * removed. Each `$ref` names an entry of the root's `$defs`, or is removed and listed in `unresolvedRefs`.
 */
export const normalizeSchema = memoizeBySchema((root): { schema: JsonSchema; unresolvedRefs: string[] } => {
  const resolveRef = createRefResolver(root);
  const namesByDefinition = new Map<Json, string>();
  const usedNames = new Set<string>();
  const unresolvedRefs: string[] = [];

  function assignDefinitionName(target: Json, reference: string): string {
    const baseName = (reference.split(/[/#]/).at(-1) || 'root').replace(/[^A-Za-z0-9-]/g, '_');
    const name =
      namesByDefinition.get(target) ??
      (usedNames.has(baseName) || baseName in {} ? `${baseName}.${usedNames.size}` : baseName);
    namesByDefinition.set(target, name);
    usedNames.add(name);
    return name;
  }

  function convertNode(source: Json): Json {
    if (!isObject(source)) return source === false ? false : {};
    const validKeywords = filterKeys(source, (keyword, value) => KEYWORDS.get(keyword)?.isValid(value) ?? false);
    const schema = mapSubschemas(omitKeys(validKeywords, '$defs', 'definitions', ...REFERENCE_KEYWORDS), convertNode);
    const reference = validKeywords.$ref ?? validKeywords.$dynamicRef ?? validKeywords.$recursiveRef;
    if (typeof reference === 'string') {
      const target = resolveRef(reference, source);
      if (target === undefined) unresolvedRefs.push(reference);
      else schema.$ref = DEFS_PREFIX + assignDefinitionName(target, reference);
    }
    return expandNullableKeyword(upgradeKeywords(schema));
  }

  const schema = toObject(convertNode(root));
  const definitions: JsonSchema = {};
  // Converting a definition may add entries to `namesByDefinition`, which this loop also visits.
  for (const [target, name] of namesByDefinition) definitions[name] = convertNode(target);
  unresolvedRefs.push(...breakReferenceCycles(definitions));
  return {
    schema: namesByDefinition.size > 0 ? { ...schema, $defs: definitions } : schema,
    unresolvedRefs,
  };
});

/** Removes and returns one `$ref` of each reference cycle, which would overflow a validator's stack. */
function breakReferenceCycles(definitions: JsonSchema): string[] {
  const removedRefs: string[] = [];
  /** Maps each visited definition to the first definition of its reference chain. */
  const chainStarts = new Map<string, string>();
  for (const startName of Object.keys(definitions)) {
    for (let name = startName; !chainStarts.has(name);) {
      chainStarts.set(name, startName);
      const definition = toObject(definitions[name]);
      if (typeof definition.$ref !== 'string') break;
      name = definition.$ref.slice(DEFS_PREFIX.length);
      if (chainStarts.get(name) !== startName) continue;
      removedRefs.push(definition.$ref);
      delete definition.$ref;
    }
  }
  return removedRefs;
}

function upgradeKeywords({ example, examples, dependencies, additionalItems, ...schema }: JsonSchema): JsonSchema {
  if (Array.isArray(examples)) schema.examples = examples;
  else if (example !== undefined) schema.examples = [example];
  for (const keyword of ['type', 'required']) {
    if (Array.isArray(schema[keyword])) schema[keyword] = [...new Set(schema[keyword])];
  }
  for (const [exclusiveKeyword, boundKeyword] of Object.entries({
    exclusiveMinimum: 'minimum',
    exclusiveMaximum: 'maximum',
  })) {
    const [flag, limit] = [schema[exclusiveKeyword], schema[boundKeyword]];
    if (typeof flag === 'boolean') delete schema[exclusiveKeyword];
    if (flag !== true || limit === undefined) continue;
    schema[exclusiveKeyword] = limit;
    delete schema[boundKeyword];
  }
  if (Array.isArray(schema.items)) {
    if (schema.items.length > 0) schema.prefixItems = schema.items;
    schema.items = additionalItems ?? {};
  }
  for (const [name, dependency] of Object.entries(toObject(dependencies))) {
    const keyword = Array.isArray(dependency) ? 'dependentRequired' : 'dependentSchemas';
    schema[keyword] = { ...toObject(schema[keyword]), [name]: dependency };
  }
  return schema;
}

/** Converts OpenAPI's `nullable` as authors intend it: null is allowed regardless of the other keywords. */
function expandNullableKeyword({ nullable, ...schema }: JsonSchema): JsonSchema {
  if (!nullable) return schema;
  if (['$ref', 'const', 'not', ...COMBINATORS].some((keyword) => keyword in schema)) {
    return { anyOf: [schema, { type: 'null' }] };
  }
  if (schema.type) schema.type = [...new Set([...toList(schema.type), 'null'])];
  if (schema.enum) schema.enum = [...new Set([...toList(schema.enum), null])];
  return schema;
}
