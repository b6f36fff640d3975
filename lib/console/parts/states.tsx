import type { ComponentChildren, JSX } from 'preact';
import type { LoadState } from '../hooks/use-load.ts';
import type { Tone } from './badge.tsx';
import { Icon, type IconName } from './icon.tsx';

interface ChildrenProps {
  children: ComponentChildren;
}

export function Banner({ tone = 'neutral', children }: ChildrenProps & { tone?: Tone }): JSX.Element {
  const isError = tone === 'danger' || tone === 'critical';
  return (
    <div class={`banner ${tone}`} role={isError ? 'alert' : undefined}>
      <Icon name={isError || tone === 'caution' ? 'warning' : 'info'} />
      <div>{children}</div>
    </div>
  );
}

export function ErrorBanner({ error, onRetry }: { error?: Error; onRetry?(): void }): JSX.Element | null {
  if (!error) return null;
  return (
    <Banner tone="danger">
      {error.message}{' '}
      {onRetry && (
        <button type="button" class="link" onClick={onRetry}>
          Try again
        </button>
      )}
    </Banner>
  );
}

export function EmptyState({ icon, title, children }: ChildrenProps & { icon: IconName; title: string }): JSX.Element {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Skeleton(): JSX.Element {
  return (
    <div class="skeleton" role="status">
      <span class="visually-hidden">Loading</span>
    </div>
  );
}

/** Renders a placeholder until the value has loaded. A later error is an overlay, so that it moves nothing. */
export function LoadBoundary<T>({
  loadState,
  children,
}: {
  loadState: LoadState<T>;
  children(value: T): ComponentChildren;
}): JSX.Element {
  const { value, error, reload } = loadState;
  const errorBanner = error && <ErrorBanner error={error} onRetry={reload} />;
  if (value === undefined) return errorBanner ?? <Skeleton />;
  return (
    <>
      {children(value)}
      {errorBanner && <div class="toast">{errorBanner}</div>}
    </>
  );
}
