import { isObject, type Json, type JsonSchema } from '../util/json.ts';
import { filterKeys, hasType, mapValues, toList, toObject } from './keywords.ts';

/** The union branch that represents an absent property. Object identity distinguishes it from a declared null. */
export const ABSENT_BRANCH: JsonSchema = { type: 'null' };

/**
 * Returns `value`, a model's output for the restricted `schema`, without the nulls that represent absent properties.
 */
export function removeAbsentNulls(schema: Json | undefined, value: Json): Json {
  const candidates = listBranches(schema).filter((branch) => hasType(value, branch.type));
  const matchedBranch = candidates.find((branch) => candidates.length === 1 || matchesShape(branch, value));
  if (!matchedBranch) return value;
  if (Array.isArray(value)) return value.map((item) => removeAbsentNulls(matchedBranch.items, item));
  if (!isObject(value)) return value;
  const properties = toObject(matchedBranch.properties);
  const presentProperties = filterKeys(
    value,
    (name, item) => item !== null || !listBranches(properties[name]).includes(ABSENT_BRANCH),
  );
  return mapValues(presentProperties, (item, name) => removeAbsentNulls(properties[name], item));
}

function listBranches(schema: Json | undefined): JsonSchema[] {
  return toList(toObject(schema).anyOf ?? schema).map(toObject);
}

/** A partial validation that is sufficient to identify which branch of a union `value` matches. */
function matchesShape(schema: Json | undefined, value: Json): boolean {
  return listBranches(schema).some((branch) => {
    if (!hasType(value, branch.type) || (branch.enum && !toList(branch.enum).includes(value))) return false;
    if (Array.isArray(value)) return value.every((item) => matchesShape(branch.items, item));
    if (!isObject(value)) return true;
    return (
      toList(branch.required).every((name) => Object.hasOwn(value, String(name))) &&
      Object.entries(value).every(([name, item]) => matchesShape(toObject(branch.properties)[name], item))
    );
  });
}
