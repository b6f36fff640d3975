import { parseJson, stringifyJson } from '../../core/util/json.ts';

/** Stages behind one custom domain share an origin. */
const STORAGE_KEY = `stepagent.credentials:${location.pathname}`;

/** Stored in `localStorage`, so that all tabs share one sign-in. */
export interface Credentials {
  /** The token of `stepagent dev`, or an ID token. */
  token?: string;
  refreshToken?: string;
  /** The ID token's `sub`. */
  subject?: string;
  /** Set by signing out, so that the next page load does not sign in automatically. */
  isSignedOut?: boolean;
}

const listeners = new Set<() => void>();
addEventListener('storage', notifyListeners);

function notifyListeners(): void {
  for (const listener of listeners) listener();
}

export function readCredentials(): Credentials {
  return parseJson(localStorage.getItem(STORAGE_KEY) ?? '{}');
}

/** Other tabs are always notified. A tab that is about to navigate must not also react to the change. */
export function saveCredentials(credentials: Credentials, { notifiesThisTab = true } = {}): void {
  localStorage.setItem(STORAGE_KEY, stringifyJson(credentials));
  if (notifiesThisTab) notifyListeners();
}

/** Resolves once this tab or another has saved a value of `field` other than `value`. */
export function waitForCredentialChange(field: 'token' | 'subject', value: string | undefined): Promise<void> {
  return new Promise((resolve) => {
    const resolveIfChanged = (): void => {
      if (readCredentials()[field] === value) return;
      listeners.delete(resolveIfChanged);
      resolve();
    };
    listeners.add(resolveIfChanged);
    resolveIfChanged();
  });
}
