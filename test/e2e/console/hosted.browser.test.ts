import { expect, test } from '@jest/globals';
import { WAIT_OPTIONS } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { clickButton, expectAccessible, openTab, waitForText } from './browser.ts';
import {
  consoleUrl,
  createUserClient,
  deployHostedStack,
  issuer,
  providerRequests,
  signIdToken,
} from './hosted-fixture.ts';

// Without a GPU, animations use a large share of the CPU time.
const TAB_OPTIONS = { allowedOrigins: [issuer], reducedMotion: 'reduce' };
/** Has the console's origin, and therefore its `localStorage`, but does not load the console. */
const EMPTY_TAB_URL = `${consoleUrl}/main.css`;
const CREDENTIALS_KEY = `stepagent.credentials:${new URL(consoleUrl).pathname}`;

const openHostedTab = (route = '') => openTab(`${consoleUrl}#/${route}`, TAB_OPTIONS);
const openEmptyTab = () => openTab(EMPTY_TAB_URL, TAB_OPTIONS);
const getNavigation = (page) => page.getByRole('navigation', { name: 'Main' });
const listAuthorizationRequests = () => providerRequests.filter((url) => url.startsWith('/auth?'));

async function signIn(sub, route) {
  const page = await openHostedTab(route);
  await clickButton(page, sub);
  await getNavigation(page).waitFor();
  return page;
}

const updateCredentials = (page, change) =>
  page.evaluate(
    ([key, change]) =>
      localStorage.setItem(key, JSON.stringify({ ...JSON.parse(localStorage.getItem(key)), ...change })),
    [CREDENTIALS_KEY, change],
  );

const expireToken = async (page, sub, overrides) =>
  updateCredentials(page, { token: await signIdToken(sub, { exp: 1 }), ...overrides });

/** Loads the console in an empty tab with an ID token of `sub`. It takes two page loads fewer than `signIn`. */
async function loadAsUser(page, sub, route = '') {
  await updateCredentials(page, { token: await signIdToken(sub) });
  await page.goto(`${consoleUrl}#/${route}`);
}

/** Runs in the page. Navigates to `route`, waits for it to load, and returns the text of its alerts. */
async function listAlertsAtRoute(route) {
  location.hash = `#/${route}`;
  do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve, 10)));
  while (document.querySelector('.skeleton'));
  return [...document.querySelectorAll('[role=alert]')].map(({ textContent }) => textContent);
}

test("an approver follows a run's link, signs in with PKCE, and approves under their own name with a refreshed token", async () => {
  const { admin, startWaitingRun, refundServer } = await deployHostedStack();
  const { runId } = await startWaitingRun('north');
  const page = await signIn('approver', `runs/${runId}`);
  expect(page.url()).toBe(`${consoleUrl}#/runs/${runId}`);
  expect(listAuthorizationRequests()).toEqual([expect.stringContaining('code_challenge_method=S256')]);
  await expireToken(page, 'approver');
  await clickButton(page, 'Approve');
  await waitForText(page, 'All done now.');
  await waitForText(page, 'North Approver (approver)');
  expect((await admin.getApproval(runId, 'c1')).decision.by).toBe('North Approver (approver)');
  expect(providerRequests.filter((url) => url === '/token')).toHaveLength(2);
  expect([listAuthorizationRequests().length, refundServer.requests.length]).toEqual([1, 1]);
  await expectAccessible(page);
});

test("each user is offered only the screens and controls that the API allows, and sees only their tenant's runs", async () => {
  const { startWaitingRun } = await deployHostedStack();
  const { runId } = await createUserClient('runner').runAgent('refunder', {}, WAIT_OPTIONS);
  const page = await openEmptyTab();
  const failedUrls = [];
  page.on('response', (response) => response.status() >= 400 && failedUrls.push(response.url()));
  const agentRoutes = ['agents/refunder', 'agents/refunder/playground', 'agents/refunder/tools'];
  const sectionRoutes = ['runs', 'incidents', 'review', 'overview', 'approvals'];
  const buttons = page.getByRole('button', { name: /^(Approve|Cancel run)$/ });
  for (const [sub, landingPage, sections, controls] of [
    ['approver', 'Approvals', ['Agents', 'Approvals'], ['Approve']],
    ['operator', 'Agents', ['Agents', 'Runs', 'Incidents', 'Review', 'Overview', 'Approvals'], ['Cancel run']],
    ['runner', 'Agents', ['Agents', 'Runs'], ['Cancel run']],
  ]) {
    await loadAsUser(page, sub);
    await page.getByRole('heading', { level: 1, name: landingPage }).waitFor();
    const links = await getNavigation(page).getByRole('link').allTextContents();
    expect(links.map((link) => link.replace(/\d+$/, ''))).toEqual(sections);
    for (const route of [...agentRoutes, ...sectionRoutes, `runs/${runId}`])
      expect([sub, route, await page.evaluate(listAlertsAtRoute, route)]).toEqual([sub, route, []]);
    await waitUntil(async () => expect([sub, await buttons.allTextContents()]).toEqual([sub, controls]));
    expect([sub, failedUrls]).toEqual([sub, []]);
    await page.goto(EMPTY_TAB_URL);
  }

  const southRun = await startWaitingRun('south');
  await loadAsUser(page, 'administrator', 'approvals');
  await page.locator(`a[href*="${southRun.runId}"]`).first().waitFor();
  expect(await page.content()).not.toContain(runId);
  await page.goto(`${consoleUrl}#/runs/${runId}`);
  await waitForText(page.getByRole('alert'), runId);
});

