import { isObject, type Json, type JsonSchema } from '../util/json.ts';
import { toList, toObject } from './keywords.ts';
import { createRefResolver } from './resolver.ts';

/** Lists the values that `root` allows at the property `path`, as strings. Returns undefined if it has no such list. */
export function listEnumValues(root: JsonSchema, path: (string | number)[]): string[] | undefined {
  const resolveRef = createRefResolver(root);
  // `ancestors` are the schemas that were already visited at this depth, so that a `$ref` cycle ends.
  const listValues = (schema: Json | undefined, depth: number, ancestors: Json[]): Json[] | undefined => {
    if (!isObject(schema) || ancestors.includes(schema)) return undefined;
    if (schema.type === 'null') return [];
    const listPartValues = (part: Json | undefined): Json[] | undefined =>
      listValues(part, depth, [...ancestors, schema]);
    const key = path[depth];
    const ownValues =
      key === undefined ? listOwnValues(schema) : listValues(toObject(schema.properties)[key], depth + 1, []);
    const target = typeof schema.$ref === 'string' ? resolveRef(schema.$ref, schema) : undefined;
    const branchValues = toList(schema.anyOf ?? schema.oneOf).map(listPartValues);
    const isEveryBranchListed = branchValues.length > 0 && !branchValues.includes(undefined);
    return (
      ownValues ??
      [target, ...toList(schema.allOf)].map(listPartValues).find(Boolean) ??
      (isEveryBranchListed ? branchValues.flatMap((values) => values ?? []) : undefined)
    );
  };
  const scalars = listValues(root, 0, [])?.filter((value) => typeof value !== 'object');
  return scalars?.length ? [...new Set(scalars.map(String))] : undefined;
}

function listOwnValues(schema: JsonSchema): Json[] | undefined {
  if (Array.isArray(schema.enum)) return schema.enum;
  if (schema.const !== undefined) return [schema.const];
  return schema.type === 'boolean' ? [true, false] : undefined;
}
