import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { streamHandle } from '@hono/aws-lambda';
import { afterAll, jest } from '@jest/globals';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import Provider from 'oidc-provider';
import { createHostedConsole } from '../../../lib/api/console/hosted.ts';
import { resolveIamIdentity } from '../../../lib/api/identity/iam.ts';
import { Client } from '../../../lib/client/index.ts';
import { createRefundAgent, serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { REPOSITORY_ROOT } from '../../support/cli.ts';
import { startHttpServer } from '../../support/server.ts';

const CLIENT_ID = 'console';
const STAGE_PATH = '/v1';

/** The claims of each user, by `sub`. */
const USERS = {
  approver: { name: 'North Approver', groups: ['stepagent:approve'], org: 'north' },
  operator: { name: 'North Operator', groups: ['stepagent:operate'], org: 'north' },
  runner: { name: 'North Runner', groups: ['stepagent:run'], org: 'north' },
  administrator: {
    name: 'South Administrator',
    groups: ['stepagent:run', 'stepagent:operate', 'stepagent:approve'],
    org: 'south',
  },
  visitor: { name: 'Visitor', groups: ['staff'], org: 'north' },
};

// The global that Lambda's runtime provides for response streaming. Here the stream is an HTTP response.
globalThis.awslambda = {
  streamifyResponse: (handler) => handler,
  HttpResponseStream: { from: (response, { statusCode, headers }) => response.writeHead(statusCode, headers) },
};

// The provider warns about its in-memory storage, and the Lambda adapter logs each stream that a closing tab aborts.
for (const level of ['warn', 'error']) {
  const writeLog = console[level];
  jest
    .spyOn(console, level)
    .mockImplementation((...values) => /in-memory adapter|Premature close/.test(values.join()) || writeLog(...values));
}

const stack = { handler: undefined };
/** Invokes the function as API Gateway does: the event's path has no stage. */
export const gateway = await startHttpServer(async ({ method, url, headers, body }, response) => {
  const { pathname, searchParams } = new URL(url, gateway.url);
  if (!pathname.startsWith(`${STAGE_PATH}/`)) return response.writeHead(403).end();
  const event = {
    ...{ httpMethod: method, path: pathname.slice(STAGE_PATH.length), resource: '/console/{proxy+}', headers },
    ...{ queryStringParameters: Object.fromEntries(searchParams), requestContext: {} },
    ...{ body: Buffer.from(body).toString('base64'), isBase64Encoded: true },
  };
  await stack.handler(event, response, {});
  return response;
});
export const consoleUrl = `${gateway.url}${STAGE_PATH}/console`;

const providerServer = createServer();
await once(providerServer.listen(0, '127.0.0.1'), 'listening');
afterAll(() => providerServer.close().closeAllConnections());
export const issuer = `http://127.0.0.1:${providerServer.address().port}`;

const { privateKey } = await generateKeyPair('RS256', { extractable: true });
// The provider's own pages load a font from the internet, so each is replaced.
const provider = new Provider(issuer, {
  clients: [
    {
      client_id: CLIENT_ID,
      token_endpoint_auth_method: 'none',
      grant_types: ['authorization_code', 'refresh_token'],
      redirect_uris: [consoleUrl],
      post_logout_redirect_uris: [consoleUrl],
    },
  ],
  jwks: { keys: [await exportJWK(privateKey)] },
  claims: { profile: ['name', 'org'], email: ['email'], groups: ['groups'] },
  conformIdTokenClaims: false,
  findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...USERS[sub] }) }),
  issueRefreshToken: () => true,
  clientBasedCORS: (_context, origin) => origin === gateway.url,
  ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
  renderError: (context, error) => Object.assign(context, { body: error }),
  features: {
    devInteractions: { enabled: false },
    revocation: { enabled: true, allowedPolicy: () => true },
    rpInitiatedLogout: {
      logoutSource: (context, form) => {
        context.body = `<!doctype html>${form}<button form="op.logoutForm" name="logout" value="yes">End session</button>`;
      },
    },
  },
});
export const providerRequests = [];
const handleProviderRequest = provider.callback();
providerServer.on('request', async (request, response) => {
  providerRequests.push(request.url);
  if (!request.url.startsWith('/interaction/')) return handleProviderRequest(request, response);
  if (request.method === 'GET') {
    const buttons = [...Object.keys(USERS), 'cancel'].map((sub) => `<button name="sub" value="${sub}">${sub}</button>`);
    return response.setHeader('content-type', 'text/html').end(`<form method="post">${buttons.join('')}</form>`);
  }
  const accountId = new URLSearchParams(await text(request)).get('sub');
  if (accountId === 'cancel')
    return provider.interactionFinished(request, response, { error: 'access_denied', error_description: 'Cancelled.' });
  const grant = new provider.Grant({ accountId, clientId: CLIENT_ID });
  grant.addOIDCScope('openid profile email groups');
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
});

/** Signs an ID token with the provider's key. `claims` override those of the user `sub`. */
export function signIdToken(sub, claims = {}, key = privateKey) {
  const exp = Math.floor(Date.now() / 1000) + 600;
  return new SignJWT({ iss: issuer, aud: CLIENT_ID, sub, exp, ...USERS[sub], ...claims })
    .setProtectedHeader({ alg: 'RS256' })
    .sign(key);
}

export const createUserClient = (sub, claims) =>
  new Client({ url: `${consoleUrl}/api`, token: () => signIdToken(sub, claims) });

/** Puts the API function's app behind `gateway`, with IAM auth, the console and the local runtime. */
export async function deployHostedStack(oidc = {}, agentKeys = {}) {
  const { agent, refundServer } = await createRefundAgent();
  const { runtime, catalog, admin } = await serveApi({ refunder: { ...agent, ...agentKeys } });
  runtime.consoleUrl = consoleUrl;
  const app = createHostedConsole(
    { services: runtime, getCatalog: () => catalog, identifyCaller: resolveIamIdentity, maxWaitMs: 20_000 },
    { oidc: { issuer, clientId: CLIENT_ID, context: { tenant: 'org' }, ...oidc }, uploadOrigin: 'https://bucket.test' },
    join(REPOSITORY_ROOT, 'dist/console'),
  );
  stack.handler = streamHandle(app);
  gateway.requests.length = 0;
  providerRequests.length = 0;
  /** Returns a run of `tenant` that waits for an approval. */
  const startWaitingRun = (tenant) => admin.runAgent('refunder', { context: { tenant, org: tenant } }, WAIT_OPTIONS);
  return { admin, refundServer, startWaitingRun };
}
