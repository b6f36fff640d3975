import { useRef } from 'preact/hooks';

/** Returns the union of `keys` over all renders, in order of first appearance. The result is append-only. */
export function useSeenKeys(keys: string[]): string[] {
  const { current: seenKeys } = useRef(new Set<string>());
  for (const key of keys) seenKeys.add(key);
  return [...seenKeys];
}
