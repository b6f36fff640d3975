/** Much deeper than real data, and much shallower than the depth at which traversal or storage overflows the stack. */
export const MAX_DEPTH = 100;

/** Whether the nesting depth of `value` exceeds `remainingDepth`. */
export function isTooDeep(value: unknown, remainingDepth = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const children = Array.isArray(value) ? value : Object.values(value);
  return remainingDepth === 0 || children.some((child) => isTooDeep(child, remainingDepth - 1));
}
