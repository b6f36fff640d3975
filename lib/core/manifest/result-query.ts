import { isObject, type Json, type JsonSchema } from '../util/json.ts';

/** The argument in which a model sends a query with a call of a `queryable` tool. The tool never receives it. */
export const QUERY_ARGUMENT = '_query';

const QUERY_SCHEMA = { type: 'string', description: 'JMESPath over the result, to get only its value' };

/** Returns `parameters` with {@link QUERY_ARGUMENT}, or undefined if the tool has its own parameter of that name. */
export function addQueryParameter(parameters: JsonSchema): JsonSchema | undefined {
  const properties = isObject(parameters.properties) ? parameters.properties : {};
  if (Object.hasOwn(properties, QUERY_ARGUMENT)) return undefined;
  return { ...parameters, properties: { ...properties, [QUERY_ARGUMENT]: QUERY_SCHEMA } };
}

/** Separates the query in a model's `input` from the arguments of `tool`. */
export function splitQuery(tool: { isQueryable?: boolean }, input: Json): { input: Json; query?: Json } {
  if (!tool.isQueryable || !isObject(input)) return { input };
  const { [QUERY_ARGUMENT]: query, ...toolInput } = input;
  // Some models set every parameter, so null or an empty string is treated as absent.
  return { input: toolInput, query: query === null || query === '' ? undefined : query };
}
