import { expect, test } from '@jest/globals';
import { createFinding } from '../../integration/search/support.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { clickButton, waitForText } from './browser.ts';
import { MODEL_REASON, openConsoleWithClock, openInboxFixture, triggerPoll } from './inbox-fixture.ts';

const TALL_VIEWPORT = { viewport: { width: 1280, height: 2400 } };

const getCards = (page) => page.getByRole('region', { name: 'Approval of isolate' });
const getCard = (page, host) => getCards(page).filter({ hasText: `"host": "${host}"` });
const getBadge = (page) => page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name: 'Approvals' });
const waitForResult = (card, text) => waitForText(card.getByRole('status'), text);

/** Returns the document coordinates and the size of each card, and of each control in or above the cards. */
const readLayout = (page) =>
  page.locator('.approval-card, .approval-controls :is(button, input), .inbox-toolbar button').evaluateAll((elements) =>
    elements.map((element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return [x, y + scrollY, width, height];
    }),
  );

test('a click after a decision on another card decides the call under the pointer', async () => {
  const fixture = await openInboxFixture();
  await fixture.requestApprovals('slow a2');
  await fixture.requestApprovals('b1');
  const page = await openConsoleWithClock(fixture, 'approvals', TALL_VIEWPORT);
  await getCard(page, 'b1').waitFor();
  const layout = await readLayout(page);

  await clickButton(getCard(page, 'slow'), 'Approve');
  await getCard(page, 'b1').getByRole('button', { name: 'Approve' }).hover();
  await waitForResult(getCard(page, 'slow'), 'The call has not finished yet.');
  await waitForText(page, '2 calls waiting');
  expect(await readLayout(page)).toEqual(layout);
  fixture.finishSlowWrite();
  await waitForResult(getCard(page, 'slow'), 'The call succeeded.');
  await triggerPoll(page);
  await page.mouse.down();
  await page.mouse.up();
  await waitForResult(getCard(page, 'b1'), 'The call succeeded.');
  expect([fixture.listIsolatedHosts(), await readLayout(page)]).toEqual([['slow', 'b1'], layout]);

  await waitForText(page, '1 call waiting');
  await clickButton(page, 'Clear decided');
  await getCard(page, 'slow').waitFor({ state: 'detached' });
  expect([await getCards(page).count(), await getCard(page, 'a2').count()]).toEqual([1, 1]);
});

test('with 60 approvals waiting, a new one causes no layout shift, and the pager reaches all, oldest first', async () => {
  const fixture = await openInboxFixture();
  const hosts = Array.from({ length: 60 }, (_, index) => `h${index}`);
  for (let index = 0; index < 60; index += 2) await fixture.requestApprovals(hosts.slice(index, index + 2).join(' '));
  const page = await openConsoleWithClock(fixture, 'approvals');
  const listHosts = async () =>
    (await getCards(page).locator('.approval-message').allTextContents()).map((text) => text.split(' ')[1]);
  await waitForText(getBadge(page), '60');
  await waitForText(page, '60 calls waiting');
  expect(await listHosts()).toEqual(hosts.slice(0, 40));
  await page.getByRole('link', { name: 'Newer' }).click();
  await getCard(page, 'h59').waitFor();
  const layout = await readLayout(page);

  await fixture.requestApprovals('latest');
  await fixture.waitForTotal(61);
  const requestedUrls = new Set();
  page.on('request', (request) => requestedUrls.add(request.url()));
  await triggerPoll(page);
  await waitForText(getBadge(page), '61');
  await waitForText(page, 'Show 1 new');
  expect([await listHosts(), await readLayout(page)]).toEqual([hosts.slice(40), layout]);
  // Neither the badge nor a waiting card sends a request of its own.
  expect([...requestedUrls].filter((url) => !url.endsWith('.svg'))).toEqual([
    expect.stringContaining('/approvals?order=oldest'),
  ]);

  await clickButton(page, 'Show 1 new');
  await getCard(page, 'latest').locator('h2:focus').waitFor();
  expect(await listHosts()).toEqual([...hosts.slice(40), 'latest']);
  await page.getByRole('link', { name: 'Older' }).click();
  await getCard(page, 'h0').waitFor();
});

test("a card shows the finding, the verdict, the message, the model's reason and the exact request", async () => {
  const fixture = await openInboxFixture();
  const finding = createFinding('finding-1', { instanceId: 'i-\u202e1\u200b', severity: 8 });
  const [{ runId }] = await fixture.admin.sendEvent(finding);
  await fixture.waitForTotal(1);
  const { alert } = await fixture.admin.getRun(runId);
  const page = await openConsoleWithClock(fixture, 'approvals');
  for (const route of ['approvals', `runs/${runId}`]) {
    await page.goto(`${fixture.url}/#/${route}`);
    await page.getByRole('heading', { level: 1, name: route === 'approvals' ? 'Approvals' : alert.title }).waitFor();
    const text = await getCards(page).innerText();
    for (const expectedText of [
      `Alert\n${alert.title}`,
      `Account\n${alert.account}`,
      `Region\n${alert.region}`,
      'Severity\nhigh',
      'Verdict so far\nmalicious',
      `Model's reason (unverified)\n${MODEL_REASON}`,
      'ends its connections.',
      '"host": "i-\\u202e1\\u200b"',
      '"method": "POST"',
    ])
      expect(text).toContain(expectedText);
    expect(text).not.toContain('\u202e');
  }
  await clickButton(page, 'Approve');
  await waitForResult(getCards(page), 'The call succeeded.');
  expect(fixture.listIsolatedHosts()).toEqual(['i-\u202e1\u200b']);
});

