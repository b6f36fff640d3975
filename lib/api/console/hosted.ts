import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Hono } from 'hono';
import { html } from 'hono/html';
import { mount } from 'hono/mount';
import { computeHash } from '../../core/util/hash.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { createApi } from '../app.ts';
import {
  CONSOLE_PATH,
  type ConsoleTarget,
  HOSTED_SETTINGS_NAME,
  type HostedSettings,
  type OidcClientSettings,
} from '../contract/console.ts';
import { createProblemResponse, HttpError, toHttpError } from '../http-error.ts';
import { createConsoleIdentityResolver } from '../identity/console.ts';
import { discoverProvider } from '../identity/jwt.ts';
import type { ApiOptions } from '../options.ts';
import type { ConsoleSettings, OidcOptions } from '../settings.ts';
import { buildConsoleHeaders, CONSOLE_ASSETS } from './page.ts';

/**
 * Serves the console's files from `directory` under {@link CONSOLE_PATH}, with a second instance of the API that accepts
 * only the provider's tokens. Every other path is served by the API of `options`.
 */
export function createHostedConsole(options: ApiOptions, settings: ConsoleSettings, directory: string): Hono {
  const identifyCaller = createConsoleIdentityResolver(settings.oidc);
  const app = new Hono();
  addFileRoutes(app, settings, directory);
  app.get(`${CONSOLE_PATH}/target`, async (honoContext) => {
    const identity = await identifyCaller(honoContext);
    if (!identity) throw new HttpError(401, 'The request has no valid credentials.');
    const { caller: _caller, ...user } = identity;
    const headers = buildConsoleHeaders('application/json');
    return new Response(stringifyJson({ user } satisfies ConsoleTarget), { headers });
  });
  app.all(`${CONSOLE_PATH}/api/*`, mount(createApi({ ...options, identifyCaller, corsOrigins: undefined }).fetch));
  const api = createApi(options);
  app.all('*', ({ req, env }) => api.fetch(req.raw, env));
  return app.onError((error) => createProblemResponse(toHttpError(error, options.services.log)));
}

function addFileRoutes(app: Hono, { oidc, uploadOrigin }: ConsoleSettings, directory: string): void {
  let page = readFileSync(join(directory, 'index.html'), 'utf8');
  for (const [file, mediaType] of Object.entries(CONSOLE_ASSETS)) {
    const content = readFileSync(join(directory, file));
    const version = computeHash(content).slice(0, 12);
    let compressedContent: Buffer<ArrayBuffer> | undefined;
    page = page.replace(`/${file}"`, `/${file}?version=${version}"`);
    app.get(`${CONSOLE_PATH}/${file}`, ({ req }) => {
      const headers = new Headers({ ...buildConsoleHeaders(mediaType), vary: 'accept-encoding' });
      // During a deployment, a page of one version may request its assets from a function of another.
      if (req.query('version') === version) headers.set('cache-control', 'public, max-age=31536000, immutable');
      if (!req.header('accept-encoding')?.includes('gzip')) return new Response(content, { headers });
      // API Gateway does not compress a streamed response.
      compressedContent ??= gzipSync(content);
      headers.set('content-encoding', 'gzip');
      return new Response(compressedContent, { headers });
    });
  }

  let clientSettings: OidcClientSettings | undefined;
  async function getHostedSettings(): Promise<HostedSettings> {
    try {
      clientSettings ??= await discoverClientSettings(oidc);
      return clientSettings;
    } catch (error) {
      return { error: `Failed to read the configuration of ${oidc.issuer}: ${(error as Error).message}` };
    }
  }
  app.get(CONSOLE_PATH, async () => {
    const hostedSettings = await getHostedSettings();
    const provider = 'provider' in hostedSettings ? hostedSettings.provider : undefined;
    // The token endpoint may be on another origin than the issuer, as Cognito's is.
    const connectOrigins = [provider?.token_endpoint, provider?.revocation_endpoint, uploadOrigin].flatMap(
      (url) => URL.parse(url ?? '')?.origin ?? [],
    );
    const element = html`<meta name="${HOSTED_SETTINGS_NAME}" content="${stringifyJson(hostedSettings)}">`;
    return new Response(
      page.replace('</head>', (endTag) => `${element}${endTag}`),
      { status: provider ? 200 : 503, headers: buildConsoleHeaders('text/html', connectOrigins) },
    );
  });
  // The page's URLs are relative, because the function does not receive the stage in the path.
  app.get(`${CONSOLE_PATH}/`, (honoContext) => honoContext.redirect(`..${CONSOLE_PATH}`));
}

async function discoverClientSettings({ issuer, clientId, scopes }: OidcOptions): Promise<OidcClientSettings> {
  const provider = await discoverProvider(issuer);
  // Okta includes the `groups` claim only for that scope, and Cognito rejects a scope that it does not define.
  const groupScopes = provider.scopes_supported?.includes('groups') ? ['groups'] : [];
  return { provider, clientId, scopes: scopes ?? ['openid', 'profile', 'email', ...groupScopes] };
}
