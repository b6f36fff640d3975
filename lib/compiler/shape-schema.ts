import { isObject, type Json, stringifyJson } from '../core/util/json.ts';

/** The subset of JSON Schema that Stepagent's TypeBox schemas use. */
export interface SchemaNode {
  type?: string;
  const?: Json;
  enum?: Json[];
  anyOf?: SchemaNode[];
  allOf?: SchemaNode[];
  $ref?: string;
  $defs?: Record<string, SchemaNode>;
  properties?: Record<string, SchemaNode>;
  required?: string[];
  patternProperties?: Record<string, SchemaNode>;
  additionalProperties?: SchemaNode | boolean;
  items?: SchemaNode;
  minimum?: number;
  maximum?: number;
  maxProperties?: number;
  /** Used as the suggestion for an invalid value. */
  description?: string;
}

const TYPE_DESCRIPTIONS: Record<string, string> = {
  string: 'a string',
  number: 'a number',
  bigint: 'a number',
  integer: 'an integer',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map of keys',
  null: 'empty',
};

/** Flattens the top-level unions, intersections and references of `schema` into a list of alternatives. */
export function listSchemaBranches(schema: SchemaNode, definitions: Record<string, SchemaNode>): SchemaNode[] {
  Object.assign(definitions, schema.$defs);
  if (schema.$ref) return listSchemaBranches(definitions[schema.$ref] ?? {}, definitions);
  if (schema.anyOf) return schema.anyOf.flatMap((branch) => listSchemaBranches(branch, definitions));
  if (schema.enum) return schema.enum.map((value) => ({ const: value }));
  if (!schema.allOf) return [schema];
  const parts = schema.allOf.flatMap((part) => listSchemaBranches(part, definitions));
  const properties = Object.assign({}, ...parts.map((part) => part.properties));
  return [{ type: 'object', properties, required: parts.flatMap((part) => part.required ?? []) }];
}

export function getJsonTypeName(value: Json): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}

/** Whether `value` matches the type or constant of `branch`, ignoring its other constraints. */
export function matchesBranchType(branch: SchemaNode, value: Json): boolean {
  if (branch.const !== undefined) return branch.const === value;
  if (typeof value === 'bigint' && matchesBranchType(branch, Number(value))) return true;
  return !branch.type || branch.type.replace('integer', 'number') === getJsonTypeName(value);
}

export function describeBranches(branches: SchemaNode[]): string {
  const phrases = branches.map(({ type = '', const: constant, minimum, maximum }) => {
    if (constant !== undefined) return stringifyJson(constant);
    return `${TYPE_DESCRIPTIONS[type] ?? 'a value'}${minimum !== undefined && maximum !== undefined ? ` from ${minimum} to ${maximum}` : ''}`;
  });
  return formatAlternatives(phrases);
}

export function formatAlternatives(phrases: string[]): string {
  return [...new Set(phrases)].join(', ').replace(/, (?!.*, )/, ' or ');
}

/** Returns the key whose constant value distinguishes the object `branches`, such as a trigger's `type`. */
export function findDiscriminator(branches: SchemaNode[]): string | undefined {
  return Object.keys(branches[0]?.properties ?? {}).find((key) =>
    branches.every(({ properties }) => properties?.[key]?.const !== undefined),
  );
}

export function describeValue(value: Json): string {
  if (value === null || Array.isArray(value) || isObject(value)) return TYPE_DESCRIPTIONS[getJsonTypeName(value)] ?? '';
  return stringifyJson(typeof value === 'string' && value.length > 40 ? `${value.slice(0, 40)}…` : value);
}
