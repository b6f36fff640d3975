import { unescape as percentDecode } from 'node:querystring';
import { isDeepStrictEqual } from 'node:util';
import { toObject } from '../../core/json-schema/keywords.ts';
import { isObject, type Json, type JsonObject, type JsonSchema, parseInteger } from '../../core/util/json.ts';
import { type HttpConfig, isPlaceholder, type PatternPart } from './config.ts';
import { listProperties } from './properties.ts';

const PAGE_SIZE_NAME_PATTERN = /(limit|size|count|top|per_?page|max_?results)\]?$/i;
const PAGE_POSITION_NAME_PATTERN =
  /page|cursor|token|after|before|offset|start|skip|since|marker|continu|next|max_?id/i;

/**
 * Returns the arguments to change so that the tool requests `nextUrl` after `requestUrl`, or a warning if the caller's
 * `parameters` cannot express it. `nextUrl` is never requested directly, since that would bypass the tool's `fixed`
 * values and approval.
 */
export function describeNextPage(
  nextUrl: URL,
  requestUrl: URL,
  config: HttpConfig,
  parameters: JsonSchema,
): { nextPageArguments: JsonObject } | { warning: string } {
  const properties = listProperties(parameters);
  const argumentNames = mapQueryToArguments(config);
  const nextPageArguments: JsonObject = {};
  const missingNames: string[] = [];
  const changedNames: string[] = [];
  for (const name of new Set([...nextUrl.searchParams.keys(), ...requestUrl.searchParams.keys()])) {
    const values = nextUrl.searchParams.getAll(name);
    if (isDeepStrictEqual(values, requestUrl.searchParams.getAll(name))) continue;
    const argument = argumentNames.get(name);
    if (argument !== undefined && Object.hasOwn(properties, argument)) {
      nextPageArguments[argument] = toArgument(values, properties[argument]);
      if (values.length > 0 && !PAGE_SIZE_NAME_PATTERN.test(name)) changedNames.push(name);
    } else if (values.length > 0) missingNames.push(name);
  }
  // Servers also add their defaults to the URL, such as `per_page=30` or `sort=created`, which do not change the page.
  const isPageAdvanced = missingNames.some(isPositionName)
    ? changedNames.some(isPositionName)
    : changedNames.length > 0;
  if (isPageAdvanced) return { nextPageArguments };
  const pathArguments = findPathArguments(nextUrl, requestUrl, config);
  if (pathArguments.length > 0 && pathArguments.every(([argument]) => Object.hasOwn(properties, argument))) {
    for (const [argument, value] of pathArguments)
      nextPageArguments[argument] = toArgument([value], properties[argument]);
    return { nextPageArguments };
  }
  const reason = missingNames.length > 0 ? `it has no parameter ${missingNames.join(' or ')}` : 'its URL differs';
  return { warning: `The list is incomplete, and this tool cannot request nextPage: ${reason}.` };
}

function isPositionName(name: string): boolean {
  return PAGE_POSITION_NAME_PATTERN.test(name) && !PAGE_SIZE_NAME_PATTERN.test(name);
}

/** Maps each query parameter to the argument that is its entire value, if any. */
function mapQueryToArguments({ query, search }: HttpConfig): Map<string, string | undefined> {
  const fields = [
    ...query.map(({ name, value }): [string, PatternPart[]] => [name, 'text' in value ? value.text : []]),
    ...search.map(([start, ...parts]): [string, PatternPart[]] => [
      percentDecode(String(start).replace(/=$/, '')),
      parts,
    ]),
  ];
  return new Map(fields.map(([name, parts]) => [name, findSoleArgument(parts)]));
}

/**
 * Returns the argument and new value of each path segment that differs, as in `/items/page/2`. The argument is empty
 * for a literal segment.
 */
function findPathArguments(nextUrl: URL, requestUrl: URL, { path }: HttpConfig): [argument: string, value: string][] {
  const requestSegments = requestUrl.pathname.split('/').slice(1);
  return nextUrl.pathname
    .split('/')
    .slice(1)
    .flatMap((segment, index) =>
      segment === requestSegments[index] ? [] : [[findSoleArgument(path[index] ?? []) ?? '', percentDecode(segment)]],
    );
}

function findSoleArgument([part, ...otherParts]: PatternPart[]): string | undefined {
  return part && otherParts.length === 0 && isPlaceholder(part) ? part.argument : undefined;
}

/** Returns null if `values` is empty, which means that the parameter is absent from the next page's URL. */
function toArgument(values: string[], schema: Json | undefined): Json {
  const [value] = values;
  if (value === undefined) return null;
  // FastAPI describes an optional parameter as a union of its type and null.
  const { anyOf, oneOf } = toObject(schema);
  const candidateSchemas = [schema, anyOf, oneOf].flat().filter(isObject);
  const types = candidateSchemas.flatMap(({ type }) => type);
  const items = candidateSchemas.find((choice) => choice.items)?.items;
  if (types.includes('array')) return values.map((item) => toArgument([item], items));
  if (types.includes('boolean') && /^(true|false)$/.test(value)) return value === 'true';
  if (!types.includes('integer') && !types.includes('number')) return value;
  if (/^-?\d+$/.test(value)) return parseInteger(value);
  return /^-?\d+\.\d+$/.test(value) ? Number(value) : value;
}
