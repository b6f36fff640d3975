import type { Static, TObject, TSchema } from 'typebox';
import { Errors } from 'typebox/schema';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { ValuePath } from '../core/templates/syntax.ts';
import { getChildValue } from '../core/util/child-value.ts';
import { isObject, type Json, type JsonObject } from '../core/util/json.ts';
import { findSimilarName } from '../core/util/suggest.ts';
import { findIntendedKey } from './key-hints.ts';
import {
  describeBranches,
  describeValue,
  findDiscriminator,
  formatAlternatives,
  listSchemaBranches,
  matchesBranchType,
  type SchemaNode,
} from './shape-schema.ts';

interface ValidationIssue {
  path: ValuePath;
  message: string;
  suggestion: string;
  /** True for an unknown key, which does not invalidate the known keys. */
  isUnknownKey?: boolean;
}

/** `value` is the input with its invalid parts removed. */
interface ShapeValidationResult {
  value?: Json;
  issues: ValidationIssue[];
}

interface ValidationLocation {
  path: ValuePath;
  /** The name of the value in messages. */
  label: string;
  definitions: Record<string, SchemaNode>;
  /** The context that `path` is relative to. */
  context?: CompileContext;
}

/**
 * Validates `value` against `schema`, with one issue per error: a union is validated against the branch that the
 * author most likely intended. Objects reject unknown keys unless their schema allows them.
 */
export function validateShape(schema: TSchema, value: Json, label: string): ShapeValidationResult {
  return validateValue(schema as SchemaNode, value, { path: [], label, definitions: {} });
}

/**
 * Reports the invalid parts of `value`, and returns the rest as `validFields`, so that it can be compiled in the
 * same pass. A value is missing or was removed at or below each of `invalidKeys`.
 */
export function checkKeys<S extends TObject>(
  schema: S,
  value: JsonObject,
  context: CompileContext,
): { validFields: Partial<Static<S>>; invalidKeys: Set<ValuePath[number] | undefined> } {
  const { value: validFields, issues } = validateKeys(schema as SchemaNode, value, {
    path: [],
    label: '',
    definitions: {},
    context,
  });
  for (const { path, message, suggestion } of issues) context.getChild(...path).reportDiagnostic(message, suggestion);
  const missingKeys = ((schema as SchemaNode).required ?? []).filter((key) => !Object.hasOwn(validFields, key));
  const invalidKeys = new Set([
    ...issues.filter(({ isUnknownKey }) => !isUnknownKey).map(({ path }) => path[0]),
    ...missingKeys,
  ]);
  return { validFields: validFields as Partial<Static<S>>, invalidKeys };
}

function validateValue(schema: SchemaNode, value: Json, location: ValidationLocation): ShapeValidationResult {
  const branches = listSchemaBranches(schema, location.definitions);
  const countKnownKeys = (branch: SchemaNode): number =>
    isObject(value)
      ? Object.keys(value).filter((key) => findIntendedKey(key, Object.keys(branch.properties ?? {}))).length
      : 0;
  const candidates = branches.filter((branch) => matchesBranchType(branch, value));
  const selection = isObject(value) && candidates.length > 1 ? selectBranches(candidates, value, location) : candidates;
  if (!Array.isArray(selection)) return selection;
  const results = selection.map((branch) => ({ branch, ...validateBranch(branch, value, location) }));
  const bestResult =
    results.find(({ issues }) => issues.length === 0) ??
    results.sort((a, b) => countKnownKeys(b.branch) - countKnownKeys(a.branch) || a.issues.length - b.issues.length)[0];
  if (bestResult) return bestResult;
  // Where only a string is allowed, accept an unquoted large integer, such as an id, as its digits.
  if (typeof value === 'bigint' && branches.some((branch) => matchesBranchType(branch, ''))) {
    return validateValue(schema, String(value), location);
  }
  const alternateValue = location.context?.getChild(...location.path).getAlternateValue?.();
  if (alternateValue !== undefined && branches.some((branch) => matchesBranchType(branch, alternateValue)))
    return validateValue(schema, alternateValue, { ...location, context: undefined });
  // A literal instead of { secret } is probably the secret itself, so the message must not include it.
  if (branches.some((branch) => branch.properties?.secret)) {
    const suggestion = 'Write { secret: <name> }, and keep the value in Secrets Manager or the environment.';
    const stringAlternativeText = branches.some(({ type }) => type === 'string') ? ', or be a string' : '';
    return {
      issues: [
        { path: location.path, message: `${location.label} must name a secret${stringAlternativeText}.`, suggestion },
      ],
    };
  }
  const message = `${location.label} must be ${describeBranches(branches)}, but is ${describeValue(value)}.`;
  return {
    issues: [
      {
        path: location.path,
        message,
        suggestion: suggestTypeFix(branches, value) ?? schema.description ?? 'Use a value of that form.',
      },
    ],
  };
}

