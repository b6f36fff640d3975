import { isObject, type Json, type JsonObject, type JsonSchema, stringifyJson } from '../util/json.ts';
import { hasType, mapValues, memoizeBySchema, toList, toObject } from './keywords.ts';
import { DEFS_PREFIX, normalizeSchema } from './normalize.ts';
import { compilePattern } from './pattern.ts';
import { listSchemaViolations } from './validate.ts';

const hasDefaults = memoizeBySchema((schema) => stringifyJson(schema).includes('"default":'));
const standaloneBranches = new WeakMap<JsonSchema, JsonSchema>();

/** Returns a copy of the valid `value` with the defaults of `root` applied to missing properties, at any depth. */
export function applyDefaults(root: JsonSchema, value: JsonObject): JsonObject {
  if (!hasDefaults(root)) return value;
  const { schema } = normalizeSchema(root);
  const selectBranches = (part: JsonSchema, item: Json): Json[] => {
    const isMatch = (branch: JsonSchema): boolean => isSubschemaMatch(schema, branch, item);
    const alternatives = [part.anyOf, part.oneOf].flatMap((list) => toList(list).map(toObject).find(isMatch) ?? []);
    const conditionalBranch = isObject(part.if) ? part[isMatch(part.if) ? 'then' : 'else'] : undefined;
    return [...alternatives, ...toList(conditionalBranch)];
  };
  const findDefault = (declarations: Json[]): Json | undefined =>
    collectParts(schema, declarations, () => []).find(
      // Generated schemas mark an optional property with `default: null`, though its type excludes null.
      (part) => part.default !== undefined && (part.default !== null || !part.type || allowsNull(part)),
    )?.default;

  const fillDefaults = (declarations: Json[], item: Json): Json => {
    if (typeof item !== 'object' || item === null || declarations.length === 0) return item;
    const parts = collectParts(schema, declarations, (part) => selectBranches(part, item));
    if (Array.isArray(item)) {
      const getItemSchemas = (index: number): Json[] =>
        parts.flatMap((part) => toList(toList(part.prefixItems)[index] ?? part.items));
      return item.map((entry, index) => fillDefaults(getItemSchemas(index), entry));
    }
    const properties = Map.groupBy(
      parts.flatMap((part) => Object.entries(toObject(part.properties))),
      ([name]) => name,
    );
    const getPropertySchemas = (name: string): Json[] =>
      properties.get(name)?.map(([, declaration]) => declaration) ??
      parts.flatMap((part) => toList(part.additionalProperties));
    const defaults = [...properties.keys()]
      .filter((name) => !Object.hasOwn(item, name))
      .map((name) => [name, findDefault(getPropertySchemas(name))])
      .filter(([, defaultValue]) => defaultValue !== undefined);
    return {
      ...mapValues(item, (entry, name) => fillDefaults(getPropertySchemas(name), entry)),
      ...Object.fromEntries(defaults),
    };
  };
  return fillDefaults([schema], value) as JsonObject;
}

/** Whether `value` is valid against `subschema`, whose references are into the normalized schema `root`. */
export function isSubschemaMatch({ $defs }: JsonSchema, subschema: JsonSchema, value: Json): boolean {
  const standaloneSchema = standaloneBranches.getOrInsertComputed(subschema, () => ({
    ...subschema,
    ...($defs && { $defs }),
  }));
  return listSchemaViolations(standaloneSchema, value).length === 0;
}

/** Returns the property names that `root` declares, and `acceptsName`, always true if `root` declares none. */
export const describeProperties = memoizeBySchema((root): { names: string[]; acceptsName(name: string): boolean } => {
  const { schema } = normalizeSchema(root);
  const parts = collectParts(schema, [schema], (part) =>
    [part.anyOf, part.oneOf, part.then, part.else, Object.values(toObject(part.dependentSchemas))].flatMap(toList),
  );
  const declaredNames = parts.flatMap((part) => Object.keys(toObject(part.properties)));
  const names = [...new Set([...declaredNames, ...parts.flatMap((part) => toList(part.required).map(String))])];
  const patterns = parts.flatMap((part) => Object.keys(toObject(part.patternProperties)).map(compilePattern));
  const isOpen =
    declaredNames.length === 0 || parts.some((part) => part.additionalProperties || part.unevaluatedProperties);
  return {
    names,
    acceptsName: (name) => isOpen || names.includes(name) || patterns.some((pattern) => pattern?.test(name)),
  };
});

/** Returns `declarations` and the subschemas that apply to the same value: `$ref`, `allOf` and selected branches. */
function collectParts(
  { $defs }: JsonSchema,
  declarations: Json[],
  selectBranches: (part: JsonSchema) => Json[],
): JsonSchema[] {
  const parts = new Set(declarations.filter(isObject));
  for (const part of parts) {
    const target = typeof part.$ref === 'string' ? toObject($defs)[part.$ref.slice(DEFS_PREFIX.length)] : undefined;
    for (const subschema of [target, ...toList(part.allOf), ...selectBranches(part)])
      if (isObject(subschema)) parts.add(subschema);
  }
  return [...parts];
}

function allowsNull({ type }: JsonSchema): boolean {
  return toList(type).some((name) => hasType(null, name));
}