test("a user with the run permission starts a run in their token's tenant, and is not offered an operator's controls", async () => {
  const { admin, startWaitingRun } = await deployHostedStack({ permissions: { approve: 'stepagent:run' } });
  const page = await openEmptyTab();
  await loadAsUser(page, 'runner', 'agents/refunder/playground');
  await clickButton(page, 'Run');
  await waitUntil(async () =>
    expect((await admin.listRuns()).runs).toMatchObject([{ tenant: 'north', status: 'waiting' }]),
  );
  await waitForText(page, 'One moment.');

  const [ownRun] = (await admin.listRuns()).runs;
  await createUserClient('operator').cancel(ownRun.runId);
  for (const [{ runId }, text] of [
    [ownRun, 'only an operator can resume it'],
    [await startWaitingRun('north'), 'only an operator can control it'],
  ]) {
    expect(await page.evaluate(listAlertsAtRoute, `runs/${runId}`)).toEqual([]);
    await waitForText(page, text);
    expect(await page.getByRole('button', { name: /^(Resume|Cancel run)$/ }).count()).toBe(0);
  }
});

test('a new tab does not sign in again, and signing out applies to every tab and to the provider', async () => {
  await deployHostedStack();
  const page = await signIn('operator', 'runs');
  await waitForText(page, 'No runs yet');
  const otherPage = await page.context().newPage();
  await otherPage.goto(`${consoleUrl}#/incidents`);
  await getNavigation(otherPage).waitFor();
  expect(listAuthorizationRequests()).toHaveLength(1);

  await clickButton(page, 'Sign out');
  await clickButton(page, 'End session');
  for (const tab of [page, otherPage]) await waitForText(tab, 'You have signed out');
  expect(providerRequests).toContain('/token/revocation');
  await clickButton(page, 'Sign in');
  await clickButton(page, 'approver');
  for (const tab of [page, otherPage]) await waitForText(tab, 'North Approver');
});

test('a typed comment survives an expired session, and the rejected decision is not sent after the sign-in', async () => {
  const { admin, startWaitingRun } = await deployHostedStack();
  const { runId } = await startWaitingRun('north');
  const page = await signIn('approver', 'approvals');
  await page.getByLabel(/Comment/).fill('Checked with the owner.');
  // The token expires just as the decision is sent, so that no poll opens the dialog first.
  const expireDuringRequest = async (route) => {
    await expireToken(page, 'approver', { refreshToken: 'revoked' });
    await route.fulfill({ status: 401, body: '' });
  };
  await page.route((url) => url.pathname.endsWith('/approvals/c1'), expireDuringRequest, { times: 1 });
  await clickButton(page, 'Approve');
  const dialog = page.getByRole('dialog');
  await waitForText(dialog, 'Your session has expired');
  expect(await dialog.getByRole('button').allTextContents()).toEqual(['Sign in', 'Sign out']);
  await clickButton(dialog, 'Sign in');
  await dialog.waitFor({ state: 'hidden' });
  await waitUntil(() => expect(page.context().pages()).toHaveLength(1));
  await waitForText(page, 'Nothing was changed');
  expect((await admin.getApproval(runId, 'c1')).status).toBe('pending');
  await clickButton(page, 'Approve');
  await waitUntil(async () =>
    expect((await admin.getApproval(runId, 'c1')).decision).toMatchObject({ comment: 'Checked with the owner.' }),
  );
});

test("retains the route after a provider's error, a response with another state, and a sign-in with no permission", async () => {
  await deployHostedStack();
  const page = await openHostedTab('runs');
  await clickButton(page, 'cancel');
  await waitForText(page, 'The identity provider rejected the sign-in: access_denied: Cancelled.');
  await clickButton(page, 'Try again');
  await page.getByRole('button', { name: 'operator' }).waitFor();
  await page.goto(`${consoleUrl}?${new URLSearchParams({ code: 'code', state: 'another', iss: issuer })}`);
  await waitForText(page, /response is not valid.*"state"/);
  expect(providerRequests).not.toContain('/token');
  await clickButton(page, 'Try again');
  await clickButton(page, 'visitor');
  await waitForText(page, 'You do not have access');
  expect(page.url()).toBe(`${consoleUrl}#/runs`);
  await page.reload();
  await waitForText(page.getByRole('alert'), /Visitor \(visitor\) has no permission.*stepagent:approve.*groups/);
  await expectAccessible(page);

  // A throttled request is not a failed sign-in, so its retry does not go to the provider.
  await page.route('**/console/target', (route) => route.fulfill({ status: 429, body: '' }), { times: 1 });
  await page.reload();
  await waitForText(page, 'The console is unavailable');
  await clickButton(page, 'Try again');
  await waitForText(page, 'You do not have access');
  expect(listAuthorizationRequests()).toHaveLength(3);
});

test("shows why the provider's configuration could not be read, and can sign out without it", async () => {
  const provider = await startHttpServer((_request, response) => response.writeHead(404).end());
  await deployHostedStack({ issuer: provider.url });
  const page = await openHostedTab();
  await waitForText(page.getByRole('alert'), 'OpenID Connect discovery returned HTTP 404.');
  await updateCredentials(page, { token: await signIdToken('operator') });
  await page.reload();
  await clickButton(page, 'Sign out');
  await waitForText(page, 'You have signed out');
});
