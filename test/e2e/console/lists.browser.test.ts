import { expect, test } from '@jest/globals';
import { createFinding } from '../../integration/search/support.ts';
import { clickButton, expectAccessible, openConsole, waitForText } from './browser.ts';
import { openInboxFixture } from './inbox-fixture.ts';

const getRunRows = (page) => page.getByRole('table', { name: 'Runs' }).locator('tbody tr');
const clickLink = (page, name) => page.getByRole('main').getByRole('link', { name, exact: true }).click();

test('among 200 runs, search finds one finding, and the pager and the back link keep the filter', async () => {
  const fixture = await openInboxFixture();
  const buildRunId = (index) => String(index).padStart(24, '0');
  for (let index = 0; index < 200; index++) {
    // Each run is one second newer than the last.
    fixture.clock.offsetMs = (index - 200) * 1000;
    const title = index === 7 ? 'Credential exfiltration' : `Port scan ${index}`;
    await fixture.storeEndedRun(buildRunId(index), title, index % 2 ? 'malicious' : 'benign');
  }
  const page = await openConsole(fixture, 'runs?verdict=benign');
  const waitForFirstRow = (title) => waitForText(getRunRows(page).first(), title);
  await clickLink(page, 'Older');
  await waitForFirstRow('Port scan 148');
  await clickLink(page, 'Older');
  await waitForFirstRow('Port scan 98');
  const listUrl = page.url();

  await clickLink(page, 'Port scan 96');
  await page.getByRole('heading', { name: 'Port scan 96' }).waitFor();
  await page.reload();
  await clickLink(page, 'Runs');
  await waitForFirstRow('Port scan 98');
  expect(page.url()).toBe(listUrl);
  await clickLink(page, 'Newer');
  await waitForFirstRow('Port scan 148');
  await clickLink(page, 'Newer');
  await waitForFirstRow('Port scan 198');

  await page.getByLabel('Verdict').fill('');
  await page.getByLabel('Text').fill('exfiltration');
  await page.keyboard.press('Enter');
  await waitForText(page, /^1 run$/);
  expect(await getRunRows(page).innerText()).toMatch(/Credential exfiltration.*malicious/s);

  await getRunRows(page).locator('.run-id').click();
  const selectedId = await page.evaluate(() => getSelection().toString().trim());
  await page.goto(`${fixture.url}/#/runs/${selectedId}`);
  await page.getByRole('heading', { name: 'Credential exfiltration' }).waitFor();
});

test("a form's error is cleared when the user edits the form, and the edit is kept", async () => {
  const fixture = await openInboxFixture();
  await fixture.storeEndedRun('run-1', 'Port scan', 'benign');
  const page = await openConsole(fixture, 'runs/run-1');
  const [error, labelSelect] = [page.getByRole('alert'), page.getByLabel('Correct verdict')];
  await page.route('**/feedback', (route) => route.abort());
  await labelSelect.selectOption('benign');
  for (const editForm of [() => page.getByLabel('Reason').fill('Checked.'), () => labelSelect.press('ArrowDown')]) {
    await clickButton(page, 'Save label');
    await error.waitFor();
    await editForm();
    await error.waitFor({ state: 'detached' });
  }
  expect([await page.getByLabel('Reason').inputValue(), await labelSelect.inputValue()]).toEqual([
    'Checked.',
    'malicious',
  ]);
});

test('each list and report screen is accessible, and Tab reaches all of its controls', async () => {
  const fixture = await openInboxFixture();
  const [{ runId }] = await fixture.admin.sendEvent(createFinding('finding-1', { title: 'x'.repeat(200) }));
  await fixture.requestApprovals('protected');
  await fixture.waitForTotal(2);
  await fixture.storeEndedRun('unlabelled', 'Port scan', 'benign');
  await fixture.storeEndedRun('labelled', 'Reverse shell', 'benign');
  await fixture.admin.sendFeedback('labelled', { label: 'malicious' });
  const { incidentId } = await fixture.admin.getRun(runId);
  const page = await openConsole(fixture, 'approvals');
  await clickButton(page.getByRole('region', { name: 'Approval of' }).filter({ hasText: 'protected' }), 'Approve');

  const expectedTextByRoute = {
    approvals: 'The call failed.',
    runs: 'Reverse shell',
    incidents: '1 incident',
    [`incidents/${incidentId}`]: 'Alerts, oldest first',
    review: 'Agree: benign',
    overview: 'Download groups as CSV',
  };
  for (const [route, text] of Object.entries(expectedTextByRoute)) {
    await page.goto(`${fixture.url}/#/${route}`);
    await waitForText(page, text);
    await expectAccessible(page);
    expect([route, await listUnreachableControls(page)]).toEqual([route, []]);
  }
});

/** Presses Tab once for each control, and returns the controls that never had the focus with a visible outline. */
async function listUnreachableControls(page) {
  const controls = await page.evaluateHandle(() => {
    const selector = 'a[href], button, input, select, summary, [tabindex="0"]';
    const elements = new Set(
      [...document.querySelectorAll(selector)].filter((element) =>
        element.checkVisibility({ visibilityProperty: true }),
      ),
    );
    addEventListener(
      'keyup',
      ({ target }) => getComputedStyle(target).outlineStyle !== 'none' && elements.delete(target),
    );
    return elements;
  });
  await page.getByRole('button', { name: 'Skip to content' }).press('Shift');
  const controlCount = await controls.evaluate((elements) => elements.size);
  for (let index = 0; index < controlCount; index++) await page.keyboard.press('Tab');
  return controls.evaluate((elements) => [...elements].map(({ outerHTML }) => outerHTML));
}
