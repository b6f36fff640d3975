import * as oauth from 'oauth4webapi';
import { HOSTED_SETTINGS_NAME, type HostedSettings, type OidcClientSettings } from '../../api/contract/console.ts';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { readCredentials, saveCredentials } from './credentials.ts';

const TRANSACTION_KEY = 'stepagent.sign-in';
const REQUEST_TIMEOUT_MS = 10_000;
const PAGE_URL = location.origin + location.pathname;

/** Stored in `sessionStorage` during the redirect to the provider. `hash` is the route to return to. */
interface SignInTransaction {
  state: string;
  nonce: string;
  codeVerifier: string;
  hash: string;
}

const settingsJson = document.querySelector<HTMLMetaElement>(`meta[name="${HOSTED_SETTINGS_NAME}"]`)?.content;

export const IS_HOSTED = settingsJson !== undefined;

/** False if the server could not read the provider's discovery document. */
export function isProviderAvailable(): boolean {
  return 'provider' in parseJson<HostedSettings>(settingsJson as string);
}

function getSettings(): OidcClientSettings & { client: oauth.Client } {
  const settings = parseJson<HostedSettings>(settingsJson as string);
  if ('error' in settings) throw new Error(settings.error);
  return { ...settings, client: { client_id: settings.clientId } };
}

const REQUEST_OPTIONS = {
  signal: () => AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  // A page that is served over HTTPS never sends a token over HTTP.
  [oauth.allowInsecureRequests]: location.protocol === 'http:',
};

/** Navigates to the provider. It returns the user to the current route. */
export async function redirectToProvider(): Promise<void> {
  const { provider, clientId, scopes } = getSettings();
  const transaction: SignInTransaction = {
    state: oauth.generateRandomState(),
    nonce: oauth.generateRandomNonce(),
    codeVerifier: oauth.generateRandomCodeVerifier(),
    hash: location.hash,
  };
  sessionStorage.setItem(TRANSACTION_KEY, stringifyJson(transaction));
  navigateTo(provider.authorization_endpoint, {
    response_type: 'code',
    client_id: clientId,
    redirect_uri: PAGE_URL,
    scope: scopes.join(' '),
    state: transaction.state,
    nonce: transaction.nonce,
    code_challenge: await oauth.calculatePKCECodeChallenge(transaction.codeVerifier),
    code_challenge_method: 'S256',
    // The provider's session outlives a sign-out if the provider has no `end_session_endpoint`.
    ...(readCredentials().isSignedOut && { prompt: 'login' }),
  });
}

export function isProviderResponse(): boolean {
  const parameters = new URLSearchParams(location.search);
  return parameters.has('code') || parameters.has('error');
}

/** Exchanges the code in the page's URL for tokens. The route is restored even if that fails. */
export async function completeSignIn(): Promise<void> {
  const responseUrl = new URL(location.href);
  const transaction = parseJson<SignInTransaction | null>(sessionStorage.getItem(TRANSACTION_KEY) ?? 'null');
  sessionStorage.removeItem(TRANSACTION_KEY);
  history.replaceState(null, '', PAGE_URL + (transaction?.hash ?? ''));
  if (!transaction) throw new Error('This sign-in was started in another tab, or has already been completed.');
  const { provider, client } = getSettings();
  try {
    const parameters = oauth.validateAuthResponse(provider, client, responseUrl, transaction.state);
    const response = await oauth.authorizationCodeGrantRequest(
      provider,
      client,
      oauth.None(),
      parameters,
      PAGE_URL,
      transaction.codeVerifier,
      REQUEST_OPTIONS,
    );
    const expectations = { expectedNonce: transaction.nonce, requireIdToken: true };
    saveTokens(await oauth.processAuthorizationCodeResponse(provider, client, response, expectations));
  } catch (error) {
    throw new Error(describeSignInError(error as Error), { cause: error });
  }
}

/** Replaces `rejectedToken` if the provider accepts the refresh token. Otherwise it leaves the credentials unchanged. */
export async function refreshIdToken(rejectedToken: string | undefined): Promise<void> {
  // A provider may accept a refresh token only once, so concurrent requests and tabs must not each send it.
  await navigator.locks.request('stepagent.refresh', async () => {
    const { token, refreshToken } = readCredentials();
    if (token !== rejectedToken || !refreshToken) return;
    const { provider, client } = getSettings();
    const tokens = await oauth
      .refreshTokenGrantRequest(provider, client, oauth.None(), refreshToken, REQUEST_OPTIONS)
      .then((response) => oauth.processRefreshTokenResponse(provider, client, response))
      .catch(() => undefined);
    // The user may have signed out during the request.
    if (tokens?.id_token && readCredentials().token === token) saveTokens(tokens, refreshToken);
  });
}

/** Removes the credentials of every tab, revokes the refresh token and ends the provider's session. */
export async function signOut(): Promise<void> {
  const { token, refreshToken } = readCredentials();
  saveCredentials({ isSignedOut: true }, { notifiesThisTab: false });
  if (!isProviderAvailable()) return location.replace(PAGE_URL);
  const { provider, client, clientId } = getSettings();
  if (refreshToken && provider.revocation_endpoint)
    await oauth.revocationRequest(provider, client, oauth.None(), refreshToken, REQUEST_OPTIONS).catch(() => {});
  if (!provider.end_session_endpoint) return location.replace(PAGE_URL);
  navigateTo(provider.end_session_endpoint, {
    client_id: clientId,
    ...(token && { id_token_hint: token }),
    post_logout_redirect_uri: PAGE_URL,
    // Cognito's name for `post_logout_redirect_uri`.
    logout_uri: PAGE_URL,
  });
}

function saveTokens(tokens: oauth.TokenEndpointResponse, previousRefreshToken?: string): void {
  saveCredentials({
    token: tokens.id_token,
    refreshToken: tokens.refresh_token ?? previousRefreshToken,
    subject: oauth.getValidatedIdTokenClaims(tokens)?.sub,
  });
}

function navigateTo(endpoint: string, parameters: Record<string, string>): void {
  const url = new URL(endpoint);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  // With a history entry, Back would return to a page that redirects again.
  location.replace(url);
}

function describeSignInError(error: Error): string {
  if (error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError)
    return `The identity provider rejected the sign-in: ${[error.error, error.error_description].filter(Boolean).join(': ')}`;
  if (error instanceof TypeError)
    return `The identity provider's token endpoint is unreachable, or does not allow the origin ${location.origin}. The client must be registered as a single-page application.`;
  return `The identity provider's response is not valid: ${error.message}.`;
}
