import type { ErrorObject } from 'ajv';
import { type Json, stringifyJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import { getJsonType, toList, toObject } from './keywords.ts';

const MAX_LINES = 10;
const MAX_PATH_CHARS = 100;
const MAX_TEXT_CHARS = 300;

/** Formats `errors` as at most `MAX_LINES` short lines. No line quotes a value, which may be large or secret. */
export function formatValidationErrors(errors: ErrorObject[]): string[] {
  const lines = new Set<string>();
  // `if` and `propertyNames` errors only summarize the preceding errors.
  for (const error of errors.filter(({ keyword }) => keyword !== 'if' && keyword !== 'propertyNames')) {
    if (lines.size === MAX_LINES) return [...lines, 'There are more errors.'];
    const [text, property = error.propertyName] = describeError(error);
    const keys = error.instancePath.split('/').slice(1);
    const path = keys.map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~')).concat(property ?? []);
    const messagePrefix = error.propertyName === undefined ? '' : 'its name ';
    lines.add(
      `${truncateText(formatInstancePath(path), MAX_PATH_CHARS)}: ${messagePrefix}${truncateText(text, MAX_TEXT_CHARS)}`,
    );
  }
  return [...lines];
}

function describeError({
  keyword,
  params,
  message,
  data,
  parentSchema,
}: ErrorObject): [text: string, property?: string] {
  switch (keyword) {
    case 'required':
      return ['is required', params.missingProperty];
    case 'additionalProperties': {
      const names = Object.keys(toObject(parentSchema?.properties));
      const hint = names.length > 0 ? `; the properties are ${names.join(', ')}` : '';
      return [`is not allowed${hint}`, params.additionalProperty];
    }
    case 'unevaluatedProperties':
      return ['is not allowed', params.unevaluatedProperty];
    case 'false schema':
      return ['is not allowed'];
    case 'type':
      return [`must be ${toList(params.type).join(' or ')}, not ${getJsonType(data as Json)}`];
    case 'enum':
      return [`must be one of ${stringifyJson(params.allowedValues).slice(1, -1)}`];
    case 'const':
      return [`must be ${stringifyJson(params.allowedValue)}`];
    case 'not':
      return [`must not match ${stringifyJson(parentSchema?.not)}`];
    case 'anyOf':
    case 'oneOf':
      return params.passingSchemas
        ? ['matches several alternatives, and must match exactly one']
        : ['matches none of its alternatives; it must match at least one of those above'];
    default:
      return [message ?? `fails ${keyword}`];
  }
}

function formatInstancePath(keys: string[]): string {
  const segments = keys.map((key) => {
    if (/^\d+$/.test(key)) return `[${key}]`;
    return /^[\w$-]+$/.test(key) ? `.${key}` : `[${stringifyJson(key)}]`;
  });
  return segments.join('').replace(/^\./, '') || '(root)';
}
