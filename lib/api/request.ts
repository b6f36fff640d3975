import type { Context } from 'hono';
import type { Static, TObject, TSchema } from 'typebox';
import { listSchemaViolations } from '../core/json-schema/validate.ts';
import { MAX_DEPTH } from '../core/util/depth.ts';
import type { Json, JsonSchema } from '../core/util/json.ts';
import { parseJson } from '../core/util/json.ts';
import { readLimitedBytes } from '../core/util/limit-bytes.ts';
import { MAX_BODY_BYTES } from './contract/limits.ts';
import { HttpError } from './http-error.ts';

export function getPathParameter(honoContext: Context, name: string): string {
  return honoContext.req.param(name) as string;
}

export function readQuery<S extends TObject>(honoContext: Context, schema: S): Static<S> {
  const entries = [...new URL(honoContext.req.url).searchParams].flatMap(([name, text]): [string, Json][] => {
    const { type, minLength } = (schema.properties[name] ?? {}) as JsonSchema;
    // An empty boolean fails validation: treating `?dryRun` as absent would start a non-dry run.
    if (type === 'boolean') return [[name, text === 'true' || (text === 'false' ? false : text)]];
    // An empty `?tenant=` fails validation too: treating it as absent would select every tenant.
    if (text === '' && !minLength) return [];
    return [[name, (type === 'number' || type === 'integer') && Number.isFinite(Number(text)) ? Number(text) : text]];
  });
  return validateRequestPart(schema, Object.fromEntries(entries), 'query');
}

export async function readBody<S extends TSchema>(honoContext: Context, schema: S): Promise<Static<S>> {
  const bytes = await readBytes(honoContext);
  return validateRequestPart(schema, bytes.length > 0 ? parseBody(bytes) : {}, 'body');
}

export async function readBytes(
  { req }: Context,
  maxBytes = MAX_BODY_BYTES,
  suggestion = 'Upload large data with POST /files, and attach it.',
): Promise<Buffer> {
  const createError = (): Error => new HttpError(413, `The body exceeds the limit of ${maxBytes} bytes. ${suggestion}`);
  if (Number(req.header('content-length')) > maxBytes) throw createError();
  // Cancelling the stream would close the connection before the 413 response is sent.
  return readLimitedBytes(req.raw.body?.values({ preventCancel: true }) ?? [], maxBytes, createError);
}

export function parseBody(bytes: Uint8Array): Json {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    checkDepth(text);
    return parseJson(text);
  } catch (error) {
    throw error instanceof HttpError
      ? error
      : new HttpError(400, `The body is not JSON in UTF-8: ${(error as Error).message}`);
  }
}

function checkDepth(text: string): void {
  let depth = 0;
  let isInString = false;
  for (const [token] of text.matchAll(/\\.|["[\]{}]/g)) {
    if (token === '"') isInString = !isInString;
    else if (!isInString) depth += '[{'.includes(token) ? 1 : -1;
    if (depth > MAX_DEPTH)
      throw new HttpError(400, `The body is nested more than ${MAX_DEPTH} levels deep. Flatten it.`);
  }
}

function validateRequestPart<S extends TSchema>(schema: S, value: Json, partName: string): Static<S> {
  const violationMessages = listSchemaViolations(schema as TSchema as JsonSchema, value);
  if (violationMessages.length > 0)
    throw new HttpError(400, `The ${partName} is not valid: ${violationMessages.join('; ')}`);
  return value as Static<S>;
}
