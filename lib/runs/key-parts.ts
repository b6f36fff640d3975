import type { Reference, Template, TemplateScope, TextTemplate } from '../core/manifest/template.ts';
import { findValue } from '../core/templates/render.ts';
import { isNumeric, type Json } from '../core/util/json.ts';

/** Different values are masked to the same text, so a masked value cannot identify an owner. */
const MASK_PATTERN = /\[(redacted|secret)\b/;

/** Returns undefined unless `value` is a number, or a string that is neither blank nor masked. */
export function toKeyPart(value: Json | undefined): string | undefined {
  if (isNumeric(value)) return String(value);
  return typeof value === 'string' && value.trim() && !MASK_PATTERN.test(value) ? value : undefined;
}

export function findKeyPart(reference: Reference, scope: TemplateScope): string | undefined {
  return toKeyPart(findValue(reference, scope));
}

/**
 * Renders `template` so that different values never produce the same key. Returns undefined if a reference has no key
 * part. `isDelimited` selects the references whose values must be escaped and delimited.
 */
export function renderKey(
  template: TextTemplate,
  scope: TemplateScope,
  isDelimited: (reference: Reference) => boolean = () => true,
): string | undefined {
  const parts = template.filter((part) => part !== '');
  const lastIndex = parts.findLastIndex((part) => typeof part !== 'string' && isDelimited(part));
  const texts = parts.map((part, index) => {
    if (typeof part === 'string') return part;
    const value = findKeyPart(part, scope);
    return value && index < lastIndex && isDelimited(part) ? delimitValue(value, parts[index + 1]) : value;
  });
  return texts.includes(undefined) ? undefined : texts.join('');
}

/** Returns the parts of a `template` that was compiled from a string. */
export function toTextTemplate(template: Template): TextTemplate {
  if ('text' in template) return template.text;
  return 'literal' in template ? [String(template.literal)] : [];
}

/** Percent-encodes the separator within `value`. If `nextPart` does not start with a separator, appends a slash. */
function delimitValue(value: string, nextPart: TextTemplate[number] | undefined): string {
  const separator = typeof nextPart === 'string' ? nextPart.match(/^[^\w%]|^_/u)?.[0] : undefined;
  const encodedSeparator = Buffer.from(separator ?? '/')
    .toString('hex')
    .toUpperCase()
    .replace(/../g, '%$&');
  const escapedValue = value.replaceAll('%', '%25').replaceAll(separator ?? '/', encodedSeparator);
  return separator ? escapedValue : `${escapedValue}/`;
}
