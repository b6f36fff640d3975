import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { ApiError } from '../../client/index.ts';
import { onTokenRejected } from '../api.ts';
import { readCredentials, waitForCredentialChange } from '../auth/credentials.ts';
import { IS_HOSTED, isProviderAvailable, redirectToProvider, signOut } from '../auth/oidc.ts';
import { openSignInWindow, signInWithToken } from '../auth/session.ts';
import { useAction } from '../hooks/use-action.ts';
import { Form } from '../parts/form.tsx';
import { ErrorBanner } from '../parts/states.tsx';
import { Logo } from './logo.tsx';

interface CardProps {
  title: string;
  onSubmit(): void;
  children: ComponentChildren;
}

function SignInCard({ title, onSubmit, children }: CardProps): JSX.Element {
  return (
    <Form label={title} class="card" onSubmit={onSubmit}>
      <Logo size={40} />
      <h1>{title}</h1>
      {children}
    </Form>
  );
}

function SignOutButton(): JSX.Element | null {
  if (!readCredentials().token) return null;
  return (
    <button type="button" onClick={signOut}>
      Sign out
    </button>
  );
}

/** Asks for the token of `stepagent dev`. */
export function TokenForm({ error: initialError }: { error?: Error }): JSX.Element {
  const [token, setToken] = useState<string>();
  const { runAction, error, isBusy } = useAction();
  // Accept either the console URL or only its token.
  const signIn = (): Promise<void> => signInWithToken((token ?? '').trim().replace(/^http.*#token=/, ''));
  return (
    <SignInCard title="Open the console" onSubmit={() => runAction(signIn)}>
      <p class="muted">
        Follow the link that <code>stepagent dev</code> printed, or paste its token here.
      </p>
      <label class="field">
        Token
        <input
          type="password"
          autocomplete="off"
          required
          value={token}
          onInput={(event) => setToken(event.currentTarget.value)}
        />
      </label>
      <button type="submit" class="primary" aria-disabled={isBusy}>
        Continue
      </button>
      <ErrorBanner error={error ?? (token === undefined ? initialError : undefined)} />
    </SignInCard>
  );
}

/** The hosted console's page after a sign-out, or after a sign-in that failed with `error`. */
export function ProviderSignIn({ error }: { error?: Error }): JSX.Element {
  const status = error instanceof ApiError ? error.status : 0;
  // Another token would not help, and a reload makes the server repeat discovery.
  const isUnavailable = status === 429 || status >= 500 || !isProviderAvailable();
  const signInErrorTitle = status === 403 ? 'You do not have access' : 'Sign-in failed';
  const errorTitle = isUnavailable ? 'The console is unavailable' : signInErrorTitle;
  const signIn = isUnavailable ? () => location.reload() : redirectToProvider;
  return (
    <SignInCard title={error ? errorTitle : 'You have signed out'} onSubmit={signIn}>
      <ErrorBanner error={error} />
      <button type="submit" class="primary">
        {error ? 'Try again' : 'Sign in'}
      </button>
      <SignOutButton />
    </SignInCard>
  );
}

/** Opens over the page when the server rejects its token, so that the route and every form's values are retained. */
export function ExpiredSessionDialog(): JSX.Element {
  const dialogRef = useRef<HTMLDialogElement>(null);
  const [isExpired, setIsExpired] = useState(false);
  useEffect(
    () =>
      onTokenRejected(async (token) => {
        setIsExpired(true);
        await waitForCredentialChange('token', token);
        setIsExpired(false);
      }),
    [],
  );
  useEffect(() => (isExpired ? dialogRef.current?.showModal() : dialogRef.current?.close()), [isExpired]);
  const content = IS_HOSTED ? (
    <SignInCard title="Your session has expired" onSubmit={openSignInWindow}>
      <p class="muted">Sign in again in a new window. This page keeps what you have typed.</p>
      <button type="submit" class="primary">
        Sign in
      </button>
      <SignOutButton />
    </SignInCard>
  ) : (
    <TokenForm error={new Error('The server has restarted with a new token. This page keeps what you have typed.')} />
  );
  return (
    <dialog ref={dialogRef} class="auth-page" aria-label="Sign in" closedby="none">
      {isExpired && content}
    </dialog>
  );
}
