import { isDeepStrictEqual } from 'node:util';
import { listAlternatives } from '../../core/json-schema/alternatives.ts';
import { conformValue } from '../../core/json-schema/conform.ts';
import { hasType, memoizeBySchema, toObject } from '../../core/json-schema/keywords.ts';
import { normalizeSchema } from '../../core/json-schema/normalize.ts';
import { listSchemaViolations } from '../../core/json-schema/validate.ts';
import { BACKSLASH_HINT, tryParseLooseJson } from '../../core/messages/loose-json.ts';
import { findUnescapedPathError } from '../../core/messages/windows-paths.ts';
import { MAX_DEPTH } from '../../core/util/depth.ts';
import { isObject, type Json, type JsonSchema, tryParseJson } from '../../core/util/json.ts';
import { findJsonSpans } from './extract.ts';

export type StructuredAnswer = { output: Json } | { errors: string[] };

const MAX_REPLY_CHARS = 2_000_000;
const MAX_CANDIDATES = 50;
const MAX_ENVELOPE_DEPTH = 2;
const COMMON_ENVELOPE_KEY_PATTERN = /^(output|answer|result|response)$/i;

const rejectAnswer = (error: string): StructuredAnswer => ({ errors: [error] });

/** Returns the single value in `reply` that is valid against `schema`, or the `errors` to send to the model. */
export function parseAnswer(reply: string, schema: JsonSchema): StructuredAnswer {
  if (reply.length > MAX_REPLY_CHARS) return rejectAnswer(`The answer is longer than ${MAX_REPLY_CHARS} characters.`);
  const text = removeCodeFence(reply.trim());
  if (!text) return rejectAnswer('The answer is empty.');
  const { types } = getSchemaShape(schema);
  const scalar = /^[{[]/.test(text) ? undefined : tryParseJson(text);
  if (scalar !== undefined) {
    const answer = validateParsedJson(scalar, schema);
    return 'errors' in answer && typeof scalar !== 'string' && types.includes('string')
      ? validateAnswer(text, schema)
      : answer;
  }
  if (!types.includes('string')) return parseStructuredAnswer(text, schema);
  // If the schema allows a string, JSON inside the text is part of that string.
  const parsedText = tryParseJson(text);
  const isIntendedAsJson = types.includes(text[0] === '{' ? 'object' : 'array') && /^[{[]/.test(text);
  const isWrapped = COMMON_ENVELOPE_KEY_PATTERN.test(getSingleEntry(parsedText)?.[0] ?? '');
  return isIntendedAsJson || isWrapped ? parseStructuredAnswer(text, schema) : validateAnswer(text, schema);
}

function removeCodeFence(text: string): string {
  const content = /^```(?:[\w-]*[ \t]*\r?\n|json)?(.*)```$/is.exec(text)?.[1];
  return content === undefined || content.includes('\n```') ? text : content.trim();
}

function parseStructuredAnswer(text: string, schema: JsonSchema): StructuredAnswer {
  const spans = findJsonSpans(text).sort((a, b) => b.text.length - a.text.length);
  const candidates = new Set(spans.filter((span) => span.isRepairable).map((span) => span.text));
  if (candidates.size > MAX_CANDIDATES)
    return rejectAnswer('The answer contains too many JSON values. Return exactly one.');
  const answers = new Map<string, StructuredAnswer>();
  for (const candidate of candidates) {
    const value = tryParseLooseJson(candidate);
    if (value !== undefined) answers.set(candidate, validateParsedJson(value, schema));
  }
  const [validAnswer, ...otherAnswers] = [...answers.values()].filter((answer) => 'output' in answer);
  if (otherAnswers.some((otherAnswer) => !isDeepStrictEqual(otherAnswer, validAnswer))) {
    return rejectAnswer('The answer contains several different JSON values that match the schema. Return exactly one.');
  }
  if (validAnswer) return validAnswer;
  // The longest span is the most likely to be the intended answer.
  const [longestSpan] = spans;
  if (!longestSpan) return rejectAnswer('The answer contains no JSON.');
  if (longestSpan.isTooDeep) return rejectAnswer(`The answer is nested more than ${MAX_DEPTH} levels deep.`);
  const hint = longestSpan.text.includes('\\') ? ` ${BACKSLASH_HINT}` : '';
  return answers.get(longestSpan.text) ?? rejectAnswer(`The answer is not complete, well-formed JSON.${hint}`);
}

/** Also rejects Windows paths that JSON escape sequences have corrupted. Plain text has no escape sequences. */
function validateParsedJson(value: Json, schema: JsonSchema): StructuredAnswer {
  const answer = validateAnswer(value, schema);
  const pathError = 'output' in answer && findUnescapedPathError(answer.output);
  return pathError ? rejectAnswer(pathError) : answer;
}

/** Validates `rawValue` and, if that fails, the value inside its single-key envelope. */
function validateAnswer(rawValue: Json, schema: JsonSchema, envelopeDepth = 0): StructuredAnswer {
  const value = conformValue(schema, rawValue);
  const { types, propertyNames } = getSchemaShape(schema);
  const errors = listSchemaViolations(schema, value);
  // A schema with `properties` and no `type` accepts any array, although an array cannot be the answer.
  if (errors.length === 0 && !types.some((type) => type === undefined || hasType(value, type))) {
    errors.push(`(root): must be ${[...new Set(types)].join(' or ')}`);
  }
  // A small model may copy the schema from its prompt, which is valid against itself if it requires no property.
  if (errors.length === 0 && isSchemaCopy(value, schema))
    errors.push('(root): is the schema, not a value that matches it');
  const outerAnswer = errors.length > 0 ? { errors } : { output: value };
  const [key = '', content] = getSingleEntry(value) ?? [];
  if (content === undefined || envelopeDepth === MAX_ENVELOPE_DEPTH || /^errors?$/i.test(key)) return outerAnswer;
  // If `key` is a schema property, unwrap it only if the outer value is invalid and is `{ key: { key: value } }`.
  if (propertyNames.has(key)) {
    if ('output' in outerAnswer || !Object.hasOwn(toObject(content), key)) return outerAnswer;
    if (Object.keys(toObject(content)).length > 1) return outerAnswer;
  }
  const innerAnswer = validateAnswer(content, schema, envelopeDepth + 1);
  if ('errors' in outerAnswer)
    return 'output' in innerAnswer || (COMMON_ENVELOPE_KEY_PATTERN.test(key) && !propertyNames.has(key))
      ? innerAnswer
      : outerAnswer;
  // If every property is optional, the envelope itself is valid, but accepting it would discard the nested properties.
  const hasWrappedProperties =
    'errors' in innerAnswer || Object.keys(toObject(innerAnswer.output)).some((name) => propertyNames.has(name));
  return COMMON_ENVELOPE_KEY_PATTERN.test(key) && propertyNames.size > 0 && isObject(content) && hasWrappedProperties
    ? innerAnswer
    : outerAnswer;
}

function isSchemaCopy(value: Json, schema: JsonSchema): boolean {
  const { properties } = toObject(value);
  return isObject(properties) && isDeepStrictEqual(properties, normalizeSchema(schema).schema.properties);
}

function getSingleEntry(value: Json | undefined): [string, Json] | undefined {
  const entries = Object.entries(toObject(value));
  return entries.length === 1 ? entries[0] : undefined;
}

/** Returns the types that an answer may have (undefined for any), and the names of its properties. */
const getSchemaShape = memoizeBySchema((schema): { types: (Json | undefined)[]; propertyNames: Set<string> } => {
  const root = normalizeSchema(schema).schema;
  const alternatives = listAlternatives(root, root).map((alternative) => alternative.schema);
  return {
    types: alternatives.map(({ type }) => type),
    propertyNames: new Set(alternatives.flatMap(({ properties }) => Object.keys(toObject(properties)))),
  };
});
