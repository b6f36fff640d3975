import { getEntityName, listEntityCandidates, refangText } from '../../core/alerts/entities.ts';
import { type Alert, ENTITY_TYPES, type Entities } from '../../core/manifest/trigger.ts';
import { applyEdits, type TextEdit } from '../../core/masking/edits.ts';
import { MIN_DISTINCTIVE_LENGTH, MIN_VALUE_LENGTH } from '../../core/masking/encoded-variants.ts';
import { MASKS, type Mask, REDACTED } from '../../core/masking/masks.ts';
import { listScalars } from '../../core/masking/walk.ts';
import type { Json } from '../../core/util/json.ts';

const WORD_CHARACTER_PATTERN = /[\p{L}\p{N}]/u;

/** The field names and values that `redact` masked in a request. */
export interface RequestMasking {
  /** In lower case. */
  fieldNames: string[];
  /** The values that must not occur anywhere. */
  namedValues: string[];
  /** Every masked value. One that is not in `namedValues` may still occur in `maskedInput`, and is then not secret. */
  allValues: string[];
  maskedInput: Json;
}

/**
 * Masks `title`, and removes each entity that derives from a masked value. A `Masker` cannot do this, because it finds
 * only a value's exact text, and these fields contain values that are normalized, extracted or truncated.
 */
export function maskTitleAndEntities(
  { title, entities }: Pick<Alert, 'title' | 'entities'>,
  { fieldNames, namedValues, allValues, maskedInput }: RequestMasking,
): Pick<Alert, 'title' | 'entities'> {
  let visibleText: string | undefined;
  const isVisible = (text: string): boolean => {
    visibleText ??= toComparableText(listScalars(maskedInput).join(' '));
    return visibleText.includes(text);
  };
  // Normalizing is the main cost, and a masked list of objects repeats most of its values.
  const listForms = (values: Set<string>): Set<string> => new Set(values.values().flatMap(listValueForms));
  const namedForms = listForms(new Set(namedValues));
  const forms = [...namedForms.union(listForms(new Set(allValues).difference(new Set(namedValues))))];
  const findEdits = (text: string): TextEdit[] => {
    const lowerCaseText = toLowerCase(text);
    return forms.flatMap((form) => {
      const edits = findFormEdits(lowerCaseText, form);
      return edits.length > 0 && (namedForms.has(form) || !isVisible(form)) ? edits : [];
    });
  };
  const maskedValuesText = toComparableText(allValues.join(' '));
  const isPartOfMaskedValue = (text: string): boolean => maskedValuesText.includes(text) && !isVisible(text);

  const maskEntities = (type: keyof Entities): string[] =>
    fieldNames.includes('entities') || fieldNames.includes(type.toLowerCase())
      ? []
      : entities[type].filter(
          (entity) => findEdits(entity).length === 0 && !isPartOfMaskedValue(getEntityName(entity).toLowerCase()),
        );
  const isTitleMasked = title && (fieldNames.includes('title') || isPartOfMaskedValue(toComparableText(title)));
  return {
    title: isTitleMasked ? REDACTED : title && applyEdits(title, findEdits(title)),
    entities: Object.fromEntries(ENTITY_TYPES.map((type) => [type, maskEntities(type)])) as Entities,
  };
}

function toComparableText(text: string): string {
  return refangText(collapseText(text));
}

function collapseText(text: string): string {
  return toLowerCase(text.replace(/[\s\p{Cc}]+/gu, ' ').trim());
}

/** Preserves the indexes of `text`: the standard lower case of `İ` has two characters. */
function toLowerCase(text: string): string {
  return text.replaceAll('İ', 'i').toLowerCase();
}

/** Omits a single character and a short number, which occur by chance in most addresses. */
function listValueForms(value: string): string[] {
  if (MASKS.includes(value as Mask)) return [];
  return [value, ...listEntityCandidates(value).flatMap((entity) => [entity, getEntityName(entity)])]
    .map(collapseText)
    .filter((form) => form.length >= MIN_VALUE_LENGTH || (form.length > 1 && /\p{L}/u.test(form)));
}

/** Finds `form` in lower-case `text`, and its prefix if `text` is truncated. A short form must be a whole word. */
function findFormEdits(text: string, form: string): TextEdit[] {
  const truncationIndex = text.endsWith('…') ? text.length - 1 : 0;
  const edits: TextEdit[] = [];
  const prefix = form.slice(0, MIN_VALUE_LENGTH);
  for (let start = text.indexOf(prefix); start >= 0; start = text.indexOf(prefix, start + 1)) {
    const isTruncated = start < truncationIndex && form.startsWith(text.slice(start, truncationIndex));
    if (!isTruncated && !text.startsWith(form, start)) continue;
    const end = isTruncated ? truncationIndex : start + form.length;
    const isInWord = WORD_CHARACTER_PATTERN.test(text.charAt(start - 1) + text.charAt(end));
    if (form.length >= MIN_DISTINCTIVE_LENGTH || !isInWord) edits.push({ start, end, replacement: REDACTED });
  }
  return edits;
}
