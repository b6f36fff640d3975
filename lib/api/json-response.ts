import { stringifyJson } from '../core/util/json.ts';

/** Replaces `Response.json`, which throws on a `bigint`. */
export function createJsonResponse(body: unknown, status = 200, headers: Record<string, string> = {}): Response {
  return new Response(stringifyJson(body), { status, headers: { 'content-type': 'application/json', ...headers } });
}
