import { createRefResolver, type RefResolver } from '../../core/json-schema/resolver.ts';
import { StepagentError } from '../../core/util/errors.ts';
import { isObject, type Json, type JsonObject } from '../../core/util/json.ts';

const HTTP_METHODS = ['get', 'head', 'options', 'post', 'put', 'patch', 'delete'];

/** An error in the OpenAPI file that prevents one operation from being compiled. */
export class SpecError extends StepagentError {
  override readonly name = 'SpecError';
  readonly code = 'invalid_openapi';
}

export interface OpenApiOperation {
  id?: string;
  method: string;
  path: string;
  details: JsonObject;
  /** The Path Item Object, which the operations of one path share. */
  pathItem: JsonObject;
}

export const toObjectOrEmpty = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
export const toArrayOrEmpty = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

/** Resolvers are cached, since creating one traverses every definition in the file. */
const resolvers = new WeakMap<JsonObject, RefResolver>();

function findRefTarget(spec: JsonObject, ref: string): Json | undefined {
  const resolver = resolvers.get(spec) ?? createRefResolver(spec);
  resolvers.set(spec, resolver);
  return resolver(ref, spec);
}

export function getRefTarget(spec: JsonObject, ref: string): Json {
  const target = findRefTarget(spec, ref);
  if (target !== undefined) return target;
  throw new SpecError(`${ref} ${ref.startsWith('#') ? 'cannot be resolved' : 'is in another file'}`);
}

/** Follows a chain of `$ref`s. The sibling keys of a `$ref` override those of its target. */
export function resolveRefs(spec: JsonObject, value: Json | undefined): JsonObject {
  let node = toObjectOrEmpty(value);
  const visitedRefs = new Set<string>();
  while (typeof node.$ref === 'string') {
    const { $ref: ref, ...siblings } = node;
    if (visitedRefs.has(ref)) throw new SpecError(`${ref} is a circular reference`);
    visitedRefs.add(ref);
    node = { ...toObjectOrEmpty(getRefTarget(spec, ref)), ...siblings };
  }
  return node;
}

export function listOperations(spec: JsonObject): OpenApiOperation[] {
  return Object.entries(toObjectOrEmpty(spec.paths)).flatMap(([path, value]) => {
    const item = toObjectOrEmpty(value);
    const pathItem = {
      ...toObjectOrEmpty(typeof item.$ref === 'string' ? findRefTarget(spec, item.$ref) : undefined),
      ...item,
    };
    return HTTP_METHODS.flatMap((method) => {
      const details = pathItem[method];
      if (!isObject(details)) return [];
      const id = typeof details.operationId === 'string' ? details.operationId : undefined;
      return [{ id, method: method.toUpperCase(), path, details, pathItem }];
    });
  });
}

export function formatRoute({ method, path }: OpenApiOperation): string {
  return `${method} ${path}`;
}

/** Returns the base URL for an operation's path, or undefined if `spec` declares no host. */
export function findServerUrl(spec: JsonObject, { details, pathItem }: OpenApiOperation): string | undefined {
  if (typeof spec.host === 'string') {
    const schemes = toArrayOrEmpty(details.schemes ?? spec.schemes);
    const scheme = schemes.includes('http') && !schemes.includes('https') ? 'http' : 'https';
    return `${scheme}://${spec.host}${spec.basePath ?? ''}`;
  }
  const [firstServer] = [details, pathItem, spec].flatMap(({ servers }) => toArrayOrEmpty(servers));
  const { url = '', variables } = toObjectOrEmpty(firstServer);
  const serverUrl = String(url)
    .replace(/\{([^{}]+)\}/g, (placeholder, name) =>
      String(toObjectOrEmpty(toObjectOrEmpty(variables)[name]).default ?? placeholder),
    )
    .replace(/^\/\//, 'https://');
  return /^https?:\/\/[^{}]+$/i.test(serverUrl) ? serverUrl : undefined;
}

/**
 * Removes markup and truncates to `maxChars`, at a sentence end if possible, since every model call is billed for it.
 */
export function shortenDescription(description: Json | undefined, maxChars: number): string | undefined {
  if (typeof description !== 'string') return undefined;
  const text = description
    .slice(0, maxChars * 4)
    .replace(/\[([^\]]*)\]\([^)]*\)/g, '$1')
    .replace(/<\/?(a|b|br|code|em|i|li|p|strong|ul)\b[^>]*>|\*\*/g, ' ')
    .replace(/\s+/g, ' ')
    .trim();
  if (text.length <= maxChars) return text || undefined;
  const truncatedText = text.slice(0, maxChars);
  const end = truncatedText.lastIndexOf('. ');
  return end > maxChars / 2 ? truncatedText.slice(0, end + 1) : `${truncatedText.replace(/ \S*$/, '')}…`;
}
