import { isObject, type Json, type JsonSchema } from '../util/json.ts';
import { COMBINATORS } from './keywords.ts';
import { createRefResolver } from './resolver.ts';

export function isObjectSchema(schema: JsonSchema): boolean {
  if (schema.type !== undefined) return schema.type === 'object';
  return Object.keys(schema).length === 0 || ['properties', '$ref', ...COMBINATORS].some((key) => key in schema);
}

/** Returns the parameter schema that is sent to the model: `root` with `type: object` and without `fixedNames`. */
export function omitFixedParameters(root: JsonSchema, fixedNames: string[]): JsonSchema {
  if (fixedNames.length === 0) return { type: 'object', ...root };
  const resolveRef = createRefResolver(root);
  const isVisible = (name: Json): boolean => !fixedNames.includes(String(name));
  const omitFixedProperties = (schema: JsonSchema, visitedRefs: string[]): JsonSchema => {
    const { $ref, ...siblings } = schema;
    const target = typeof $ref === 'string' && !visitedRefs.includes($ref) ? resolveRef($ref, schema) : undefined;
    if (isObject(target)) {
      // `target` is copied, since other subschemas may reference it and need all of its properties.
      const mergedSchema =
        'properties' in siblings
          ? { ...siblings, allOf: [target, ...[siblings.allOf ?? []].flat()] }
          : { ...target, ...siblings };
      return omitFixedProperties(mergedSchema, [...visitedRefs, String($ref)]);
    }
    const visibleSchema = { ...schema };
    if (isObject(schema.properties)) {
      visibleSchema.properties = Object.fromEntries(
        Object.entries(schema.properties).filter(([name]) => isVisible(name)),
      );
    }
    if (Array.isArray(schema.required)) visibleSchema.required = schema.required.filter(isVisible);
    // Draft 04 forbids an empty `required`.
    if (Array.isArray(visibleSchema.required) && visibleSchema.required.length === 0) delete visibleSchema.required;
    for (const key of COMBINATORS) {
      const branches = schema[key];
      if (Array.isArray(branches))
        visibleSchema[key] = branches.map((branch) =>
          isObject(branch) ? omitFixedProperties(branch, visitedRefs) : branch,
        );
    }
    return visibleSchema;
  };
  return { type: 'object', ...omitFixedProperties(root, []) };
}
