import { Readable } from 'node:stream';
import { isNumeric, isObject, type Json, parseJson } from '../../core/util/json.ts';
import { readLimitedBytes } from '../../core/util/limit-bytes.ts';
import { ToolError } from '../tool-runner.ts';
import { isNumericValue } from './long-integers.ts';
import type { BlobEncoding } from './protocol.ts';
import { resolveShape, type SdkShape } from './shapes.ts';

/** Slightly below Lambda's response limit, which also counts the envelope around the result. */
export const MAX_RESPONSE_BYTES = 6_000_000;

const TIMESTAMP_PATTERN = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d))?$/i;
const BASE64_PATTERN = /^[A-Za-z0-9+/]*={0,2}$/;
const MAX_LISTED_NAMES = 120;

/**
 * Converts `value` to SDK input, and throws for an unknown member or a wrong type. The SDK would silently drop such a
 * member, and a call without its filter affects more resources than intended.
 */
export function toSdkValue(value: Json, shape: SdkShape, encoding: BlobEncoding, path = ''): unknown {
  const throwTypeMismatch = (expectedType: string): never => {
    throw new ToolError(`${path} must be ${expectedType}.`);
  };
  const convertChild = (item: Json, itemShape: SdkShape, key: string | number): unknown =>
    toSdkValue(item, itemShape, encoding, path ? `${path}.${key}` : String(key));
  if (value === null) return null;

  switch (shape.kind) {
    case 'document':
      return value;
    case 'string':
      return typeof value === 'string' || typeof value === 'bigint' ? String(value) : throwTypeMismatch('a string');
    case 'number':
      return isNumeric(value) ? value : throwTypeMismatch('a number');
    case 'boolean':
      return typeof value === 'boolean' ? value : throwTypeMismatch('a boolean');
    case 'timestamp':
      return isTimestamp(value)
        ? new Date(value)
        : throwTypeMismatch('a time with its zone, such as 2025-01-31T09:00:00Z');
    case 'blob':
      if (typeof value !== 'string') return throwTypeMismatch('a string');
      return encoding === 'utf8' || isBase64(value) ? Buffer.from(value, encoding) : throwTypeMismatch('base64');
    case 'list':
      return Array.isArray(value)
        ? value.map((item, index) => convertChild(item, resolveShape(shape.item), index))
        : throwTypeMismatch('a list');
    default: {
      if (!isObject(value)) return throwTypeMismatch('an object');
      const entries = Object.entries(value).map(([key, item]) => [
        key,
        convertChild(item, getMemberShape(shape, key, path), key),
      ]);
      return Object.fromEntries(entries);
    }
  }
}

function getMemberShape(
  shape: Extract<SdkShape, { kind: 'list' | 'map' | 'structure' }>,
  key: string,
  path: string,
): SdkShape {
  if (shape.kind !== 'structure') return resolveShape(shape.item);
  const member = shape.members.get(key);
  if (member) return resolveShape(member.shape);
  const memberNames = [...shape.members.keys()].slice(0, MAX_LISTED_NAMES).join(', ');
  throw new ToolError(`${path || 'The request'} has no member "${key}". It has: ${memberNames}.`);
}

function isTimestamp(value: Json): value is string {
  if (typeof value !== 'string' || !TIMESTAMP_PATTERN.test(value) || Number.isNaN(Date.parse(value))) return false;
  // `Date` would roll February 30 over into March.
  const day = value.slice(0, 10);
  return new Date(day).toISOString().startsWith(day);
}

function isBase64(value: string): boolean {
  return value.length % 4 === 0 && BASE64_PATTERN.test(value);
}

/** Converts the SDK's `output` to JSON. */
export async function convertSdkOutput(output: Record<string, unknown>, encoding: BlobEncoding): Promise<Json> {
  const { $metadata, ...members } = output;
  for (const [name, value] of Object.entries(members)) {
    if (value instanceof Readable) members[name] = await readBody(value);
  }
  return parseJson(
    JSON.stringify(members, function (this: Record<string, unknown>, key, value) {
      const originalValue = this[key];
      if (originalValue instanceof Uint8Array) return Buffer.from(originalValue).toString(encoding);
      if (isNumericValue(originalValue)) return JSON.rawJSON(originalValue.string);
      return typeof value === 'bigint' ? JSON.rawJSON(String(value)) : value;
    }),
  );
}

async function readBody(body: Readable): Promise<Uint8Array> {
  // A Buffer is avoided, since its `toJSON` would create an array of every byte.
  return new Uint8Array(await readLimitedBytes(body, MAX_RESPONSE_BYTES, createSizeLimitError));
}

/** Returns a plain Error and not a ToolError, since the call itself succeeded. */
export function createSizeLimitError(): Error {
  return new Error(
    'The call succeeded, but its result exceeds the limit of 6 MB. Narrow the request with a filter or range.',
  );
}
