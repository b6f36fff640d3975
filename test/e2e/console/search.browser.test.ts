import { expect, test } from '@jest/globals';
import { clickButton, openConsole, waitForText } from './browser.ts';
import { MARKUP } from './console-fixture.ts';
import { openTriageFixture } from './triage-fixture.ts';

const getRunRows = (page) => page.getByRole('table', { name: 'Runs' }).locator('tbody tr');

test('the run list shows findings, stores its filters in the URL and shows an API error', async () => {
  const fixture = await openTriageFixture();
  const { runId } = await fixture.sendAlert(MARKUP, 'benign');
  await fixture.sendAlert('Port probe', 'malicious');
  await fixture.client.sendFeedback(runId, { label: 'unclear' });
  const page = await openConsole(fixture, 'runs');
  await waitForText(page, '2 runs');

  await page.getByLabel('Entity').fill('192.0.2.1');
  await page.keyboard.press('Enter');
  await waitForText(page, /^1 run$/);
  await page.reload();
  expect(await page.getByLabel('Entity').inputValue()).toBe('192.0.2.1');
  const rowText = await getRunRows(page).innerText();
  for (const text of [MARKUP, 'web-1', '111122223333', 'benign', 'unclear']) expect(rowText).toContain(text);
  expect(await page.locator('main img, main b').count()).toBe(0);

  await page.getByLabel('Since').fill('yesterday');
  await clickButton(page, 'Apply');
  await waitForText(page.getByRole('alert'), '"since" is "yesterday"');
  await page.goto(`${fixture.url}/#/runs?search=probe&verdict=malicious&since=1h`);
  await waitForText(getRunRows(page), 'Port probe');
  expect([await getRunRows(page).count(), await page.getByLabel('Entity').inputValue()]).toEqual([1, '']);
});

test('the run list follows an empty or short page, and a new run moves no row', async () => {
  const fixture = await openTriageFixture();
  for (const title of ['First', 'Second', 'Third']) await fixture.sendAlert(title, 'benign');
  const page = await openConsole(fixture, 'agents');
  // Each response has one run, except the first, which has only a cursor.
  await page.route(/\/runs\?/, async (route) => {
    const url = new URL(route.request().url());
    url.searchParams.set('limit', '1');
    const json = await (await route.fetch({ url: url.href })).json();
    await route.fulfill({ json: url.searchParams.has('cursor') ? json : { ...json, runs: [] } });
  });
  await page.goto(`${fixture.url}/#/runs`);
  await waitForText(page, /^2 runs$/);
  await page.unrouteAll();

  const getFirstRowBox = () => getRunRows(page).filter({ hasText: 'Second' }).boundingBox();
  const initialBox = await getFirstRowBox();
  await fixture.sendAlert('Fourth', 'benign');
  await waitForText(page, 'The list has changed.');
  expect(await getFirstRowBox()).toEqual(initialBox);
  await clickButton(page, 'Refresh');
  await waitForText(getRunRows(page).first(), 'Fourth');
});

test('a run is labelled on its page, and links to its incident and to the runs of an entity', async () => {
  const fixture = await openTriageFixture();
  const run = await fixture.sendAlert('Port probe', 'benign', { ip: '198.51.100.7' });
  await fixture.sendAlert('Port probe again', 'benign', { ip: '198.51.100.7', host: 'web-1' });
  await fixture.sendAlert('Reverse shell', 'malicious', { ip: '198.51.100.7', kind: 'Backdoor' });
  const page = await openConsole(fixture, `runs/${run.runId}`);
  await page.getByRole('heading', { name: 'Port probe' }).waitFor();
  await waitForText(page, run.definitionHash);

  await page.getByLabel('Correct verdict').selectOption('malicious');
  await page.getByLabel('Reason').fill(MARKUP);
  await clickButton(page, 'Save label');
  const history = page.getByRole('list', { name: 'Feedback history' });
  await waitForText(history, MARKUP);
  const [feedback] = (await fixture.client.getRun(run.runId)).feedback;
  expect(feedback).toMatchObject({ label: 'malicious', comment: MARKUP });
  await waitForText(history, `By ${feedback.by}`);
  expect(await history.locator('time').getAttribute('datetime')).toBe(feedback.at);

  await page.getByRole('link', { name: run.incidentId }).click();
  await waitForText(page.getByRole('table', { name: 'Alerts' }).getByRole('row', { name: /again/ }), 'Repeat of');
  await waitForText(getRunRows(page).last(), 'malicious');
  await page.getByRole('main').getByRole('link', { name: 'Incidents' }).click();
  await waitForText(page, '3 alerts, 2 runs');
  await page.getByRole('link', { name: 'Port probe' }).click();
  await page.getByRole('link', { name: '198.51.100.7' }).click();
  await waitForText(page, /^2 runs$/);
});

test('a dry-run stage is shown with the backtest command, and its run lists the recorded write', async () => {
  const parameters = { type: 'object', properties: { id: { type: 'string' } } };
  const fixture = await openTriageFixture(
    {
      'stepagent.yaml': { stages: { shadow: { dryRun: true } } },
      'agents/block.mjs': 'export const handler = async () => ({});',
      'agents/my responder.yaml': {
        name: 'responder',
        steps: [
          {
            id: 'block',
            tool: { type: 'code', file: './block.mjs', description: 'Blocks a host.', parameters, approval: 'never' },
            input: { id: 'web-1' },
          },
        ],
      },
    },
    '--stage',
    'shadow',
  );
  const { runId } = await fixture.client.runWorkflow('responder', {}, { wait: 30 });
  const page = await openConsole(fixture, 'agents/responder');
  await waitForText(page, 'Dry-run stage.');
  await waitForText(page, "npx stepagent backtest 'agents/my responder.yaml' --since 30d --labelled --stage shadow");
  await page.goto(`${fixture.url}/#/runs/${runId}`);
  await waitForText(page.getByRole('region', { name: 'Recorded writes' }), '"id": "web-1"');
});
