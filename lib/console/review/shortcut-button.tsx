import type { ComponentChildren, JSX } from 'preact';
import { useShortcuts } from './use-shortcuts.ts';

interface Props {
  /** The key that activates the button. */
  shortcut?: string;
  class?: string;
  isEnabled: boolean;
  onActivate(): void;
  children: ComponentChildren;
}

/** Displays and handles its own shortcut, so that `isEnabled` applies to both the key and the button. */
export function ShortcutButton({ shortcut, class: className, isEnabled, onActivate, children }: Props): JSX.Element {
  const activateButton = (): void => {
    if (isEnabled) onActivate();
  };
  useShortcuts(shortcut ? { [shortcut]: activateButton } : {});
  return (
    <button
      type="button"
      class={className}
      aria-disabled={!isEnabled}
      aria-keyshortcuts={shortcut}
      onClick={activateButton}
    >
      {shortcut && <kbd>{shortcut}</kbd>}
      <span class="truncate">{children}</span>
    </button>
  );
}
