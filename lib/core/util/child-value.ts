import { isObject, type Json } from './json.ts';

/**
 * Returns the child of `value` at `key`. A digit string indexes a list, since users write `findings.0` for
 * `findings[0]`.
 */
export function getChildValue(value: Json, key: string | number): Json | undefined {
  if (Array.isArray(value)) return typeof key === 'number' || /^\d+$/.test(key) ? value.at(Number(key)) : undefined;
  return isObject(value) && typeof key === 'string' && Object.hasOwn(value, key) ? value[key] : undefined;
}
