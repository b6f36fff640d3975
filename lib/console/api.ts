import type { ConsoleTarget } from '../api/contract/console.ts';
import { readApiError } from '../client/error.ts';
import { Client, type ClientOptions } from '../client/index.ts';
import { parseJson } from '../core/util/json.ts';
import { readCredentials, waitForCredentialChange } from './auth/credentials.ts';
import { IS_HOSTED, refreshIdToken } from './auth/oidc.ts';
import type { PlaygroundData } from './dev-types.ts';

/** The page is at `/` under `stepagent dev`, and at `/<stage>/console` on a stack. */
const CONSOLE_URL = new URL('console', location.href).href;

let handleRejectedToken: ((token: string | undefined) => void) | undefined;

/** Once a `listener` is set, it is called for a 401, and a read is resent when the user has signed in again. */
export function onTokenRejected(listener: typeof handleRejectedToken): void {
  handleRejectedToken = listener;
}

async function fetchWithToken(url: string, init: RequestInit, token: string | undefined): Promise<Response> {
  const headers = new Headers(init.headers);
  // An upload to S3 must not receive the token.
  if (token && new URL(url).origin === location.origin) headers.set('authorization', `Bearer ${token}`);
  return fetch(url, { ...init, headers }).catch(() => {
    const suggestion = IS_HOSTED ? 'Check your network connection.' : 'Check that stepagent dev is still running.';
    throw new Error(`The server is not responding. ${suggestion}`);
  });
}

async function sendRequest(url: string, init: RequestInit, mayRefresh = IS_HOSTED): Promise<Response> {
  const { token } = readCredentials();
  const response = await fetchWithToken(url, init, token);
  if (response.status !== 401) return response;
  if (mayRefresh) {
    await refreshIdToken(token);
    // The server has not acted on a request that it answers with 401, so a write can be resent too.
    if (readCredentials().token !== token) return sendRequest(url, init, false);
  }
  if (!handleRejectedToken) return response;
  handleRejectedToken(token);
  // The user may sign in much later, when the write is no longer intended.
  if (init.method !== 'GET') throw new Error('Nothing was changed, because your session had expired. Try again.');
  await waitForCredentialChange('token', token);
  return sendRequest(url, init);
}

export async function getConsoleJson<T>(path: string): Promise<T> {
  const response = await sendRequest(`${CONSOLE_URL}/${path}`, { method: 'GET' });
  if (!response.ok) throw await readApiError(response);
  return parseJson(await response.text());
}

export async function isTokenAccepted(token: string): Promise<boolean> {
  // `Headers` throws on other characters.
  return /^[ -~]+$/.test(token) && (await fetchWithToken(`${CONSOLE_URL}/target`, {}, token)).status !== 401;
}

const clientOptions: ClientOptions = {
  url: IS_HOSTED ? `${CONSOLE_URL}/api` : location.origin,
  fetch: sendRequest,
  largeIntegers: 'bigint',
};

export const client = new Client(clientOptions);
export const trialClient = new Client({ ...clientOptions, url: `${CONSOLE_URL}/trials` });

export const getConsoleTarget = (): Promise<ConsoleTarget> => getConsoleJson('target');

/** The hosted console has no source files to read. */
export async function getPlaygroundData(agent: string): Promise<PlaygroundData> {
  return IS_HOSTED ? { samples: [], tools: [] } : getConsoleJson(`playground/${encodeURIComponent(agent)}`);
}
