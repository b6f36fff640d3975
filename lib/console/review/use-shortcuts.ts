import { useLayoutEffect } from 'preact/hooks';

/** Handlers by the lower-case `key` of a keyboard event. */
export type Shortcuts = Record<string, (() => void) | undefined>;

/** Ignores auto-repeated `keydown` events. While a form field has the focus, handles only Escape. */
export function useShortcuts(shortcuts: Shortcuts): void {
  // A layout effect runs with the DOM update, so the handlers always match the rendered content.
  useLayoutEffect(() => {
    function handleKeyDown(event: KeyboardEvent): void {
      const key = event.key?.toLowerCase();
      // An auto-repeated Enter would otherwise click the focused button repeatedly.
      if (event.repeat && key === 'enter') event.preventDefault();
      const isTyping = event.target instanceof Element && event.target.matches('input, textarea, select');
      const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
      const handler = shortcuts[key];
      if (!handler || hasModifier || event.isComposing || (isTyping && key !== 'escape')) return;
      event.preventDefault();
      if (!event.repeat) handler();
    }
    addEventListener('keydown', handleKeyDown);
    return () => removeEventListener('keydown', handleKeyDown);
  });
}
