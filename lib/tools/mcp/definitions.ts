import type { ProtocolEra } from '@modelcontextprotocol/client';
import { describeProperties } from '../../core/json-schema/declared.ts';
import {
  filterKeys,
  listSubschemas,
  mapSubschemas,
  mapValues,
  omitKeys,
  toList,
  toObject,
} from '../../core/json-schema/keywords.ts';
import { normalizeSchema } from '../../core/json-schema/normalize.ts';
import { isTooDeep, MAX_DEPTH } from '../../core/util/depth.ts';
import { isObject, type Json, type JsonObject, type JsonSchema, stringifyJson } from '../../core/util/json.ts';
import { normalizeFields } from './fields.ts';

/** About 50,000 tokens, which would be sent with every model call of the run. */
const MAX_DEFINITION_CHARS = 200_000;
const HEADER_KEYWORD = 'x-mcp-header';
const HEADER_NAME_PATTERN = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_TYPES: Json[] = ['string', 'integer', 'boolean'];

/** A tool from `tools/list`, parsed leniently: a field that is null or has the wrong type is treated as absent. */
export interface ListedTool {
  /** Empty if the server sent no name. */
  name: string;
  description: string;
  inputSchema: JsonSchema;
  /**
   * The top-level parameters, including those that `inputSchema` declares through `$ref`, `allOf` and similar keywords.
   */
  parameterNames: string[];
  outputSchema?: Json;
  isReadOnly: boolean;
  /** The reason that the tool cannot be exposed to the model, as a sentence. */
  skipReason?: string;
}

export function parseListedTool(rawTool: Json, era: ProtocolEra | undefined): ListedTool {
  const fields = normalizeFields(rawTool);
  const name = getString(fields.name);
  const inputSchema = filterKeys(toObject(fields.inputSchema), (_key, value) => value !== null);
  const skipReason = name ? findSkipReason(fields, inputSchema, era) : 'It has no `name`.';
  const composedNames = skipReason ? [] : describeProperties(inputSchema).names;
  return {
    name,
    description: getString(fields.description) || getString(fields.title) || name,
    inputSchema,
    parameterNames: [...new Set([...Object.keys(toObject(inputSchema.properties)), ...composedNames])],
    outputSchema: fields.outputSchema,
    isReadOnly: toObject(fields.annotations).readOnlyHint === true,
    skipReason,
  };
}

/** Reduces `inputSchema` to the parameter names and types, and their `x-mcp-header` keywords, which a call requires. */
export function toMinimalInputSchema({ inputSchema, parameterNames }: ListedTool): JsonObject {
  const declaredProperties = toObject(inputSchema.properties);
  const properties = Object.fromEntries(parameterNames.map((name) => [name, declaredProperties[name] ?? {}]));
  return toMinimalSchema({ type: 'object', properties });
}

function toMinimalSchema(schema: Json): JsonObject {
  const { type, properties, [HEADER_KEYWORD]: header } = toObject(schema);
  return {
    ...(type && { type }),
    ...(header && { [HEADER_KEYWORD]: header }),
    ...(isObject(properties) && { properties: mapValues(properties, toMinimalSchema) }),
  };
}

/** Returns the `Mcp-Param-*` headers for the integers in `value` beyond 2^53, which the SDK omits. */
export function listBigintHeaders(schema: Json | undefined, value: Json | undefined): [name: string, digits: string][] {
  const { properties, [HEADER_KEYWORD]: header } = toObject(schema);
  if (typeof value === 'bigint') return header ? [[`Mcp-Param-${header}`, String(value)]] : [];
  return Object.entries(toObject(properties)).flatMap(([name, child]) =>
    listBigintHeaders(child, toObject(value)[name]),
  );
}

/** Returns `outputSchema` without its annotations, or undefined if a result cannot be validated against it. */
export function toOutputConstraints(outputSchema: Json | undefined): JsonSchema | undefined {
  if (!isObject(outputSchema) || findSizeError(outputSchema)) return undefined;
  const { schema, unresolvedRefs } = normalizeSchema(outputSchema);
  return unresolvedRefs.length > 0 ? undefined : omitAnnotations(schema);
}

function omitAnnotations(schema: JsonSchema): JsonSchema {
  // `format` is an annotation by default. Pydantic, for example, declares `date-time` for a time without an offset.
  const constraints = omitKeys(schema, 'title', 'description', 'default', 'examples', 'format');
  return mapSubschemas(constraints, (child) => (isObject(child) ? omitAnnotations(child) : child));
}

function getString(value: Json | undefined): string {
  return typeof value === 'string' ? value : '';
}

function findSkipReason(fields: JsonObject, inputSchema: JsonSchema, era: ProtocolEra | undefined): string | undefined {
  if (toObject(fields.execution).taskSupport === 'required') return 'It runs only as a task, which is not supported.';
  const sizeError = findSizeError({ description: fields.description ?? null, inputSchema });
  if (sizeError) return sizeError;
  const { schema, unresolvedRefs } = normalizeSchema(inputSchema);
  // PHP serializes an empty object as an empty list.
  const isSchema = toList(fields.inputSchema ?? []).length === 0 || isObject(fields.inputSchema);
  if (!isSchema || !toList(schema.type ?? 'object').includes('object')) {
    return 'Its `inputSchema` does not describe an object.';
  }
  if (unresolvedRefs.length > 0) return `Its \`inputSchema\` refers to ${unresolvedRefs[0]}, which cannot be resolved.`;
  return era === 'modern' ? findHeaderError(inputSchema, new Set(), 'root') : undefined;
}

function findSizeError(definition: Json): string | undefined {
  if (isTooDeep(definition)) return `Its definition is nested more than ${MAX_DEPTH} levels deep.`;
  if (stringifyJson(definition).length <= MAX_DEFINITION_CHARS) return undefined;
  return `Its definition is longer than ${MAX_DEFINITION_CHARS} characters.`;
}

/** Revision 2026-07-28 requires a client to exclude a tool that has an invalid `x-mcp-header`. */
function findHeaderError(
  schema: JsonSchema,
  usedNames: Set<string>,
  position: 'root' | 'property' | 'other',
): string | undefined {
  const header = schema[HEADER_KEYWORD] ?? null;
  if (header !== null) {
    const messagePrefix = `Its \`${HEADER_KEYWORD}\` ${stringifyJson(header)}`;
    if (typeof header !== 'string' || !HEADER_NAME_PATTERN.test(header))
      return `${messagePrefix} is not a valid header name.`;
    if (position !== 'property' || !HEADER_TYPES.includes(schema.type ?? null)) {
      return `${messagePrefix} is not on a property of type string, integer or boolean.`;
    }
    if (usedNames.has(header.toLowerCase())) return `${messagePrefix} is used twice.`;
    usedNames.add(header.toLowerCase());
  }
  for (const [child, [keyword]] of listSubschemas(schema)) {
    const childPosition = position !== 'other' && keyword === 'properties' ? 'property' : 'other';
    const skipReason = findHeaderError(toObject(child), usedNames, childPosition);
    if (skipReason) return skipReason;
  }
  return undefined;
}
