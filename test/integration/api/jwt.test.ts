import { expect, it } from '@jest/globals';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { createJwtIdentityResolver } from '../../../lib/api/identity/jwt.ts';
import { createTextScript, serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';

const { publicKey, privateKey } = await generateKeyPair('ES256');

async function serveApiWithIssuer(jwt, options) {
  const state = { isUnavailable: false };
  const issuer = await startHttpServer(async ({ url }, response) => {
    if (state.isUnavailable) return response.writeHead(503).end();
    return url === '/keys'
      ? { keys: [await exportJWK(publicKey)] }
      : { issuer: issuer.url, jwks_uri: `${issuer.url}/keys` };
  });
  const identifyCaller = createJwtIdentityResolver({ issuer: issuer.url, audience: 'agents', ...jwt });
  const api = await serveApi(
    { a: { task: 'For {{context.tenant}}.', script: createTextScript('Hi.') } },
    { identifyCaller, ...options },
  );
  const claims = {
    iss: issuer.url,
    aud: 'agents',
    sub: 'ann',
    exp: Date.now() / 1000 + 600,
    scope: 'openid stepagent:run',
  };
  const signToken = (overrides, key = privateKey, alg = 'ES256') =>
    new SignJWT({ ...claims, ...overrides }).setProtectedHeader({ alg }).sign(key);
  return { ...api, issuer, state, claims, signToken };
}

it('takes the context from claims, never from the body, and fetches keys once', async () => {
  const { createClient, signToken, models, issuer } = await serveApiWithIssuer({
    context: { tenant: 'custom:tenant' },
  });
  const callerClient = createClient(() => signToken({ 'custom:tenant': 'acme', sub: 'local' }));
  const { runId } = await callerClient.runAgent('a', {}, WAIT_OPTIONS);
  expect(models.a.requests[0].prompt).toContain('acme');
  expect((await callerClient.listRuns()).runs[0].caller).toBe(`jwt:${issuer.url}#local`);
  await expect(callerClient.runAgent('a', { context: { tenant: 'other' } })).rejects.toMatchObject({ status: 400 });
  await expect(createClient(await signToken()).runAgent('a')).rejects.toThrow(/context\.tenant/);
  await expect(createClient(await signToken()).getRun(runId)).rejects.toMatchObject({ status: 404 });
  expect(issuer.requests.map(({ url }) => url)).toEqual(['/.well-known/openid-configuration', '/keys']);
});

it('returns 401 for an invalid token, and 403 for a token without a permission', async () => {
  const { createClient, signToken, claims } = await serveApiWithIssuer();
  for (const token of [
    undefined,
    'nonsense',
    new UnsecuredJWT(claims).encode(),
    await signToken({}, (await generateKeyPair('ES256')).privateKey),
    await signToken({}, new Uint8Array(32), 'HS256'),
    await signToken({ aud: 'other' }),
    await signToken({ iss: 'https://other.test' }),
    await signToken({ exp: 1 }),
    await signToken({ exp: undefined }),
    await signToken({ sub: undefined }),
  ]) {
    await expect(createClient(token).listAgents()).rejects.toMatchObject({ status: 401 });
  }
  await expect(createClient(await signToken({ scope: 'openid stepagent:runner' })).listAgents()).rejects.toMatchObject({
    status: 403,
  });
  expect(() => createJwtIdentityResolver({ issuer: claims.iss, audience: [] })).toThrow(/audience/);
});

it('reads permissions from permissionsClaim', async () => {
  const { createClient, signToken } = await serveApiWithIssuer({
    permissionsClaim: 'groups',
    permissions: { approve: 'Shift leads' },
  });
  const approver = createClient(await signToken({ groups: ['Shift leads'] }));
  expect((await approver.listApprovals()).approvals).toEqual([]);
  await expect(approver.runAgent('a')).rejects.toMatchObject({ status: 403 });
});

it('returns 503 while the issuer is unavailable, and recovers', async () => {
  const { createClient, signToken, state } = await serveApiWithIssuer();
  state.isUnavailable = true;
  await expect(createClient(await signToken()).listAgents()).rejects.toMatchObject({ status: 503 });
  state.isUnavailable = false;
  expect(await createClient(await signToken()).listAgents()).toHaveLength(1);
});

it('sends CORS headers only to the origins in corsOrigins, including on errors', async () => {
  const origin = 'https://app.test';
  const { sendRequest } = await serveApiWithIssuer({}, { corsOrigins: [origin] });
  const getAllowedOrigin = async (init) =>
    (await sendRequest('/agents', init)).headers.get('access-control-allow-origin');
  expect(await getAllowedOrigin({ method: 'OPTIONS', headers: { origin } })).toBe(origin);
  expect(await getAllowedOrigin({ headers: { origin } })).toBe(origin);
  expect(await getAllowedOrigin({ headers: { origin: 'https://other.test' } })).toBeNull();
});
