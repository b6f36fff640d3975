import { isObject, type Json, stringifyJson, toText } from '../../core/util/json.ts';
import { ToolError } from '../tool-runner.ts';
import type { SerializationStyle } from './config.ts';

export type NameValuePair = [name: string, value: string];
type Encoder = (text: string) => string;

export interface RenderedField {
  name: string;
  value: Json | undefined;
  style?: SerializationStyle;
}

const DELIMITERS: Record<string, string> = { spaceDelimited: ' ', pipeDelimited: '|', tabDelimited: '\t' };

export const encodeVerbatim: Encoder = (text) => text;

/** Serializes the items of a list, the keys and values of an object, or a scalar as one item. */
function serializeItems(entry: RenderedField, encodeText: Encoder): string[] {
  const { value = null, style } = entry;
  const serializeItem = (item: Json): string => encodeText(toText(item));
  if (style?.name === 'json') return [encodeText(stringifyJson(value))];
  if (Array.isArray(value)) return value.map(serializeItem);
  if (!style || !isObject(value)) return [serializeItem(value)];
  const entries = Object.entries(value).map((pair) => pair.map(serializeItem));
  if (!style.explode) return entries.flat();
  return entries.map(([key = '', item]) => `${joinItems(entry, [key], '=')}=${item}`);
}

/** Throws if an encoded item contains `delimiter`, since the server would parse it as several items. */
function joinItems(entry: RenderedField, items: string[], delimiter: string): string {
  if (isCollection(entry) && items.some((item) => item.includes(delimiter))) {
    throw new ToolError(
      `An item of ${entry.name} cannot contain "${decodeURIComponent(delimiter)}", which separates its items.`,
    );
  }
  return items.join(delimiter);
}

/** Whether the value is serialized as several items, and not as one string. */
function isCollection({ value, style }: RenderedField): boolean {
  return style?.name !== 'json' && (Array.isArray(value) || (style !== undefined && isObject(value)));
}

/** Serializes `entry` for a path or a header. */
export function serializeInlineField(entry: RenderedField, encodeText: Encoder): string {
  const { name, value, style } = entry;
  const items = serializeItems(entry, encodeText);
  if (style?.name === 'label') return `.${joinItems(entry, items, style.explode ? '.' : ',')}`;
  if (style?.name !== 'matrix') return joinItems(entry, items, ',');
  if (!style.explode) return `;${name}=${items.join(',')}`;
  return items.map((item) => (isObject(value) ? `;${item}` : `;${name}=${item}`)).join('');
}

function flattenDeepObject(name: string, value: Json): [string, Json][] {
  if (typeof value !== 'object' || value === null) return [[name, value]];
  return Object.entries(value).flatMap(([key, item]) => {
    if (/[[\]]/.test(key)) throw new ToolError(`${name} cannot have the key "${key}", which contains a bracket.`);
    return flattenDeepObject(`${name}[${key}]`, item);
  });
}

function explodeField({ name, value = null, style }: RenderedField): [string, Json][] | undefined {
  if (style?.name === 'deepObject') return flattenDeepObject(name, value);
  if (Array.isArray(value) && (!style || style.explode)) return value.map((item) => [name, item]);
  return isObject(value) && style?.explode ? Object.entries(value) : undefined;
}

/**
 * Serializes `entries` as the pairs of a query or form, and omits absent and null values. `reservedNames` are the other
 * names in the same request, which the keys of an object may not override.
 */
export function serializePairs(
  entries: RenderedField[],
  encodeText: Encoder,
  reservedNames: string[] = [],
): NameValuePair[] {
  const lowerCaseNames = new Set(
    [...reservedNames, ...entries.map(({ name }) => name)].map((name) => name.toLowerCase()),
  );
  return entries.flatMap((entry): NameValuePair[] => {
    const { name, value = null, style } = entry;
    if (value === null) return [];
    const members = explodeField(entry);
    if (!members) {
      const delimiter = DELIMITERS[style?.name ?? ''];
      return [
        [
          encodeText(name),
          joinItems(entry, serializeItems(entry, encodeText), delimiter ? encodeText(delimiter) : ','),
        ],
      ];
    }
    return members.map(([key, item]) => {
      // Many servers read `Tenant` and `tenant[]` as `tenant`.
      const isReserved = [key, key.replace(/\[.*/s, '')].some(
        (variant) => variant !== name && lowerCaseNames.has(variant.toLowerCase()),
      );
      if (isReserved) throw new ToolError(`${name} cannot have the key "${key}".`);
      return [encodeText(key), encodeText(toText(item))];
    });
  });
}

/** Returns percent-encoded `name=value` strings. */
export function encodePairs(entries: RenderedField[], reservedNames?: string[]): string[] {
  return serializePairs(entries, encodeURIComponent, reservedNames).map((pair) => pair.join('='));
}
