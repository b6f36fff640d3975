import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { ErrorBanner } from './states.tsx';

interface Props {
  label: string;
  class?: string;
  onSubmit(): void;
  children: ComponentChildren;
}

/** Ctrl+Enter or ⌘+Enter in any field submits the form. */
export function Form({ label, class: className = '', onSubmit, children }: Props): JSX.Element {
  function handleSubmit(event: Event): void {
    event.preventDefault();
    onSubmit();
  }
  return (
    <form
      class={`stack ${className}`}
      aria-label={label}
      onSubmit={handleSubmit}
      onKeyDown={(event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && handleSubmit(event)}
    >
      {children}
    </form>
  );
}

/** Renders `error` below a submit button, and scrolls it into view if the button is at the end of the viewport. */
export function SubmitError({ error }: { error?: Error }): JSX.Element | undefined {
  const containerRef = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => void containerRef.current?.scrollIntoView({ block: 'nearest' }), [error]);
  return (
    error && (
      <div ref={containerRef}>
        <ErrorBanner error={error} />
      </div>
    )
  );
}