/**
 * Returns the object `branches` that `value` selects, by their discriminator or their required keys. If it selects
 * none, returns an issue that lists them all.
 */
function selectBranches(
  branches: SchemaNode[],
  value: JsonObject,
  location: ValidationLocation,
): SchemaNode[] | ShapeValidationResult {
  const findSourceKey = (key: string): string | undefined =>
    Object.hasOwn(value, key) ? key : Object.keys(value).find((sourceKey) => findIntendedKey(sourceKey, [key]));
  const discriminator = findDiscriminator(branches);
  if (discriminator) {
    const anyOf = branches.map(({ properties }) => properties?.[discriminator] ?? {});
    const sourceKey = findSourceKey(discriminator);
    const selectedBranches = branches.filter(
      (_branch, index) => anyOf[index]?.const === getChildValue(value, sourceKey ?? ''),
    );
    if (selectedBranches.length > 0) return selectedBranches;
    const discriminatorField = sourceKey === undefined ? {} : { [discriminator]: value[sourceKey] as Json };
    return {
      issues: validateKeys(
        { properties: { [discriminator]: { anyOf } }, required: [discriminator] },
        discriminatorField,
        location,
      ).issues,
    };
  }
  const selectedBranches = branches.filter(
    ({ required = [] }) => required.length === 0 || required.some(findSourceKey),
  );
  if (selectedBranches.length > 0) return selectedBranches;
  const keys = formatAlternatives(branches.map(({ required = [] }) => `"${required[0]}"`));
  return {
    issues: [
      { path: location.path, message: `${location.label} must have the key ${keys}.`, suggestion: 'Add one of them.' },
    ],
  };
}

function suggestTypeFix(branches: SchemaNode[], value: Json): string | undefined {
  const isAccepted = (candidate: Json): boolean => branches.some((branch) => matchesBranchType(branch, candidate));
  if (value === null) return 'Set a value.';
  if (typeof value !== 'string' && typeof value !== 'object')
    return isAccepted(String(value)) ? 'Put it in quotes.' : undefined;
  if (typeof value !== 'string') return undefined;
  const closestMatch = findSimilarName(
    value,
    branches.flatMap((branch) => (typeof branch.const === 'string' ? [branch.const] : [])),
  );
  if (closestMatch) return `Did you mean "${closestMatch}"?`;
  if (/^-?[\d.]+$/.test(value) && isAccepted(Number(value))) return `Write it as ${Number(value)}, with no quotes.`;
  return isAccepted([]) ? 'Put it in [brackets].' : undefined;
}

function validateBranch(schema: SchemaNode, sourceValue: Json, location: ValidationLocation): ShapeValidationResult {
  // Numeric settings are used in arithmetic, where a `bigint` would throw.
  const value =
    typeof sourceValue === 'bigint' && schema.type && schema.type !== 'bigint' ? Number(sourceValue) : sourceValue;
  const { properties, required, patternProperties, additionalProperties, items, ...scalarKeywords } = schema;
  const [error] = Errors(scalarKeywords, value)[1];
  if (error && scalarKeywords.maxProperties === 1) {
    const keys = formatAlternatives(Object.keys(properties ?? {}).map((key) => `"${key}"`));
    const message = `${location.label} must have exactly one key: ${keys}.`;
    return { issues: [{ path: location.path, message, suggestion: 'Specify one of them, and no other key.' }] };
  }
  if (error) {
    const isRangeError =
      typeof value === 'number' &&
      (error.keyword === 'type' || (scalarKeywords.minimum !== undefined && scalarKeywords.maximum !== undefined));
    const rule = isRangeError ? `must be ${describeBranches([schema])}` : error.message;
    const message = `${location.label} ${rule}${typeof value === 'object' ? '' : `, but is ${describeValue(sourceValue)}`}.`;
    return {
      issues: [
        { path: location.path, message, suggestion: schema.description ?? 'Use a value that meets this constraint.' },
      ],
    };
  }
  if (Array.isArray(value) && items) {
    const results = value.map((item, index) =>
      validateValue(items, item, {
        ...location,
        path: [...location.path, index],
        label: `Item ${index + 1} of ${location.label.replace(/^[A-Z]/, (firstLetter) => firstLetter.toLowerCase())}`,
      }),
    );
    return {
      value: results.flatMap((item) => (item.value === undefined ? [] : [item.value])),
      issues: results.flatMap((item) => item.issues),
    };
  }
  if (!isObject(value) || !(properties || patternProperties || additionalProperties)) return { value, issues: [] };
  const result = validateKeys(schema, value, location);
  if ((required ?? []).every((key) => Object.hasOwn(result.value, key))) return result;
  return { issues: result.issues.map((issue) => ({ ...issue, isUnknownKey: false })) };
}

