import type { Json } from '../util/json.ts';

/** Sets `value` at `path`. */
export type Patch = [path: string[], value: Json];

type Container = Record<string, Json>;

/** Lists the patches that convert `maskedValue` to `unmaskedValue`. */
export function listPatches(maskedValue: unknown, unmaskedValue: unknown, path: string[] = []): Patch[] {
  if (maskedValue === unmaskedValue) return [];
  if (!hasSameKeys(maskedValue, unmaskedValue)) return [[path, unmaskedValue as Json]];
  return Object.entries(unmaskedValue as Container).flatMap(([key, child]) =>
    listPatches((maskedValue as Container)[key], child, [...path, key]),
  );
}

/** Returns `maskedValue` with `patches` applied. Copies only the containers on their paths. */
export function applyPatches<T>(maskedValue: T, patches: Patch[]): T {
  const unmaskedValue = { ...maskedValue };
  const copies = new Set<Json>();
  const copyChild = (container: Container, key: string): Container => {
    const child = container[key] as Container;
    if (copies.has(child)) return child;
    const copy = (Array.isArray(child) ? [...child] : { ...child }) as Container;
    copies.add(copy);
    container[key] = copy;
    return copy;
  };
  for (const [path, value] of patches)
    path.slice(0, -1).reduce(copyChild, unmaskedValue as Container)[path.at(-1) as string] = value;
  return unmaskedValue;
}

function hasSameKeys(left: unknown, right: unknown): boolean {
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right) return false;
  const [leftKeys, rightKeys] = [Object.keys(left), Object.keys(right)];
  return leftKeys.length === rightKeys.length && leftKeys.every((key) => Object.hasOwn(right, key));
}
