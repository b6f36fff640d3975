import type { ComponentChildren, JSX } from 'preact';

interface Props {
  class?: string;
  'aria-label'?: string;
  isEnabled?: boolean;
  onClick(): void;
  children: ComponentChildren;
}

/**
 * Ignores the second click of a double click, which may be aimed at the element that was displayed before the first.
 * It uses `aria-disabled`, so that it keeps the focus when disabled.
 */
export function SingleClickButton({ isEnabled = true, onClick, ...props }: Props): JSX.Element {
  return (
    <button
      type="button"
      aria-disabled={!isEnabled}
      onClick={({ detail: clickCount }) => isEnabled && clickCount <= 1 && onClick()}
      {...props}
    />
  );
}
