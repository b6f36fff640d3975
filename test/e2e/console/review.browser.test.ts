import { expect, test } from '@jest/globals';
import { openConsole, waitForText } from './browser.ts';
import { openTriageFixture } from './triage-fixture.ts';

/** Waits until the run with `text` is displayed and accepts a label. */
async function waitForRun(page, text) {
  await waitForText(page.getByRole('region', { name: 'Run to review' }), text);
  await page.getByRole('button', { name: /Agree/, disabled: false }).waitFor();
}

const getLabels = ({ client }, runs) => Promise.all(runs.map(async ({ runId }) => (await client.getRun(runId)).label));

test('the keyboard labels, skips and corrects runs, and a failed request keeps the selected run and its comment', async () => {
  const fixture = await openTriageFixture();
  const runs = [];
  for (const title of ['Reviewed', 'Oldest', 'Middle', 'Newest']) runs.push(await fixture.sendAlert(title, 'benign'));
  await fixture.client.sendFeedback(runs[0].runId, { label: 'unclear' });
  const page = await openConsole(fixture, 'review');
  await waitForRun(page, 'Newest');
  await waitForText(page, 'Run 1 of 3');
  await waitForText(page.getByRole('region', { name: 'Run to review' }), /\b42\b/);
  runs.push(await fixture.sendAlert('Late', 'benign'));

  await page.keyboard.press('a');
  await waitForRun(page, 'Middle');
  await page.keyboard.press('j');
  await waitForRun(page, 'Oldest');
  await page.keyboard.press('k');
  await waitForRun(page, 'Middle');
  await page.keyboard.type('ca jump host, rack 1\n');
  await page.route('**/feedback', (route) => route.abort(), { times: 1 });
  await page.keyboard.press('2');
  await waitForText(page.getByRole('alert'), 'The request to label "Middle" as malicious failed.');
  await waitForRun(page, 'Middle');
  await page.keyboard.press('2');
  await waitForRun(page, 'Oldest');
  await page.keyboard.press('u');
  await waitForRun(page, 'Middle');
  await page.keyboard.press('3');
  await waitForRun(page, 'Oldest');
  await page.keyboard.press('j');
  await waitForText(page, 'You skipped 1 run.');

  expect(await getLabels(fixture, runs)).toEqual(['unclear', null, 'unclear', 'benign', null]);
  expect((await fixture.client.getRun(runs[2].runId)).feedback).toMatchObject([
    { label: 'malicious', comment: 'a jump host, rack 1' },
    { label: 'unclear', comment: 'a jump host, rack 1' },
  ]);
  await page.keyboard.press('r');
  await waitForRun(page, 'Late');
});

test('the queue loads pages ahead of the selection, and has child runs only if their agent is selected', async () => {
  const fixture = await openTriageFixture({
    'agents/parent.yaml': {
      steps: [{ id: 'assess', agent: 'free-text', input: { verdict: 'child' } }],
    },
  });
  await fixture.runFreeText('top-level');
  await fixture.client.runWorkflow('parent', {}, { wait: 30 });
  await fixture.runFreeText('');
  const page = await openConsole(fixture, 'agents');
  await page.route(/\/runs\?/, (route) =>
    route.continue({ url: route.request().url().replace('limit=100', 'limit=1') }),
  );
  await page.goto(`${fixture.url}/#/review`);
  await waitForText(page, /^Run 1 of 2$/);
  await waitForText(page, /^Run of parent$/);
  await page.keyboard.press('j');
  await waitForText(page, 'Agree: top-level');
  await page.getByLabel('Agent or workflow').selectOption('free-text');
  await waitForText(page, 'Agree: child');
});

test("the queue shows a child run's calls, and retains its state while another page is open", async () => {
  const fixture = await openTriageFixture({
    'agents/parent.yaml': { steps: [{ id: 'assess', agent: 'assessor', input: { verdict: 'benign' } }] },
  });
  await fixture.client.runWorkflow('parent', {}, { wait: 30 });
  await fixture.sendAlert('Skipped', 'benign');
  const newestRun = await fixture.sendAlert('Newest', 'benign');
  const page = await openConsole(fixture, 'review');
  await waitForRun(page, 'Newest');
  await page.keyboard.press('a');
  await waitForRun(page, 'Skipped');
  await page.keyboard.press('j');
  await waitForRun(page, '6 * 7');

  await page.getByRole('link', { name: /of parent$/ }).click();
  await waitForText(page, 'Save label');
  await page.goBack();
  await waitForText(page, 'Run 3 of 3');
  await waitForRun(page, 'parent');
  // The run loads after the reason is typed. None of the typed keys may act as a shortcut.
  const { promise: typingPromise, resolve: endTyping } = Promise.withResolvers();
  await page.route(`**/runs/${newestRun.runId}`, (route) => typingPromise.then(() => route.continue()));
  await page.keyboard.press('u');
  await waitForText(page, 'Run 1 of 3');
  await page.keyboard.type('ca jump host\n');
  endTyping();
  await waitForRun(page, 'Newest');
  await page.keyboard.press('2');
  await waitForRun(page, 'Skipped');
  expect((await fixture.client.getRun(newestRun.runId)).feedback).toMatchObject([
    { label: 'benign' },
    { label: 'malicious', comment: 'a jump host' },
  ]);

  await page.keyboard.press('r');
  await waitForText(page, 'Run 1 of 2');
});

test('a double key press or key auto-repeat does not label the next run, and a label may be free text', async () => {
  const fixture = await openTriageFixture();
  const runs = [];
  for (const verdict of ['oldest', 'middle', 'newest']) runs.push(await fixture.runFreeText(verdict));
  const page = await openConsole(fixture, 'review');
  await waitForRun(page, 'newest');
  // The second key press is dispatched as soon as the next run is in the DOM.
  await page.evaluate(() => {
    const observer = new MutationObserver(() => {
      if (!document.body.textContent.includes('Agree: middle')) return;
      observer.disconnect();
      dispatchEvent(new KeyboardEvent('keydown', { key: 'a' }));
    });
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
  });
  await page.keyboard.down('a');
  await waitForRun(page, 'middle');
  await page.keyboard.down('a');
  await page.keyboard.up('a');
  await page.keyboard.type('lauthorized test\n');
  await waitForRun(page, 'oldest');
  expect(await getLabels(fixture, runs)).toEqual([null, 'authorized test', 'newest']);
  expect((await fixture.client.getRun(runs[1].runId)).feedback).toHaveLength(1);
});
