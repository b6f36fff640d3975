import type { ConsoleTarget } from '../../api/contract/console.ts';
import { ApiError } from '../../client/index.ts';
import { getConsoleTarget, isTokenAccepted } from '../api.ts';
import { readCredentials, saveCredentials } from './credentials.ts';
import { completeSignIn, IS_HOSTED, isProviderResponse, redirectToProvider } from './oidc.ts';

/** The route of a window that only signs in, on behalf of a tab whose token has expired. */
const SIGN_IN_WINDOW_HASH = '#sign-in';

class TokenRejectedError extends Error {
  override readonly message = 'That token was not accepted. A new one is generated each time the server starts.';
}

/** Returns undefined if the user must sign in. Never settles if the page is navigating to the provider. */
export function openSession(): Promise<ConsoleTarget | undefined> {
  return IS_HOSTED ? openHostedSession() : openLocalSession();
}

async function openLocalSession(): Promise<ConsoleTarget | undefined> {
  const linkToken = consumeTokenFromUrl('');
  // A link from an earlier server must not replace a valid token.
  if (linkToken && (await isTokenAccepted(linkToken))) saveCredentials({ token: linkToken });
  const target = await findTarget();
  if (!target && (linkToken || readCredentials().token)) throw new TokenRejectedError();
  return target;
}

async function openHostedSession(): Promise<ConsoleTarget | undefined> {
  if (isProviderResponse()) {
    await completeSignIn();
    if (location.hash === SIGN_IN_WINDOW_HASH) {
      history.replaceState(null, '', location.pathname);
      window.close();
    }
    // If the server rejects a new token, another redirect would loop.
    return getConsoleTarget();
  }
  if (location.hash !== SIGN_IN_WINDOW_HASH) {
    const target = await findTarget();
    if (target || readCredentials().isSignedOut) return target;
  }
  await redirectToProvider();
  return new Promise(() => {});
}

/** Returns undefined if no token is saved, or the server rejects it. */
async function findTarget(): Promise<ConsoleTarget | undefined> {
  if (!readCredentials().token) return undefined;
  return getConsoleTarget().catch((error: Error) => {
    if (error instanceof ApiError && error.status === 401) return undefined;
    throw error;
  });
}

/** Signs in without unloading this page, so that its forms keep their values. */
export function openSignInWindow(): void {
  window.open(location.pathname + SIGN_IN_WINDOW_HASH, '_blank', 'popup,width=520,height=720');
}

/** Saves the token of `stepagent dev`. Throws {@link TokenRejectedError} if the server rejects it. */
export async function signInWithToken(token: string): Promise<void> {
  if (!(await isTokenAccepted(token))) throw new TokenRejectedError();
  saveCredentials({ token });
}

/** Returns the token in the URL, and replaces it with `hash`, so that it stays out of history and copied links. */
export function consumeTokenFromUrl(hash: string): string | undefined {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) return undefined;
  history.replaceState(null, '', location.pathname + hash);
  return token;
}
