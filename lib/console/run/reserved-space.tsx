import type { ComponentChildren, JSX } from 'preact';

/**
 * Holds content that changes while a run progresses. In a live layout or a chat, it has a fixed height and scrolls, so that
 * nothing below it moves.
 */
export function ReservedSpace({ name, children }: { name: string; children: ComponentChildren }): JSX.Element {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a scrollable region must be reachable from the keyboard.
    <div class={`stack reserved-space reserved-${name}`} tabIndex={0}>
      {children}
    </div>
  );
}