test('after a write with an unknown outcome, the card of the next attempt has a warning that follows its resolution', async () => {
  const fixture = await openInboxFixture();
  const { runId } = await fixture.admin.runWorkflow('isolation', { input: { host: 'unreachable' } }, { wait: 30 });
  const page = await openConsoleWithClock(fixture, 'approvals');
  await clickButton(page, 'Approve');
  await waitForResult(getCards(page), 'The outcome of the call is unknown.');
  expect(await getCards(page).getByRole('alert').count()).toBe(0);

  await fixture.admin.getRun(runId, { wait: 30 });
  await fixture.admin.resume(runId, { wait: 30 });
  await triggerPoll(page);
  await clickButton(page, 'Show 1 new');
  const warning = getCards(page).nth(1).getByRole('alert');
  await waitForText(warning, /may (or may not )?have/);
  expect(await warning.getByRole('link').getAttribute('href')).toBe(`#/runs/${runId}`);

  await page.setViewportSize({ width: 320, height: 400 });
  const approveButton = getCards(page).nth(1).getByRole('button', { name: 'Approve', exact: true });
  await approveButton.evaluate((button) => button.scrollIntoView({ block: 'end' }));
  expect((await warning.boundingBox()).y).toBeGreaterThanOrEqual(0);

  const buttonBox = await approveButton.boundingBox();
  await fixture.admin.resolve(runId, 'isolate', { succeeded: false });
  await getCards(page)
    .nth(1)
    .getByText(/^The earlier write isolate .* did not happen/)
    .waitFor();
  expect([await warning.count(), await approveButton.boundingBox()]).toEqual([0, buttonBox]);

  await approveButton.click();
  await waitForResult(getCards(page).nth(1), 'The outcome of the call is unknown.');
  await page.goto(page.url().replace('#/approvals', `#/runs/${runId}`));
  const unknownRowBox = await page.locator('.call-unknown > summary').boundingBox();
  expect(unknownRowBox.height).toBe((await page.locator('.call-error > summary').boundingBox()).height);
});

test('at 320 px, a card shows a 403, a decision made elsewhere and an expiry in its own position', async () => {
  const fixture = await openInboxFixture();
  const { runId, pending } = await fixture.requestApprovals('elsewhere expiring');
  await fixture.requestApprovals('protected');
  const page = await openConsoleWithClock(fixture, 'approvals', { viewport: { width: 320, height: 640 } });
  await getCard(page, 'protected').waitFor();
  const layout = await readLayout(page);

  await clickButton(getCard(page, 'protected'), 'Approve');
  const result = getCard(page, 'protected').getByRole('status');
  await waitForText(result.locator('.danger'), /The call failed\..*403/);
  const { y, height } = await result.boundingBox();
  expect([y > 0, y + height / 2 < 640]).toEqual([true, true]);

  await fixture.admin.decide(runId, pending[0].id, { approved: false, comment: 'A long comment. '.repeat(40) });
  fixture.clock.offsetMs = 2 * 3_600_000;
  await clickButton(getCard(page, 'expiring'), 'Approve');
  await waitForResult(getCard(page, 'expiring'), 'Your decision was not recorded. Expired');
  await waitForResult(getCard(page, 'elsewhere'), 'Denied by admin. Comment: A long comment.');
  expect([fixture.listIsolatedHosts(), await readLayout(page)]).toEqual([['protected'], layout]);
});

test('a failed request, a lost response and a 409 each show what the API recorded, with no layout shift', async () => {
  const fixture = await openInboxFixture();
  const { runId, pending } = await fixture.requestApprovals('lost contested');
  const page = await openConsoleWithClock(fixture, 'approvals', TALL_VIEWPORT);
  const [lostCard, contestedCard] = [getCard(page, 'lost'), getCard(page, 'contested')];
  await contestedCard.waitFor();
  const layout = await readLayout(page);
  const interceptDecision = (handleRoute) => page.route(/\/approvals\/c\d/, handleRoute, { times: 1 });

  await page.route(/\/approvals\?/, (route) => route.abort());
  await interceptDecision((route) => route.abort());
  await clickButton(lostCard, 'Approve');
  await lostCard.getByRole('alert').waitFor();
  await page.getByRole('button', { name: 'Try again' }).waitFor();
  expect([fixture.listIsolatedHosts(), await readLayout(page)]).toEqual([[], layout]);
  await page.unrouteAll();

  await interceptDecision((route) => route.fetch().then(() => route.abort()));
  await clickButton(lostCard, 'Approve');
  await waitForResult(lostCard, /^Approved by/);

  await interceptDecision(async (route) => {
    await fixture.admin.decide(runId, pending[1].id, { approved: false });
    await route.continue();
  });
  await clickButton(contestedCard, 'Approve');
  await waitForResult(contestedCard, 'Your decision was not recorded. Denied by admin.');
  await waitForResult(lostCard, 'The call succeeded.');
  expect([fixture.listIsolatedHosts(), await readLayout(page)]).toEqual([['lost'], layout]);
});

