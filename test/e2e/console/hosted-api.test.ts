import { expect, test } from '@jest/globals';
import { generateKeyPair } from 'jose';
import { WAIT_OPTIONS } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';
import { consoleUrl, createUserClient, deployHostedStack, gateway, issuer, signIdToken } from './hosted-fixture.ts';

const sendGet = (path, token) => fetch(consoleUrl + path, { headers: token && { authorization: `Bearer ${token}` } });
const readUser = async (sub, claims) => (await (await sendGet('/target', await signIdToken(sub, claims))).json()).user;

test('responds 401 to a token with the wrong audience, issuer, expiry or key, and to no token', async () => {
  await deployHostedStack();
  const tokens = [
    await signIdToken('operator'),
    await signIdToken('operator', { aud: 'another-client' }),
    await signIdToken('operator', { iss: `${issuer}/another` }),
    await signIdToken('operator', { exp: 1 }),
    await signIdToken('operator', { exp: undefined }),
    await signIdToken('operator', {}, (await generateKeyPair('RS256')).privateKey),
    undefined,
  ];
  for (const path of ['/target', '/api/runs', '/api/as/operate/runs']) {
    const statuses = await Promise.all(tokens.map(async (token) => (await sendGet(path, token)).status));
    expect([path, ...statuses]).toEqual([path, 200, 401, 401, 401, 401, 401, 401]);
  }
  const headers = { authorization: `Bearer ${tokens[0]}` };
  expect((await fetch(`${gateway.url}/v1/runs`, { headers })).status).toBe(401);
});

test('takes permissions from assigned groups and roles, and never from a scope or a part of a group name', async () => {
  await deployHostedStack();
  for (const claim of ['groups', 'roles', 'cognito:groups'])
    expect((await readUser('visitor', { [claim]: ['stepagent:approve'] })).permissions).toEqual(['approve']);
  for (const claims of [{ scope: 'stepagent:run' }, { scp: ['stepagent:run'] }, { groups: 'no stepagent:run' }])
    await expect(createUserClient('visitor', claims).listAgents()).rejects.toMatchObject({ status: 403 });
  await expect(createUserClient('approver').listRuns()).rejects.toMatchObject({ status: 403 });
});

test('permissionsClaim and permissions replace the default claims and values', async () => {
  await deployHostedStack({ permissionsClaim: 'teams', permissions: { approve: 'On call' } });
  expect((await readUser('operator', { teams: 'On call' })).permissions).toEqual(['approve']);
});

test("a user cannot read, list or decide another tenant's run, or start a run in that tenant", async () => {
  const { startWaitingRun, refundServer } = await deployHostedStack();
  const [northRun, southRun] = [await startWaitingRun('north'), await startWaitingRun('south')];
  const client = createUserClient('administrator');
  expect((await client.listRuns()).runs.map(({ runId }) => runId)).toEqual([southRun.runId]);
  expect(await client.listApprovals()).toMatchObject({ total: 1, approvals: [{ runId: southRun.runId }] });
  await expect(client.getRun(northRun.runId)).rejects.toMatchObject({ status: 404 });
  await expect(client.decide(northRun.runId, 'c1', { approved: true })).rejects.toMatchObject({ status: 404 });
  await expect(client.runAgent('refunder', { context: { tenant: 'north' } })).rejects.toThrow(/context/);
  expect(refundServer.requests).toEqual([]);
});

test('a token whose tenant claim is missing or invalid reads no run', async () => {
  const { startWaitingRun } = await deployHostedStack();
  await startWaitingRun('north');
  for (const org of [undefined, null, ''])
    await expect(createUserClient('operator', { org }).listRuns()).rejects.toThrow('has no claim org');
  for (const org of [' ', ['north'], {}, false])
    expect((await createUserClient('operator', { org }).listRuns()).runs).toEqual([]);
});

test("a tenant claim that equals the default of the agent's tenant template still restricts the user", async () => {
  const { startWaitingRun } = await deployHostedStack(
    { context: { org: 'org' } },
    { tenant: "{{context.org ?? 'north'}}" },
  );
  const [northRun] = [await startWaitingRun('north'), await startWaitingRun('south')];
  expect((await createUserClient('operator').listRuns()).runs).toMatchObject([{ runId: northRun.runId }]);
});

test("a cancellation, a resume, a decision and a label record the user's name and subject", async () => {
  const { startWaitingRun } = await deployHostedStack();
  const { runId } = await startWaitingRun('north');
  const [operator, approver] = [createUserClient('operator'), createUserClient('approver')];
  await operator.cancel(runId);
  const { pending } = await operator.resume(runId, WAIT_OPTIONS);
  await approver.decide(runId, pending[0].id, { approved: true }, WAIT_OPTIONS);
  const result = await approver.sendFeedback(runId, { label: 'correct' });
  const approverName = 'North Approver (approver)';
  expect(result.feedback.at(-1).by).toBe(approverName);
  expect((await approver.getApproval(runId, pending[0].id)).decision.by).toBe(approverName);
  const operatorName = 'North Operator (operator)';
  expect(result.timeline.flatMap(({ by }) => by ?? [])).toEqual([operatorName, operatorName, approverName]);
});

test("a profile name cannot imitate another user's identifiers, and an unverified email is not an identifier", async () => {
  await deployHostedStack();
  const getName = async (claims) => (await readUser('runner', claims)).name;
  expect(await getName({ name: 'North Approver (approver)\u202e\n' })).toBe('North Approver approver (runner)');
  expect(await getName({ email: 'a@example.com', email_verified: false })).toBe('North Runner (runner)');
  expect(await getName({ email: 'a@example.com', email_verified: true })).toBe('North Runner (a@example.com, runner)');
  expect(await getName({ name: undefined, 'cognito:username': 'night-shift' })).toBe('night-shift (runner)');
});

test("the page connects only to itself, the provider's token endpoint and the bucket, and is not cached", async () => {
  const provider = await startHttpServer(() => ({ issuer: provider.url, token_endpoint: 'https://login.test/token' }));
  await deployHostedStack({ issuer: provider.url });
  const response = await fetch(`${consoleUrl}/`);
  expect([response.url, response.headers.get('cache-control')]).toEqual([consoleUrl, 'no-store']);
  expect(response.headers.get('content-security-policy').split('; ')).toEqual([
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self' https://login.test https://bucket.test",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ]);
});

test('an asset is compressed, and cacheable only under the version that the page names', async () => {
  await deployHostedStack();
  const [, scriptPath] = (await (await fetch(consoleUrl)).text()).match(/src="([^"]+)"/);
  const response = await fetch(new URL(scriptPath, consoleUrl));
  expect(response.headers.get('content-encoding')).toBe('gzip');
  expect(response.headers.get('cache-control')).toContain('immutable');
  const otherVersion = await fetch(`${consoleUrl}/main.js?version=0`, { headers: { 'accept-encoding': 'identity' } });
  expect(otherVersion.headers.get('cache-control')).toBe('no-store');
  expect(await otherVersion.text()).toBe(await response.text());
});
