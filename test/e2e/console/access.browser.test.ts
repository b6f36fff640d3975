import { expect, test } from '@jest/globals';
import { createCliProject } from '../../support/cli.ts';
import { TOKEN } from '../../support/dev.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { clickButton, expectAccessible, openConsole, openTab, waitForText } from './browser.ts';
import { openConsoleFixture } from './console-fixture.ts';

test('the printed console URL signs in, the token is removed from the URL, and it persists across a reload', async () => {
  const { runCli } = createCliProject({
    'agents/a.yaml': { model: 'openai/gpt-5', task: 'Hi', description: 'Greets.' },
  });
  const { currentOutput } = runCli('dev', '--port', '0', { env: { STEPAGENT_TOKEN: '' } });
  await waitUntil(() => expect(currentOutput.stdout).toContain('Token:'));
  const page = await openTab(currentOutput.stdout.match(/Console: (\S+#token=\S+)/)[1]);
  await waitForText(page, 'Greets.');
  expect(page.url()).not.toContain('token');
  await page.reload();
  await waitForText(page, 'Greets.');
});

test('prompts for a missing or invalid token, and then opens the requested page', async () => {
  const { url } = await openConsoleFixture();
  await waitForText(await openTab(`${url}/#token=stale`), 'That token was not accepted');
  const page = await openTab(`${url}/#/runs`);
  await page.getByLabel('Token').fill('wrong');
  await clickButton(page, 'Continue');
  await waitForText(page, 'That token was not accepted');
  await page.getByLabel('Token').fill(` ${TOKEN} `);
  await page.keyboard.press('Enter');
  await waitForText(page, 'No runs yet');
});

test('the page has a strict Content-Security-Policy, and the console routes require the token', async () => {
  const { url } = await openConsoleFixture();
  const policy = (await fetch(url)).headers.get('content-security-policy');
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toContain('unsafe');
  for (const path of ['target', 'playground/triage', 'trials/agents'])
    expect((await fetch(`${url}/console/${path}`)).status).toBe(401);
});

test('shows an error for an unknown run, an unknown agent and a stopped server', async () => {
  const fixture = await openConsoleFixture();
  const page = await openConsole(fixture, 'runs/nothing');
  await waitForText(page.getByRole('alert'), /nothing/);
  await page.goto(`${fixture.url}/#/agents/nobody`);
  await waitForText(page, 'There is no agent or workflow named nobody.');
  await fixture.stop();
  await clickButton(page, 'Try again');
  await waitForText(page, 'The server is not responding');
});

test('a run can be started using only the keyboard', async () => {
  const page = await openConsole(await openConsoleFixture(), 'agents');
  const activateElementByKeyboard = async (text) => {
    await waitForText(page, new RegExp(`^${text}$`));
    while ((await page.evaluate('document.activeElement.textContent')) !== text) await page.keyboard.press('Tab');
    expect(await page.evaluate('getComputedStyle(document.activeElement).outlineStyle')).toBe('solid');
    await page.keyboard.press('Enter');
  };
  for (const text of ['triage', 'Playground', 'Run']) await activateElementByKeyboard(text);
  await waitForText(page.getByRole('status'), 'Succeeded');
});

test('every page fits a 375 px viewport, and the theme follows the system until it is switched', async () => {
  const fixture = await openConsoleFixture();
  const { runId } = await fixture.client.runAgent(
    'responder',
    { input: { id: 'x'.repeat(300) }, context: fixture.context },
    { wait: 30 },
  );
  const page = await openConsole(fixture, 'agents', { viewport: { width: 375, height: 700 }, colorScheme: 'dark' });
  const expectedTextByRoute = {
    agents: 'Judges a host.',
    'agents/sweep': 'For each item',
    'agents/helper/playground': 'Say something',
    'agents/responder/tools': 'Call the tool',
    runs: runId.slice(0, 8),
    [`runs/${runId}`]: 'Timeline',
    approvals: 'responder asks to call block',
  };
  for (const [route, text] of Object.entries(expectedTextByRoute)) {
    await page.goto(`${fixture.url}/#/${route}`);
    await waitForText(page, text);
    expect([route, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([route, 375]);
  }
  const getBackgroundColor = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
  expect(await getBackgroundColor()).toBe('rgb(14, 16, 21)');
  await clickButton(page, 'Switch theme');
  await page.reload();
  expect(await getBackgroundColor()).toBe('rgb(246, 247, 249)');
});

test('a new tab needs no token, and a link with a stale token does not sign it out', async () => {
  const fixture = await openConsoleFixture();
  const context = (await openConsole(fixture, 'agents')).context();
  for (const [hash, text] of [
    ['#/runs', 'No runs yet'],
    ['#token=stale', 'Judges a host.'],
  ]) {
    const page = await context.newPage();
    await page.goto(`${fixture.url}/${hash}`);
    await waitForText(page, text);
  }
});

test('signing in again retains the route and a typed comment', async () => {
  const fixture = await openConsoleFixture();
  await fixture.client.runAgent('responder', { input: { id: 'a' }, context: fixture.context }, { wait: 30 });
  const page = await openConsole(fixture, 'approvals');
  await page.getByLabel(/Comment/).fill('Checked with the owner.');
  await page.evaluate(() => localStorage.setItem('stepagent.credentials:/', '{"token":"stale"}'));
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Token').waitFor();
  await expectAccessible(page);
  await page.goto(`${fixture.url}/#token=${TOKEN}`);
  await dialog.waitFor({ state: 'hidden' });
  expect(page.url()).toBe(`${fixture.url}/#/approvals`);
  expect(await page.getByLabel(/Comment/).inputValue()).toBe('Checked with the owner.');
});

test("run.url is the run's page in the local console, without the token", async () => {
  const fixture = await openConsoleFixture({
    'agents/linker.yaml': { model: 'openai/gpt-5', task: 'Link to {{run.url}}' },
    'agents/linker.script.yaml': { replies: [{ text: '{{run.url}}' }] },
  });
  const { runId, text } = await fixture.client.runAgent('linker', {}, { wait: 30 });
  expect(text).toBe(`${fixture.url}/#/runs/${runId}`);
});