test.each(['approvals', 'run'])('on the %s page, repeated keys and clicks reach no second card', async (screen) => {
  const fixture = await openInboxFixture();
  const { runId } = await fixture.requestApprovals('first second third');
  const page = await openConsoleWithClock(fixture, screen === 'run' ? `runs/${runId}` : screen, TALL_VIEWPORT);
  const listStatuses = () =>
    Promise.all(['c1', 'c2', 'c3'].map(async (id) => (await fixture.admin.getApproval(runId, id)).status));
  await getCard(page, 'third').getByRole('button', { name: 'Approve', disabled: false }).waitFor();
  const layout = await readLayout(page);

  await getCard(page, 'first').getByLabel('Comment').fill('Checked.');
  for (const key of ['Enter', 'Tab', 'Tab']) await page.keyboard.press(key);
  // Each further `down` is a key repeat.
  await waitUntil(async () => {
    await page.keyboard.down('Enter');
    expect(await getCard(page, 'first').getByRole('status').innerText()).toContain('The call succeeded.');
  });
  await page.keyboard.up('Enter');
  await getCard(page, 'first').locator('[role=status]:focus').waitFor();
  await getCard(page, 'second').getByRole('button', { name: 'Deny' }).click({ clickCount: 3 });
  await waitForResult(getCard(page, 'second'), /^Denied by/);
  await getCard(page, 'third').getByRole('button', { name: 'Approve' }).dispatchEvent('click', { detail: 2 });
  expect([await listStatuses(), await readLayout(page)]).toEqual([['approved', 'denied', 'pending'], layout]);
});

test('a card accepts no click as it appears, and is decidable again when its cancelled run resumes', async () => {
  const fixture = await openInboxFixture();
  const page = await openConsoleWithClock(fixture, 'approvals');
  await waitForText(page, 'Nothing to approve');
  await page.evaluate(() => {
    const observer = new MutationObserver(() => {
      const button = document.querySelector('.approval-controls .primary');
      if (button) observer.disconnect();
      button?.click();
    });
    observer.observe(document.body, { childList: true, subtree: true });
  });
  const { runId } = await fixture.requestApprovals('web-1');
  await triggerPoll(page);
  await page.getByRole('button', { name: 'Approve', disabled: false }).waitFor();

  await fixture.admin.cancel(runId);
  await triggerPoll(page);
  await waitForResult(getCards(page), 'Withdrawn.');
  await fixture.admin.resume(runId, { wait: 30 });
  await triggerPoll(page);
  await clickButton(page, 'Deny');
  await waitForResult(getCards(page), /^Denied by/);
  expect(fixture.listIsolatedHosts()).toEqual([]);
});

test('the card of a run past its retention cannot decide a call of a new run with the same id', async () => {
  const fixture = await openInboxFixture();
  const startRun = (hosts) =>
    fixture.admin.runAgent('responder', { input: { hosts } }, { wait: 30, idempotencyKey: 'key' });
  const { runId } = await startRun('deleted');
  const page = await openConsoleWithClock(fixture, 'approvals');
  await getCard(page, 'deleted').waitFor();
  // The page misses the expiry, as a hidden tab would.
  await page.route(/\/approvals\?/, (route) => route.abort());
  fixture.clock.offsetMs = 400 * 86_400_000;
  expect((await startRun('replacement')).runId).toBe(runId);
  await page.unrouteAll();

  await triggerPoll(page);
  await waitForText(getCard(page, 'deleted').getByRole('alert'), 'was deleted');
  expect(await getCard(page, 'deleted').getByRole('button', { name: 'Approve' }).isDisabled()).toBe(true);
  await waitForText(page, 'Show 1 new');
});

test('a user without the approve permission sees the required permission and no decision controls', async () => {
  const fixture = await openInboxFixture();
  const { runId } = await fixture.requestApprovals('web-1');
  const page = await openConsoleWithClock(fixture, `runs/${runId}`);
  for (const [permission, cardCount] of Object.entries({ operate: 1, run: 0 })) {
    const user = { name: 'user', displayName: 'User', permissions: [permission], context: {} };
    await page.route('**/console/target', (route) => route.fulfill({ json: { user } }));
    await page.reload();
    await waitForText(page, 'Deciding this call requires the approve permission.');
    const buttonCount = await page.getByRole('button', { name: /^(Approve|Deny)$/ }).count();
    expect([await getCards(page).count(), buttonCount]).toEqual([cardCount, 0]);
  }
});
