import type { SecretRef } from '../../core/manifest/requirements.ts';
import type { Reference } from '../../core/manifest/template.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import type { HttpAuth } from '../network/auth.ts';

/** The OpenAPI serialization style of a list or object. By default, a list repeats its name and an object is JSON. */
export interface SerializationStyle {
  name: string;
  explode?: boolean;
}

/** A placeholder for an argument. `style` and `label` are set for the path parameters of an OpenAPI operation. */
export interface Placeholder {
  argument: string;
  style?: SerializationStyle;
  label?: string;
}

export type PatternPart = string | Reference | Placeholder;

/** A JSON value with placeholders and references. A `text` with only one such part preserves the type of its value. */
export type ValuePattern =
  | { literal: Json }
  | { text: PatternPart[] }
  | { list: ValuePattern[] }
  | { object: Record<string, ValuePattern> }
  | SecretRef;

export interface RequestField {
  name: string;
  value: ValuePattern;
  style?: SerializationStyle;
}

export interface BodyTemplate {
  mediaType: string;
  value: ValuePattern;
  /** The styles of a form's fields, by field name. */
  styles?: Record<string, SerializationStyle>;
  /** The fields of a multipart form that are sent as files. */
  files?: string[];
}

export interface UrlTemplate {
  /** The origin, or a secret that contains the full URL. */
  base: string | SecretRef;
  /** The segments of the path. Their literal text, like that of `search`, is already encoded. */
  path: PatternPart[][];
  /** The `name=value` pairs of the URL's query string. */
  search: PatternPart[][];
}

/** A request template. An argument that has no placeholder is not sent. */
export interface HttpConfig extends UrlTemplate {
  method: string;
  query: RequestField[];
  headers: RequestField[];
  cookies?: RequestField[];
  body?: BodyTemplate;
  /** The default values of headers in an OpenAPI file. These headers are not exposed as arguments. */
  defaults?: JsonObject;
  auth?: HttpAuth;
  select?: string;
  allowPrivate?: boolean;
  followRedirects?: boolean;
  writes: boolean;
}

export function getBodyEncoding(mediaType: string): 'json' | 'form' | 'multipart' | 'text' {
  if (/json/i.test(mediaType) && !/ndjson|jsonl/i.test(mediaType)) return 'json';
  if (/^application\/x-www-form-urlencoded/i.test(mediaType)) return 'form';
  return /^multipart\/form-data/i.test(mediaType) ? 'multipart' : 'text';
}

export function isPlaceholder(part: PatternPart): part is Placeholder {
  return typeof part === 'object' && 'argument' in part;
}

/** Creates a pattern that consists of one placeholder for `argument`. */
export function createArgumentPattern(argument: string): ValuePattern {
  return { text: [{ argument }] };
}