function validateKeys(
  schema: SchemaNode,
  value: JsonObject,
  location: ValidationLocation,
): ShapeValidationResult & { value: JsonObject } {
  const { properties = {}, required = [] } = schema;
  const absentKeys = new Set(Object.keys(properties).filter((key) => getChildValue(value, key) === undefined));
  const validFields = new Map<string, Json>();
  const issues: ValidationIssue[] = [];
  for (const [sourceKey, item] of Object.entries(value)) {
    const path = [...location.path, sourceKey];
    const key = findPropertySchema(schema, sourceKey) ? sourceKey : findIntendedKey(sourceKey, [...absentKeys]);
    if (key !== sourceKey) {
      const suggestion = key ? `Did you mean "${key}"?` : suggestUnknownKeyFix(sourceKey, properties, location);
      issues.push({ path, message: `"${sourceKey}" is not a valid key here.`, suggestion, isUnknownKey: true });
    }
    if (key === undefined) continue;
    absentKeys.delete(key);
    // Validate under the intended key, so that one misspelling causes no further diagnostics.
    const result = validateValue(findPropertySchema(schema, key) ?? {}, item, { ...location, path, label: `"${key}"` });
    const isOptionalNull = item === null && Object.hasOwn(properties, key) && !required.includes(key);
    if (result.value !== undefined) validFields.set(key, result.value);
    if (key === sourceKey && !isOptionalNull) issues.push(...result.issues);
  }
  for (const key of required.filter((name) => absentKeys.has(name))) {
    issues.push({
      path: [...location.path, key],
      message: `"${key}" is missing.`,
      suggestion: suggestMissingKeyFix(properties[key] ?? {}, location),
    });
  }
  return { value: Object.fromEntries(validFields), issues };
}

function suggestMissingKeyFix(schema: SchemaNode, { definitions }: ValidationLocation): string {
  const branches = listSchemaBranches(schema, definitions);
  const hasConstants = branches.some((branch) => branch.const !== undefined);
  return hasConstants ? `Set it to ${describeBranches(branches)}.` : (schema.description ?? 'Add it.');
}

function findPropertySchema(
  { properties = {}, patternProperties = {}, additionalProperties }: SchemaNode,
  key: string,
): SchemaNode | undefined {
  if (Object.hasOwn(properties, key)) return properties[key];
  const patternSchema = Object.entries(patternProperties).find(([pattern]) => new RegExp(pattern, 's').test(key))?.[1];
  return patternSchema ?? (additionalProperties === true ? {} : additionalProperties || undefined);
}

function suggestUnknownKeyFix(
  unknownKey: string,
  properties: Record<string, SchemaNode>,
  { definitions }: ValidationLocation,
): string {
  for (const [parent, schema] of Object.entries(properties)) {
    const keys = listSchemaBranches(schema, definitions).flatMap((branch) => Object.keys(branch.properties ?? {}));
    const closestMatch = findIntendedKey(unknownKey, keys);
    if (closestMatch) return `Write it as "${closestMatch}" under "${parent}".`;
  }
  return `Remove it. The valid keys are: ${Object.keys(properties)
    .filter((key) => key !== '$schema')
    .join(', ')}.`;
}
