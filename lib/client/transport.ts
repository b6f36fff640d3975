import { type ApiRoute, getPermissionPrefix, type Permission, ROUTES, type RouteId } from '../api/contract/routes.ts';
import { parseJson, stringifyBigints } from '../core/util/json.ts';
import { type ApiError, readApiError } from './error.ts';
import type { ApiRequest, AwsOptions, Signer } from './sign.ts';

export interface ClientOptions {
  /** The API's base URL, including its stage. */
  url: string;
  /** A JWT or a local server's token, or a function that returns one and is called for each request. */
  token?: string | (() => string | Promise<string>);
  /** Signs requests for an API with IAM auth. */
  aws?: AwsOptions;
  fetch?: (url: string, init: RequestInit) => Response | Promise<Response>;
  /**
   * The type of a response integer above 2^53. A `bigint` is distinct from a string, but `JSON.stringify` throws on it.
   * @default 'string'
   */
  largeIntegers?: 'string' | 'bigint';
}

export interface RequestParts {
  /** The values of the route's path parameters, in order. */
  path?: string[];
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal;
}

export class Transport {
  readonly #options: ClientOptions;
  #signer?: Promise<Signer>;
  /** Permissions that IAM denied to credentials that succeeded with another permission. */
  readonly #deniedPermissions = new Set<Permission>();

  constructor(options: ClientOptions) {
    if (options.token && options.aws) throw new Error('Set only one of the client options "token" and "aws".');
    this.#options = { ...options, url: options.url.replace(/\/$/, '') };
  }

  /** Parses the JSON of a response or an event. */
  parseBody<Body>(json: string): Body {
    const body = parseJson<Body>(json);
    return this.#options.largeIntegers === 'bigint' ? body : stringifyBigints(body);
  }

  /** Throws an {@link ApiError} unless the response status is 2xx. */
  async sendRequest(routeId: RouteId, parts: RequestParts): Promise<Response> {
    const route: ApiRoute = ROUTES[routeId];
    const { url, token, aws } = this.#options;
    const request = {
      method: route.method,
      headers: { accept: 'application/json', ...parts.headers },
      body: parts.body,
    };
    const target = buildRequestTarget(route, parts);
    if (route.permissions.length === 0) return this.fetch(url + target, request, parts.signal);
    if (aws) return this.#sendSignedRequest(aws, route, target, request, parts.signal);
    const bearerToken = typeof token === 'function' ? await token() : token;
    const headers = { ...request.headers, ...(bearerToken && { authorization: `Bearer ${bearerToken}` }) };
    return this.fetch(url + target, { ...request, headers }, parts.signal);
  }

  /** Sends `request` without adding credentials. */
  async fetch(url: string, request: ApiRequest, signal?: AbortSignal): Promise<Response> {
    const response = await (this.#options.fetch ?? fetch)(url, { ...request, signal } as RequestInit);
    if (!response.ok) throw await readApiError(response);
    return response;
  }

  /** An IAM request uses one permission, so try each in turn. That is safe: a 403 or 404 has no side effects. */
  async #sendSignedRequest(
    aws: AwsOptions,
    { permissions }: ApiRoute,
    target: string,
    request: ApiRequest,
    signal?: AbortSignal,
  ): Promise<Response> {
    this.#signer ??= import('./sign.ts').then(({ createAwsSigner }) => createAwsSigner(aws));
    const signRequest = await this.#signer;
    const candidatePermissions = permissions.filter((permission) => !this.#deniedPermissions.has(permission));
    const rejections = new Map<Permission, ApiError>();
    for (const permission of candidatePermissions.length > 0 ? candidatePermissions : permissions) {
      const url = new URL(this.#options.url + getPermissionPrefix(permission) + target);
      try {
        const response = await this.fetch(url.href, { ...request, headers: await signRequest(url, request) }, signal);
        for (const [rejectedPermission, { status }] of rejections)
          if (status === 403) this.#deniedPermissions.add(rejectedPermission);
        return response;
      } catch (error) {
        if (![403, 404].includes((error as ApiError).status)) throw error;
        rejections.set(permission, error as ApiError);
      }
    }
    const errors = [...rejections.values()];
    throw errors.find(({ status }) => status === 404) ?? errors.at(-1);
  }
}

function buildRequestTarget(route: ApiRoute, { path = [], query = {} }: RequestParts): string {
  const values = [...path];
  const search = Object.entries(query)
    .flatMap(([name, value]) => (value === undefined ? [] : [`${name}=${encodeURIComponent(value)}`]))
    .join('&');
  return route.path.replace(/\{\w+\}/g, () => encodeURIComponent(values.shift() ?? '')) + (search && `?${search}`);
}
