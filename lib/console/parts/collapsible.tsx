import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Icon } from './icon.tsx';

interface Props {
  summary: ComponentChildren;
  class?: string;
  isInitiallyOpen?: boolean;
  children: ComponentChildren;
}

/** Renders `children` only while open, so that collapsed content fetches no data. */
export function Collapsible({ summary, class: className = '', isInitiallyOpen = false, children }: Props): JSX.Element {
  const [isOpen, setOpen] = useState(isInitiallyOpen);
  return (
    <details class={`collapsible ${className}`} open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        {summary}
      </summary>
      {isOpen && <div class="collapsible-body stack">{children}</div>}
    </details>
  );
}
