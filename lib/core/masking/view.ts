import { isObject, type Json, stringifyJson, toText } from '../util/json.ts';
import { decodeEscapes } from './escapes.ts';
import { type Mask, REDACTED } from './masks.ts';
import { mapChildren } from './walk.ts';

const MASK_PATTERN = /\[(?:redacted|secret)\]/;

/**
 * Returns the display form of `unmaskedValue`. `renderedValue` is the same template's result for the masked data.
 * An expression may return an unrelated value for a mask, so a part of `renderedValue` is used only if it equals
 * `unmaskedValue` except for its masks.
 */
export function buildMaskedView(unmaskedValue: Json, renderedValue: Json | undefined): Json {
  if (unmaskedValue === renderedValue) return unmaskedValue;
  if (
    (isObject(unmaskedValue) && isObject(renderedValue)) ||
    (Array.isArray(unmaskedValue) && Array.isArray(renderedValue))
  )
    return mapChildren(unmaskedValue, (child, key) =>
      buildMaskedView(child, (renderedValue as Record<string, Json>)[key]),
    );
  return typeof renderedValue === 'string' && matchesExceptMasks(toText(unmaskedValue), renderedValue)
    ? renderedValue
    : REDACTED;
}

/** Returns the first of `masks` that occurs in a string of `value`, escaped or unescaped. */
export function findMask(value: Json, masks: Mask[]): Mask | undefined {
  for (const { text } of decodeEscapes(stringifyJson(value))) {
    const mask = masks.find((candidate) => text.includes(candidate));
    if (mask) return mask;
  }
  return undefined;
}

function matchesExceptMasks(unmaskedText: string, maskedText: string): boolean {
  // In JSON text, the mask of a number or an object is enclosed in quotes.
  const [firstPart = '', ...laterParts] = maskedText.split(new RegExp(`"?${MASK_PATTERN.source}"?`, 'i'));
  const lastPart = laterParts.pop();
  if (lastPart === undefined || !unmaskedText.startsWith(firstPart) || !unmaskedText.endsWith(lastPart)) return false;
  let index = firstPart.length;
  for (const part of laterParts) {
    index = unmaskedText.indexOf(part, index);
    if (index < 0) return false;
    index += part.length;
  }
  return index <= unmaskedText.length - lastPart.length;
}
