import { mapValues } from '../../core/json-schema/keywords.ts';
import type { AssistantPart } from '../../core/messages/messages.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import type { RequestPlan } from '../adapter.ts';
import { getFileClass } from '../files.ts';

/** The opening tag may start with a parenthesis. Inside JSON text, its quotes and the slash may be escaped. */
const CITATION_TAG_PATTERN = /([<(]cite index=\\?"[\d\s,:-]*\\?">)|<\\?\/cite>/g;
export const CITATION_PREFIXES = ['<cite index=', '(cite index='];

/** Whether the request enables citations, which makes Claude write citation tags into JSON and call arguments. */
export function hasCitations({ capabilities, turns }: RequestPlan): boolean {
  return (
    capabilities.requiresPdfCitations &&
    turns.some(({ parts }) => parts.some((part) => part.type === 'file' && getFileClass(part) === 'pdf'))
  );
}

/** Removes citation tags from `parts` and keeps the cited text. An HTML `<cite>` has no `index`, and is not removed. */
export function removeCitationTags(parts: AssistantPart[]): AssistantPart[] {
  let openTagCount = 0;
  const removeFromText = (text: string): string =>
    text.replace(CITATION_TAG_PATTERN, (tag, openingTag) => {
      if (!openingTag && openTagCount === 0) return tag;
      openTagCount += openingTag ? 1 : -1;
      return '';
    });
  const removeFromValue = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(removeFromValue);
    if (isObject(value)) return mapValues(value, removeFromValue);
    return typeof value === 'string' ? removeFromText(value) : value;
  };
  return parts.map((part) => {
    if (part.type === 'text') return { ...part, text: removeFromText(part.text) };
    return part.type === 'call' ? { ...part, input: removeFromValue(part.input) } : part;
  });
}
