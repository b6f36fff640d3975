import { isNumeric, type Json, type JsonObject } from '../util/json.ts';

/** Maps the items of a list or the values of an object. Returns `container` itself if none changes. */
export function mapChildren(
  container: Json[] | JsonObject,
  mapChild: (child: Json, key: string | number) => Json,
): Json {
  const children = container as JsonObject;
  let copy: JsonObject | undefined;
  for (const key of Array.isArray(container) ? container.keys() : Object.keys(container)) {
    const mappedChild = mapChild(children[key] as Json, key);
    if (Object.is(mappedChild, children[key])) continue;
    copy ??= (Array.isArray(container) ? [...container] : { ...container }) as JsonObject;
    copy[key] = mappedChild;
  }
  return copy ?? container;
}

/** Maps the strings in `value`, at any depth. */
export function mapStrings(value: Json, mapChild: (text: string) => string): Json {
  if (typeof value === 'string') return mapChild(value);
  return typeof value === 'object' && value !== null
    ? mapChildren(value, (child) => mapStrings(child, mapChild))
    : value;
}

/** Lists the strings and numbers in `value`, at any depth, converted to strings. */
export function listScalars(value: Json | undefined): string[] {
  if (typeof value === 'string' || isNumeric(value)) return [String(value)];
  return value && typeof value === 'object' ? Object.values(value).flatMap(listScalars) : [];
}
