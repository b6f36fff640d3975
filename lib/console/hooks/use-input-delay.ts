import { useEffect, useState } from 'preact/hooks';

const INPUT_DELAY_MS = 500;

/**
 * Returns true once the item `itemId` has been displayed for `INPUT_DELAY_MS`. An earlier click or key press targeted
 * the previously displayed item.
 */
export function useInputDelay(itemId: string | undefined): boolean {
  const [readyId, setReadyId] = useState<string>();
  useEffect(() => {
    setReadyId(undefined);
    const timerId = setTimeout(() => setReadyId(itemId), INPUT_DELAY_MS);
    return () => clearTimeout(timerId);
  }, [itemId]);
  return itemId !== undefined && itemId === readyId;
}
